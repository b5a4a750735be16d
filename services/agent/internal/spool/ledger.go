package spool

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	agentv1 "github.com/kerflog/kerf/gen/kerf/agent/v1"
	"github.com/kerflog/kerf/internal/vfs"
)

const (
	backupSuffix = ".bak"
	// compactBytes is how much the file may grow past twice its snapshot.
	compactBytes = 1 << 20
)

// A ledger is the acknowledged positions. Its file is a snapshot and then one
// record for each acknowledged batch, so an acknowledgement costs what changed
// rather than what exists. Every prefix of the file is a state that was once
// true, and so is the backup, which holds the last snapshot.
type ledger struct {
	path      string
	sequence  uint64 // of the last acknowledged batch
	positions map[string][]byte
	fresh     bool // there was no file
	room      int  // bytes that may be appended before the next snapshot
}

func openLedger(path string, log *slog.Logger) (*ledger, error) {
	l, mainErr := readLedger(path)
	backup, backupErr := readLedger(path + backupSuffix)
	for _, err := range []error{mainErr, backupErr} {
		if err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	if backup.sequence > l.sequence {
		l.sequence, l.positions = backup.sequence, backup.positions
	}
	if l.fresh = errors.Is(mainErr, os.ErrNotExist) && errors.Is(backupErr, os.ErrNotExist); mainErr != nil && !l.fresh {
		log.Warn("the saved positions are damaged: resuming from the last good state, so some lines may be sent again",
			"error", mainErr, "sources_recovered", len(l.positions))
	}
	return l, l.snapshot()
}

// readLedger returns the state up to the first damage, along with any error.
func readLedger(path string) (*ledger, error) {
	l := &ledger{path: path, positions: map[string][]byte{}}
	data, err := os.ReadFile(path)
	if err != nil {
		return l, err
	}
	for rest := data; ; {
		batch, next, err := cutRecord(rest)
		if err != nil {
			return l, fmt.Errorf("read %s at offset %d: %w", path, len(data)-len(rest), err)
		}
		l.sequence = batch.GetSequence()
		apply(l.positions, batch.GetPositions())
		if rest = next; len(rest) == 0 {
			return l, nil
		}
	}
}

func (l *ledger) append(sequence uint64, changes []*agentv1.Position) error {
	l.sequence = sequence
	apply(l.positions, changes)
	record, err := encodeRecord(&agentv1.Batch{Sequence: sequence, Positions: changes})
	if err != nil {
		return err
	}
	if l.room -= len(record); l.room < 0 {
		return l.snapshot()
	}
	if err := appendSynced(l.path, record); err != nil {
		l.room = 0 // nothing may follow a torn record
		return err
	}
	return nil
}

func (l *ledger) snapshot() error {
	data, err := writeBatch(nil, l.path, Batch{sequence: l.sequence, positions: positionList(l.positions)})
	if err != nil {
		return fmt.Errorf("save positions: %w", err)
	}
	l.room = len(data) + compactBytes
	return vfs.WriteFile(vfs.OS{}, l.path+backupSuffix, data)
}

func (l *ledger) close() error { return l.snapshot() }

func apply(positions map[string][]byte, changes []*agentv1.Position) {
	for _, p := range changes {
		if len(p.GetValue()) == 0 {
			delete(positions, string(p.GetKey()))
		} else {
			positions[string(p.GetKey())] = p.GetValue()
		}
	}
}

func positionList(positions map[string][]byte) []*agentv1.Position {
	list := make([]*agentv1.Position, 0, len(positions))
	for key, value := range positions {
		list = append(list, &agentv1.Position{Key: []byte(key), Value: value})
	}
	return list
}
