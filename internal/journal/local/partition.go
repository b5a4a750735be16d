package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/vfs"
)

const segmentSuffix = ".log"

// A partition is a directory of segments, of which the last is written to.
// Lock order: turn, then mu.
type partition struct {
	journal  *Journal
	fs       vfs.FS
	dir      string
	codec    codec
	openedAt int64        // the end when the journal was opened
	end      atomic.Int64 // past the last durable record; changes under mu
	drained  notify.Signal

	// turn is held, by sending to it, to change files. It is a channel so that an
	// append can stop waiting when another has written its records.
	turn     chan struct{}
	file     vfs.File // the last segment; nil once closed
	size     int64    // its durable bytes
	dirty    bool     // a failed write may have left bytes past size
	mustRoll bool     // a failed roll may have left the next segment's file

	mu          sync.Mutex
	bases       []int64           // each segment's first offset; never empty, and only appended to or cut
	queue       []*write          // appends that wait for a turn
	unread      []journal.Message // the durable records that no reader has taken, up to end
	unreadBytes int64
}

func openPartition(j *Journal, fsys vfs.FS, dir string) (*partition, error) {
	p := &partition{journal: j, fs: fsys, dir: dir, codec: newCodec(j.topic), turn: make(chan struct{}, 1)}
	if err := vfs.MkdirAll(fsys, dir); err != nil {
		return nil, err
	}
	names, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		digits, isSegment := strings.CutSuffix(name, segmentSuffix)
		if base, err := strconv.ParseInt(digits, 10, 64); isSegment && err == nil {
			p.bases = append(p.bases, base)
		}
	}
	if len(p.bases) == 0 {
		p.bases = []int64{0}
	}
	if err := p.recoverLast(); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// recoverLast opens the last segment and finds its end. It syncs what it keeps,
// since a killed process may have written records that are not yet durable.
func (p *partition) recoverLast() (err error) {
	base := p.bases[len(p.bases)-1]
	if p.file, err = p.fs.Create(p.path(base)); err != nil {
		return err
	}
	data, err := vfs.ReadFile(p.fs, p.path(base))
	if err != nil {
		return err
	}
	messages, size := p.codec.parse(data, base)
	p.size, p.openedAt = int64(size), base
	if len(messages) > 0 {
		p.openedAt = messages[len(messages)-1].Offset + 1
	}
	p.end.Store(p.openedAt)
	if size < len(data) {
		p.journal.opts.Logger.Warn("cut a torn write off the end of the journal",
			"file", p.path(base), "at", size, "bytes", len(data)-size)
		if err := p.file.Truncate(p.size); err != nil {
			return err
		}
	}
	return errors.Join(p.file.Sync(), p.fs.SyncDir(p.dir))
}

func (p *partition) path(base int64) string {
	return filepath.Join(p.dir, fmt.Sprintf("%020d%s", base, segmentSuffix))
}

// segments returns each segment's first offset.
func (p *partition) segments() []int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bases
}

// prepare undoes what earlier failures left behind, and begins a new segment if
// asked to. The caller holds the turn.
func (p *partition) prepare(roll bool) error {
	if p.file == nil {
		return fs.ErrClosed
	}
	if p.dirty {
		if err := errors.Join(p.file.Truncate(p.size), p.file.Sync()); err != nil {
			return err
		}
		p.dirty = false
	}
	if !p.mustRoll && (!roll || p.size == 0) {
		return nil
	}
	// Once the new file may exist, recovery may take its name for the end, so the
	// old segment must not grow again.
	p.mustRoll = true
	base := p.end.Load()
	next, err := p.fs.Create(p.path(base))
	if err != nil {
		return err
	}
	if err := p.fs.SyncDir(p.dir); err != nil {
		return errors.Join(err, next.Close())
	}
	old := p.file
	p.file, p.size, p.mustRoll = next, 0, false
	p.mu.Lock()
	p.bases = append(p.bases, base)
	p.mu.Unlock()
	return old.Close()
}

// trim removes the segments that lie wholly before an offset.
func (p *partition) trim(ctx context.Context, before int64) error {
	var rollErr error
	// A segment with committed records stops growing, so that the next trim is sure
	// to remove them: an edit is not done while the journal has the old bytes.
	if bases := p.segments(); before >= p.end.Load() || before > bases[len(bases)-1] {
		select {
		case p.turn <- struct{}{}:
			rollErr = p.prepare(true) // an empty segment takes over the job of recording the end
			<-p.turn
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for bases := p.segments(); len(bases) > 1 && bases[1] <= before; bases = p.segments() {
		if err := p.fs.Remove(p.path(bases[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("trim the journal: %w", err)
		}
		p.mu.Lock()
		if p.bases[0] == bases[0] {
			p.bases = p.bases[1:]
		}
		p.mu.Unlock()
	}
	if err := errors.Join(rollErr, p.fs.SyncDir(p.dir)); err != nil {
		return fmt.Errorf("trim the journal: %w", err)
	}
	return nil
}

func (p *partition) close() error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.file == nil {
		return nil
	}
	file := p.file
	p.file = nil
	return file.Close()
}
