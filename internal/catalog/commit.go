package catalog

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
)

// A BatchID is a batch that a partition took, and must not take again.
type BatchID struct {
	ID   [16]byte
	Time int64 // when the journal took it
}

const batchIDBytes = 16 + 8

// A Commit moves a stretch of a partition from the journal into a stripe.
type Commit struct {
	Partition uint32
	From, To  journal.Position
	Stripes   []Stripe  // registered and uploaded; none if the stretch held no rows
	IDs       []BatchID // of the stretch's batches, oldest first
	// KeepIDsSince is the journal time before which saved ids are of no more use.
	KeepIDsSince int64
}

// Commit publishes the stripes and moves the partition to To, only if it is
// still at From. This compare-and-swap is the only fence between two owners of
// a partition. Repeating a commit that went through succeeds and adds nothing.
func (c *Catalog) Commit(ctx context.Context, commit Commit) error {
	return c.change(ctx, fmt.Sprintf("commit partition %d", commit.Partition), func(ch *change) error {
		if done, err := ch.published(ctx, commit.Stripes); done || err != nil {
			return err
		}
		switch at, err := position(ctx, ch.tx, commit.Partition); {
		case err != nil:
			return err
		case at.Same(commit.To) && len(commit.Stripes) == 0:
			return nil
		case !at.Same(commit.From):
			return fmt.Errorf("it is at offset %d of topic %s: %w", at.Offset, at.Topic, ErrConflict)
		}
		if err := ch.setPosition(ctx, commit.Partition, commit.To); err != nil {
			return err
		}
		if err := ch.publish(ctx, commit.Stripes, ch.version); err != nil {
			return err
		}
		return ch.saveIDs(ctx, commit)
	})
}

func (ch *change) setPosition(ctx context.Context, partition uint32, p journal.Position) error {
	return ch.swap(ctx, `INSERT INTO positions (partition_id, topic, next_offset, epoch) VALUES ($1, $2, $3, $4)
		ON CONFLICT (partition_id) DO UPDATE SET topic = $2, next_offset = $3, epoch = $4`,
		partition, p.Topic, p.Offset, p.Epoch)
}

func position(ctx context.Context, q querier, partition uint32) (p journal.Position, err error) {
	err = each(ctx, q, func(rows *sql.Rows) error { return rows.Scan(&p.Topic, &p.Offset, &p.Epoch) },
		`SELECT topic, next_offset, epoch FROM positions WHERE partition_id = $1`, partition)
	return p, err
}

func (ch *change) saveIDs(ctx context.Context, commit Commit) error {
	_, err := ch.tx.ExecContext(ctx, `DELETE FROM batch_ids WHERE partition_id = $1 AND newest < $2`, commit.Partition, commit.KeepIDsSince)
	if err != nil || len(commit.IDs) == 0 {
		return err
	}
	packed, newest := make([]byte, 0, len(commit.IDs)*batchIDBytes), commit.IDs[0].Time
	for _, id := range commit.IDs {
		packed, newest = binary.LittleEndian.AppendUint64(append(packed, id.ID[:]...), uint64(id.Time)), max(newest, id.Time)
	}
	return ch.swap(ctx, `INSERT INTO batch_ids (partition_id, version, newest, ids) VALUES ($1, $2, $3, $4)`,
		commit.Partition, ch.version, newest, packed)
}

// A Checkpoint is what a partition's owner resumes from.
type Checkpoint struct {
	Position journal.Position
	IDs      []BatchID // of recent batches before the position, oldest first
}

// Checkpoint returns a partition's state as of its last commit.
func (c *Catalog) Checkpoint(ctx context.Context, partition uint32) (Checkpoint, error) {
	for {
		cp, err := c.readCheckpoint(ctx, partition)
		if !errors.Is(err, ErrConflict) {
			return cp, describe(fmt.Sprintf("read the checkpoint of partition %d", partition), err)
		}
	}
}

// readCheckpoint fails with ErrConflict if a commit came between its reads: ids
// from past the position would make the owner drop their batches.
func (c *Catalog) readCheckpoint(ctx context.Context, partition uint32) (cp Checkpoint, err error) {
	if cp.Position, err = position(ctx, c.db, partition); err != nil {
		return cp, err
	}
	if err := each(ctx, c.db, func(rows *sql.Rows) error {
		var packed sql.RawBytes
		if err := rows.Scan(&packed); err != nil {
			return err
		}
		if len(packed)%batchIDBytes != 0 {
			return fault.Corrupt.Errorf("a list of batch ids has %d bytes", len(packed))
		}
		for ; len(packed) > 0; packed = packed[batchIDBytes:] {
			cp.IDs = append(cp.IDs, BatchID{[16]byte(packed), int64(binary.LittleEndian.Uint64(packed[16:]))})
		}
		return nil
	}, `SELECT ids FROM batch_ids WHERE partition_id = $1 ORDER BY version`, partition); err != nil {
		return cp, err
	}
	after, err := position(ctx, c.db, partition)
	if err == nil && after != cp.Position {
		err = ErrConflict
	}
	return cp, err
}
