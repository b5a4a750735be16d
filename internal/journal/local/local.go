// Package local is a journal in a directory, for a Kerf that runs as one process.
//
//	DIR/lock                        held while the journal is open
//	DIR/topic                       the topic's id and its number of partitions
//	DIR/0/00000000000000001234.log  partition 0, from offset 1234
//
// Concurrent appends share one fsync. Records stay in memory until they are
// read, so the files are read only on replay. That memory is bounded, and the
// bound is the back-pressure: appends wait while the consumer is too far behind.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/vfs"
)

// maxValueBytes keeps a frame's length within its field.
const maxValueBytes = 1 << 30

// Options tunes a journal. A zero field takes its default.
type Options struct {
	Logger *slog.Logger
	// Partitions is fixed when the journal is created. Default 1.
	Partitions int
	// SegmentBytes is the size past which a new file is begun. Default 16 MiB.
	SegmentBytes int64
	// MaxLagBytes is how much of a partition may be unread before appends wait. Default 8 MiB.
	MaxLagBytes int64
	// MaxLagWait is how long they wait before they are refused. Default 10 s.
	MaxLagWait time.Duration
}

// A Journal implements journal.Journal.
type Journal struct {
	opts       Options
	topic      string
	lock       io.Closer
	partitions []*partition
	appended   notify.Signal
}

// Open opens or creates the journal in dir, and cuts off any torn last write.
func Open(fsys vfs.FS, dir string, opts Options) (*Journal, error) {
	j := &Journal{opts: Options{
		Logger:       cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		Partitions:   cmp.Or(opts.Partitions, 1),
		SegmentBytes: cmp.Or(opts.SegmentBytes, 16<<20),
		MaxLagBytes:  cmp.Or(opts.MaxLagBytes, 8<<20),
		MaxLagWait:   cmp.Or(opts.MaxLagWait, 10*time.Second),
	}}
	if err := j.open(fsys, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal in %s: %w", dir, err), j.Close())
	}
	return j, nil
}

func (j *Journal) open(fsys vfs.FS, dir string) (err error) {
	if err := vfs.MkdirAll(fsys, dir); err != nil {
		return err
	}
	if j.lock, err = fsys.Lock(filepath.Join(dir, "lock")); err != nil {
		return err
	}
	count, err := j.loadTopic(fsys, dir)
	if err != nil {
		return err
	}
	for i := range count {
		p, err := openPartition(j, fsys, filepath.Join(dir, strconv.Itoa(i)))
		if err != nil {
			return err
		}
		j.partitions = append(j.partitions, p)
	}
	return nil
}

// loadTopic reads the topic file, or writes the first, and returns the number of partitions.
func (j *Journal) loadTopic(fsys vfs.FS, dir string) (count int, err error) {
	const layout = "kerf journal 1\ntopic %s\npartitions %d\n"
	name := filepath.Join(dir, "topic")
	text, err := vfs.ReadFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		// Under another id every record would read as damage, and be cut off.
		if names, _ := fsys.List(filepath.Join(dir, "0")); len(names) > 0 {
			return 0, fault.Corrupt.Errorf("%s is missing, and the segments cannot be read without it", name)
		}
		j.topic = rand.Text()
		return j.opts.Partitions, vfs.WriteFile(fsys, name, fmt.Appendf(nil, layout, j.topic, j.opts.Partitions))
	}
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(text), layout, &j.topic, &count); err != nil {
		return 0, fault.Corrupt.Errorf("%s is damaged or from a newer Kerf: %w", name, err)
	}
	return count, fsys.SyncDir(dir)
}

// Close releases the directory. Later appends fail.
func (j *Journal) Close() error {
	var errs []error
	for _, p := range j.partitions {
		errs = append(errs, p.close())
	}
	if j.lock != nil {
		errs = append(errs, j.lock.Close())
	}
	return errors.Join(errs...)
}

// Partitions implements journal.Producer.
func (j *Journal) Partitions() int { return len(j.partitions) }

func (j *Journal) partition(id uint32) (*partition, error) {
	if int(id) >= len(j.partitions) {
		return nil, fmt.Errorf("the journal has no partition %d", id)
	}
	return j.partitions[id], nil
}

func (j *Journal) position(offset int64) journal.Position {
	return journal.Position{Topic: j.topic, Offset: offset}
}

// Append implements journal.Producer.
func (j *Journal) Append(ctx context.Context, records []journal.Record) ([]int64, error) {
	values := make([][][]byte, len(j.partitions))
	for _, r := range records {
		if _, err := j.partition(r.Partition); err != nil {
			return nil, err
		}
		if len(r.Value) > maxValueBytes {
			return nil, fault.TooLarge.Errorf("a record of %d bytes is over the journal's limit of %d", len(r.Value), maxValueBytes)
		}
		values[r.Partition] = append(values[r.Partition], r.Value)
	}
	next := make([]int64, len(j.partitions))
	for i, p := range j.partitions {
		if len(values[i]) > 0 {
			var err error
			if next[i], err = p.append(ctx, values[i]); err != nil {
				return nil, err
			}
		}
	}
	offsets := make([]int64, len(records))
	for i, r := range records {
		offsets[i] = next[r.Partition]
		next[r.Partition]++
	}
	return offsets, nil
}

// Ends implements journal.Watcher.
func (j *Journal) Ends(context.Context) ([]journal.Position, error) { return j.ends(), nil }

func (j *Journal) ends() []journal.Position {
	ends := make([]journal.Position, len(j.partitions))
	for i, p := range j.partitions {
		ends[i] = j.position(p.end.Load())
	}
	return ends
}

// Wait implements journal.Watcher.
func (j *Journal) Wait(ctx context.Context, past []journal.Position) (ends []journal.Position, err error) {
	err = j.appended.Until(ctx, func() bool {
		ends = j.ends()
		return !slices.EqualFunc(ends, past, journal.Position.Same)
	})
	return ends, err
}

// Assign implements journal.Consumer: the one process owns every partition.
func (j *Journal) Assign(ctx context.Context, own func(context.Context, uint32)) error {
	var owners sync.WaitGroup
	for i := range j.partitions {
		owners.Go(func() { own(ctx, uint32(i)) })
	}
	owners.Wait()
	return nil
}

// StartAt makes a partition that has never had a record begin at an offset. It
// must be called before the partition is used.
func (j *Journal) StartAt(ctx context.Context, id uint32, offset int64) error {
	p, err := j.partition(id)
	if err != nil || offset == 0 || !p.end.CompareAndSwap(0, offset) {
		return err
	}
	p.openedAt, p.mustRoll = offset, true
	return p.trim(ctx, offset)
}

// Read implements journal.Consumer.
func (j *Journal) Read(_ context.Context, id uint32, from journal.Position) (journal.Reader, error) {
	p, err := j.partition(id)
	if err != nil {
		return nil, err
	}
	start := p.segments()[0]
	switch {
	case from.Topic != j.topic:
	case from.Offset > p.end.Load():
		// Damage took records that had been read. Their offsets are in use again.
		start = max(start, p.openedAt)
	default:
		start = max(start, from.Offset)
	}
	return &reader{partition: p, start: start, next: start}, nil
}

// Trim implements journal.Consumer.
func (j *Journal) Trim(ctx context.Context, id uint32, before journal.Position) error {
	p, err := j.partition(id)
	if err != nil || before.Topic != j.topic {
		return err
	}
	return p.trim(ctx, before.Offset)
}
