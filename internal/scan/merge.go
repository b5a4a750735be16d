package scan

import (
	"container/heap"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
)

// A merged batch of rows ends at either size.
const (
	batchRows  = 1024
	batchBytes = 1 << 20
)

// A Source is one of several scans of a plan, each over other data.
type Source = func(ctx context.Context, emit Emit) error

// Merge runs the sources at once and emits their results as one scan's. Rows are
// merged in the plan's order, holding about two batches per source, and the
// sources are stopped at the plan's limit. Everything else passes through. The
// first error stops them all.
func Merge(ctx context.Context, plan *planv1.Plan, sources []Source, emit Emit) error {
	switch {
	case len(sources) == 1:
		return sources[0](ctx, emit)
	case plan.GetRows() != nil:
		return mergeRows(ctx, plan.GetRows(), sources, emit)
	}
	var mu sync.Mutex
	var emitErr error
	g, ctx := errgroup.WithContext(ctx)
	for _, source := range sources {
		g.Go(func() error {
			return guard(ctx, source, func(r *scanv1.ScanResponse) error {
				mu.Lock()
				defer mu.Unlock()
				if emitErr == nil {
					emitErr = emit(r)
				}
				return emitErr
			})
		})
	}
	return g.Wait()
}

// guard turns a panic into an error. A source runs on a goroutine of its own,
// where a panic would end the process and not just the request.
func guard(ctx context.Context, source Source, emit Emit) (err error) {
	defer fault.Recover(&err)
	return source(ctx, emit)
}

// A cursor is a place in one source's rows.
type cursor struct {
	batches chan *scanv1.ScanResponse // closed when the source has returned
	rows    []*scanv1.Row
	place   entry.Place // of rows[0]
}

// A merger is a heap of the cursors that have rows.
type merger struct {
	cursors []*cursor
	forward bool
	emit    Emit
	out     []*scanv1.Row
	bytes   int
}

var errLimit = errors.New("the limit is reached")

func mergeRows(ctx context.Context, want *planv1.Rows, sources []Source, emit Emit) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	cursors := make([]*cursor, len(sources))
	for i, source := range sources {
		cursors[i] = startCursor(ctx, stop, source)
	}
	m := &merger{forward: want.GetForward(), emit: emit}
	defer func() {
		// Wait for the sources, and pass on their statistics if the result stands.
		stop(errLimit)
		for _, c := range cursors {
			for r := range c.batches {
				if err == nil {
					err = m.passOn(r)
				}
			}
		}
	}()
	return m.run(ctx, cursors, want.GetLimit())
}

func startCursor(ctx context.Context, fail context.CancelCauseFunc, source Source) *cursor {
	c := &cursor{batches: make(chan *scanv1.ScanResponse)}
	go func() {
		defer close(c.batches)
		if err := guard(ctx, source, func(r *scanv1.ScanResponse) error {
			c.batches <- r
			return context.Cause(ctx)
		}); err != nil {
			fail(err)
		}
	}()
	return c
}

func (m *merger) run(ctx context.Context, cursors []*cursor, limit int64) error {
	for _, c := range cursors {
		if err := m.fill(ctx, c); err != nil {
			return err
		}
		if len(c.rows) > 0 {
			heap.Push(m, c)
		}
	}
	for n := int64(1); len(m.cursors) > 0; n++ {
		c := m.cursors[0]
		if err := m.add(c.rows[0]); err != nil {
			return err
		}
		if n == limit {
			break
		}
		c.rows = c.rows[1:]
		if err := m.fill(ctx, c); err != nil {
			return err
		}
		if len(c.rows) == 0 {
			heap.Pop(m)
		} else {
			heap.Fix(m, 0)
		}
	}
	return m.flush()
}

// fill waits until the cursor has a row or its source has ended.
func (m *merger) fill(ctx context.Context, c *cursor) error {
	for len(c.rows) == 0 {
		r, more := <-c.batches
		if !more {
			return context.Cause(ctx) // a source that failed has ended ctx
		}
		c.rows = r.GetRows()
		if err := m.passOn(r); err != nil {
			return err
		}
	}
	c.place = entry.PlaceOf(c.rows[0].GetPlace())
	return nil
}

// passOn emits whatever a response holds besides rows.
func (m *merger) passOn(r *scanv1.ScanResponse) error {
	if r.Rows = nil; proto.Size(r) == 0 {
		return nil
	}
	return m.emit(r)
}

func (m *merger) add(row *scanv1.Row) error {
	m.out = append(m.out, row)
	m.bytes += len(row.GetLine()) + len(row.GetStream()) + len(row.GetMetadata()) + len(row.GetParsed())
	if len(m.out) < batchRows && m.bytes < batchBytes {
		return nil
	}
	return m.flush()
}

func (m *merger) flush() error {
	rows := m.out
	if m.out, m.bytes = nil, 0; len(rows) == 0 {
		return nil
	}
	return m.emit(&scanv1.ScanResponse{Rows: rows})
}

func (m *merger) Len() int      { return len(m.cursors) }
func (m *merger) Swap(i, j int) { m.cursors[i], m.cursors[j] = m.cursors[j], m.cursors[i] }
func (m *merger) Push(c any)    { m.cursors = append(m.cursors, c.(*cursor)) }

func (m *merger) Pop() any {
	m.cursors = m.cursors[:len(m.cursors)-1]
	return nil
}

func (m *merger) Less(i, j int) bool {
	return (m.cursors[i].place.Compare(m.cursors[j].place) < 0) == m.forward
}
