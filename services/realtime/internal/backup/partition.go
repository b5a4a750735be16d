// Package backup keeps a partition's uncommitted records ready for the moment
// when its primary is not.
//
// A backup is rarely asked, so it is cheap to feed and slow to query. Records
// stay compressed, in files, with only an index of their apps and times in
// memory. A scan decodes the ones that it may need into heads.
package backup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"
	"time"
	"unique"

	"golang.org/x/sync/errgroup"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/realtime/internal/dedupe"
	"github.com/kerflog/kerf/services/realtime/internal/partition"
)

const trimEvery = time.Second

// Options is what a backup's partitions share.
type Options struct {
	Journal      journal.Consumer
	Catalog      *catalog.Catalog
	Dir          string
	DedupeWindow time.Duration
	DedupeIDs    int
}

// A record is a batch in a file, and what a scan must know to skip it.
type record struct {
	extent
	partition        uint32
	offset           int64
	tenant           unique.Handle[string]
	apps             []unique.Handle[string]
	minTime, maxTime int64
}

func (r *record) mayHold(tenant string, scope scan.Scope) bool {
	return r.tenant.Value() == tenant && scope.HasTimes(r.minTime, r.maxTime) && scope.HasOffsets(r.offset, r.offset) &&
		slices.ContainsFunc(r.apps, func(app unique.Handle[string]) bool { return scope.HasApp(app.Value()) })
}

// A Partition is safe for concurrent use.
type Partition struct {
	Options
	id      uint32
	reader  journal.Reader
	backlog journal.Position // the journal's end when the partition was opened
	window  *dedupe.Window   // the consumer's alone, as is spill
	spill   spill
	changed notify.Signal // anything below has

	mu sync.Mutex
	// The records follow the committed position from. They begin at first, which
	// is the same place unless the journal did not go on from there.
	from, first, to journal.Position
	records         []*record
	complete        time.Time
	stopped         bool
}

// Open resumes a partition from its checkpoint. The caller must then call Run.
func Open(ctx context.Context, id uint32, opts Options) (*Partition, error) {
	checkpoint, err := opts.Catalog.Checkpoint(ctx, id)
	if err != nil {
		return nil, err
	}
	ends, err := opts.Journal.Ends(ctx)
	if err != nil {
		return nil, err
	}
	p := &Partition{Options: opts, id: id, from: checkpoint.Position, window: dedupe.New(opts.DedupeWindow, opts.DedupeIDs), spill: spill{dir: opts.Dir}}
	if int(id) < len(ends) {
		p.backlog = ends[id]
	}
	for _, b := range checkpoint.IDs {
		p.window.Admit(b)
	}
	if p.reader, err = opts.Journal.Read(ctx, id, checkpoint.Position); err != nil {
		return nil, err
	}
	p.first, p.to = p.reader.Start(), p.reader.Start()
	return p, nil
}

// Run follows the journal and the catalog until it fails or ctx ends.
func (p *Partition) Run(ctx context.Context) error {
	g, running := errgroup.WithContext(ctx)
	g.Go(func() error { return p.consume(running) })
	g.Go(func() error { return p.followCommits(running) })
	err := g.Wait()
	if ctx.Err() != nil {
		err = nil
	}
	p.mu.Lock()
	p.stopped = true
	p.drop(len(p.records))
	p.mu.Unlock()
	p.changed.Broadcast()
	p.spill.close()
	return errors.Join(err, p.reader.Close())
}

func (p *Partition) consume(ctx context.Context) error {
	var decoder batch.Decoder
	for {
		fetch, err := p.reader.Next(ctx)
		if err != nil {
			return fmt.Errorf("read the journal: %w", err)
		}
		records, err := p.keep(&decoder, fetch.Messages)
		p.mu.Lock()
		if p.records = append(p.records, records...); err == nil {
			p.to, p.complete = fetch.Next, fetch.Complete
		}
		p.mu.Unlock()
		if p.changed.Broadcast(); err != nil {
			return err
		}
	}
}

// keep writes out the messages that the primary takes: those that decode and are no retries.
func (p *Partition) keep(decoder *batch.Decoder, messages []journal.Message) (records []*record, _ error) {
	for _, m := range messages {
		b, err := decoder.Decode(m.Value)
		if err != nil || b.HasID() && !p.window.Admit(catalog.BatchID{ID: b.ID, Time: m.Time.UnixNano()}) {
			continue
		}
		r := &record{partition: p.id, offset: m.Offset, tenant: unique.Make(b.Tenant), minTime: math.MaxInt64, maxTime: math.MinInt64}
		apps := map[string]bool{}
		for stream, entries := range b.Streams() {
			if app := stream.Get(labels.App); !apps[app] {
				apps[app], r.apps = true, append(r.apps, unique.Make(app))
			}
			for _, e := range entries {
				r.minTime, r.maxTime = min(r.minTime, e.Time), max(r.maxTime, e.Time)
			}
		}
		if r.extent, err = p.spill.write(m.Value); err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}

// followCommits drops the records that the primary has put in stripes.
func (p *Partition) followCommits(ctx context.Context) error {
	ticker := time.NewTicker(trimEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		// While the catalog is down nothing is committed, so there is nothing to miss.
		if snapshot, err := p.Catalog.Snapshot(ctx); err == nil {
			p.trim(snapshot.Position(p.id))
		}
	}
}

func (p *Partition) trim(committed journal.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.within(committed) {
		p.drop(p.indexOf(committed))
		p.from, p.first = committed, committed
	}
}

// within reports whether a position lies at or past the first record. The caller holds mu.
func (p *Partition) within(at journal.Position) bool {
	return at.Topic == p.first.Topic && at.Offset >= p.first.Offset
}

// indexOf returns how many records lie before a position within them. The caller holds mu.
func (p *Partition) indexOf(at journal.Position) int {
	return sort.Search(len(p.records), func(i int) bool { return p.records[i].offset >= at.Offset })
}

// drop forgets the first n records. The caller holds mu.
func (p *Partition) drop(n int) {
	for _, r := range p.records[:n] {
		r.file.release()
	}
	p.records = slices.Delete(p.records, 0, n)
}

// Pin adds to the view the tenant's records of the requested tail that may be
// within the scope. Unlike a primary's, the tail may begin at any later commit.
func (p *Partition) Pin(ctx context.Context, req *scanv1.TailRequest, tenant string, scope scan.Scope, view *View) (*scanv1.Tail, error) {
	start, waitFor := scan.PositionOf(req.GetStart()), scan.PositionOf(req.GetWaitFor())
	var tail *scanv1.Tail
	err := p.changed.Until(ctx, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.stopped && p.to.Reached(waitFor) {
			tail = p.pin(start, tenant, scope, view)
		}
		return p.stopped || tail != nil
	})
	if err == nil && tail == nil {
		err = partition.ErrStopped
	}
	return tail, err
}

// pin is called under mu.
func (p *Partition) pin(start journal.Position, tenant string, scope scan.Scope, view *View) *scanv1.Tail {
	tail, records := &scanv1.Tail{Partition: p.id}, p.records
	if !p.complete.IsZero() {
		tail.CompleteUntil = p.complete.UnixNano()
	}
	if p.within(start) {
		records = records[p.indexOf(start):]
	} else if !start.Same(p.from) {
		tail.Gap, records = true, nil
	}
	for _, r := range records {
		if r.mayHold(tenant, scope) {
			r.file.retain()
			view.records, tail.Changed = append(view.records, r), r.offset+1
		}
	}
	return tail
}

// Status returns the partition's state.
func (p *Partition) Status() partition.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return partition.Status{Ready: !p.stopped && p.to.Reached(p.backlog), Position: p.to}
}
