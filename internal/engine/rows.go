package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/engine/plain"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

const (
	// A round returns at most this many rows. The first is shorter, so that an export starts at once.
	firstRoundRows = 5000
	roundRows      = 32 << 10
	// minSliceRows is the least of a page that is filtered before the bound is looked at again.
	minSliceRows = 256
	// A filter that has passed less than one row in sparseRows is given whole pages.
	sparseRows = 16
	// matchRowBytes is what a match holds per row.
	matchRowBytes = 10
)

// A walk returns a log query's rows in rounds. A round gathers, from the pieces
// nearest the walk's start, the times of the rows that pass, until no other
// piece can hold one of the next rows. Then it merges those times, and rebuilds
// only the winners. What it gathered beyond them waits for the next round.
//
// A key is a time, complemented in a backward walk, so that smaller is always sooner.
type walk struct {
	*job
	spec    *planv1.Rows
	after   *entry.Place
	account *budget.Account

	mu      sync.Mutex
	pending heap[piece] // not yet filtered, soonest first
	open    []*match
	want    int
	best    heap[int64] // the want soonest keys of open, latest first
}

// A match is the rows of a piece that passed and have not been returned, soonest first.
type match struct {
	piece
	rows []uint16
	keys []int64

	// The rows that won this round: how many, and where they stand in it.
	positions []int32
	// The places of the rows from placesFrom on, loaded only to break ties.
	places     []entry.Place
	placesFrom int
}

func (j *job) rows(ctx context.Context, spec *planv1.Rows, emit scan.Emit) error {
	j.deciding = plain.Deciding(j.plan.GetStages())
	k := &walk{job: j, spec: spec, account: budget.From(ctx)}
	if spec.GetAfter() != nil {
		if k.after = new(entry.PlaceOf(spec.GetAfter())); spec.GetForward() {
			j.first = max(j.first, k.after.Time)
		} else {
			j.last = min(j.last, k.after.Time)
		}
	}
	k.best.before = func(a, b *int64) bool { return *a > *b }
	k.pending = heap[piece]{items: j.pieces(), before: func(a, b *piece) bool { return k.edge(a) < k.edge(b) }}
	k.pending.init()
	defer func() {
		for _, m := range k.open {
			k.account.Shrink(int64(len(m.rows)) * matchRowBytes)
		}
	}()

	left := cmp.Or(spec.GetLimit(), math.MaxInt64)
	for most := int64(firstRoundRows); left > 0; most = roundRows {
		if err := k.gather(ctx, int(min(left, most))); err != nil {
			return err
		}
		n, err := k.merge(ctx)
		if n == 0 || err != nil {
			return err
		}
		if err := k.deliver(ctx, n, emit); err != nil {
			return err
		}
		left -= int64(n)
	}
	return nil
}

// key turns a time into a key, and a key into a time.
func (k *walk) key(t int64) int64 {
	if k.spec.GetForward() {
		return t
	}
	return ^t
}

// edge returns the soonest key that a piece may hold.
func (k *walk) edge(p *piece) int64 { return min(k.key(p.minTime), k.key(p.maxTime)) }

// bound returns the latest key that can still be among the round's rows.
func (k *walk) bound() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.boundLocked()
}

func (k *walk) boundLocked() int64 {
	if len(k.best.items) < k.want {
		return math.MaxInt64
	}
	return k.best.items[0]
}

func (k *walk) offer(keys []int64) {
	for _, key := range keys {
		switch {
		case len(k.best.items) < k.want:
			k.best.push(key)
		case key < k.best.items[0]:
			k.best.items[0] = key
			k.best.fixTop()
		default:
			return
		}
	}
}

// gather filters pieces until open holds the next want rows, or all that are left.
func (k *walk) gather(ctx context.Context, want int) error {
	k.want, k.best.items = want, k.best.items[:0]
	for _, m := range k.open {
		k.offer(m.keys)
	}
	return k.work(ctx, len(k.pending.items), func(ctx context.Context, w *worker) (bool, error) {
		p, ok := k.next()
		switch {
		case !ok:
			return false, nil
		case p.head != nil:
			return true, k.gatherHead(w, &p)
		}
		return true, k.gatherChunk(ctx, w, &p)
	})
}

func (k *walk) next() (piece, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.pending.items) == 0 || k.edge(&k.pending.items[0]) > k.boundLocked() {
		return piece{}, false
	}
	return k.pending.pop(), true
}

func (k *walk) postpone(pieces ...piece) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range pieces {
		k.pending.push(p)
	}
}

func (k *walk) gatherChunk(ctx context.Context, w *worker, p *piece) error {
	if p.page == nil {
		if admitted, err := w.admit(ctx, p); !admitted {
			return err
		}
	}
	if err := w.prepare(ctx, p); err != nil {
		return err
	}
	if p.page != nil {
		return k.gatherPage(w, *p)
	}
	pages, err := w.pages(nil)
	if err != nil {
		return err
	}
	slices.SortFunc(pages, func(a, b piece) int { return cmp.Compare(k.edge(&a), k.edge(&b)) })
	for i := range pages {
		if k.edge(&pages[i]) > k.bound() {
			k.postpone(pages[i:]...)
			break
		}
		if err := k.gatherPage(w, pages[i]); err != nil {
			return err
		}
	}
	return nil
}

// gatherPage filters a page in growing slices from its sooner end, as far as the bound.
func (k *walk) gatherPage(w *worker, p piece) (err error) {
	if p.lo, p.hi, err = w.clip(&p, k.first, k.last); err != nil {
		return err
	}
	size := max(k.want, minSliceRows)
	if w.tally.Rows > sparseRows*(w.tally.RowsMatched+int64(size)) {
		size = p.page.Rows
	}
	for ; p.lo < p.hi; size *= 8 {
		var lo, hi int
		rest, bound := p, k.key(k.bound())
		if k.spec.GetForward() {
			lo, hi, err = w.clip(&p, math.MinInt64, bound)
			hi = min(hi, lo+size)
			p.lo, rest.minTime = hi, bound+1
		} else {
			lo, hi, err = w.clip(&p, bound, math.MaxInt64)
			lo = max(lo, hi-size)
			p.hi, rest.maxTime = lo, bound-1
		}
		if err != nil {
			return err
		}
		if lo >= hi {
			k.postpone(rest)
			return nil
		}
		if err := k.gatherRows(w, &p, lo, hi); err != nil {
			return err
		}
	}
	return nil
}

func (k *walk) gatherRows(w *worker, p *piece, lo, hi int) error {
	rows, err := w.candidates(p.page, lo, hi)
	if err != nil {
		return err
	}
	w.kept = w.kept[:0]
	doubtful, err := w.sift(p, rows, func(_ *probe.Output, rows []uint16) error {
		w.kept = append(w.kept, rows...)
		return nil
	})
	if err != nil {
		return err
	}
	if err := w.keepPassing(p, doubtful); err != nil || len(w.kept) == 0 {
		return err
	}
	slices.Sort(w.kept)
	if k.after != nil && p.page.MinTime <= k.after.Time && k.after.Time <= p.page.MaxTime {
		if err := k.dropReturned(w, p); err != nil {
			return err
		}
	}
	times, err := w.reader.Gather(p.page, &p.page.Times, w.kept, nil)
	if err != nil {
		return err
	}
	return k.add(w, p, times)
}

func (k *walk) gatherHead(w *worker, p *piece) error {
	w.kept = w.kept[:0]
	if err := w.keepPassing(p, w.headCandidates(p)); err != nil {
		return err
	}
	if k.after != nil {
		if err := k.dropReturned(w, p); err != nil {
			return err
		}
	}
	head, base := p.head, p.lo
	slices.SortFunc(w.kept, func(x, y uint16) int {
		a, b := base+int(x), base+int(y)
		if c := cmp.Compare(head.Time(a), head.Time(b)); c != 0 {
			return c
		}
		return cmp.Or(labels.Compare(p.stored[head.Stream(a)], p.stored[head.Stream(b)]), head.Arrival(a).Compare(head.Arrival(b)))
	})
	times := make([]int64, len(w.kept))
	for i, row := range w.kept {
		times[i] = head.Time(base + int(row))
	}
	return k.add(w, p, times)
}

// keepPassing adds to w.kept the rows that pass the deciding stages on the plain path.
func (w *worker) keepPassing(p *piece, rows []uint16) error {
	if len(rows) == 0 || len(w.deciding) == 0 && !p.edited() {
		w.kept = append(w.kept, rows...)
		return nil
	}
	pipeline, err := w.pipeline()
	if err != nil {
		return err
	}
	w.tally.RowsPlain += int64(len(rows))
	return w.entries(p, rows, func(i int, stream labels.Set, e entry.Entry) error {
		if pipeline.Run(stream, e) {
			w.kept = append(w.kept, rows[i])
		}
		return nil
	})
}

// dropReturned removes from w.kept the rows that are not past the cursor.
func (k *walk) dropReturned(w *worker, p *piece) error {
	places, err := w.locate(p, w.kept)
	if err != nil {
		return err
	}
	past := w.kept[:0]
	for i, place := range places {
		if k.sooner(*k.after, place) {
			past = append(past, w.kept[i])
		}
	}
	w.kept = past
	return nil
}

func (k *walk) sooner(a, b entry.Place) bool {
	if k.spec.GetForward() {
		return a.Compare(b) < 0
	}
	return a.Compare(b) > 0
}

// add opens a match of w.kept, which is in the total order. It takes over their times.
func (k *walk) add(w *worker, p *piece, times []int64) error {
	if len(w.kept) == 0 {
		return nil
	}
	w.tally.RowsMatched += int64(len(w.kept))
	m := &match{piece: *p, rows: slices.Clone(w.kept), keys: times}
	if !k.spec.GetForward() {
		slices.Reverse(m.rows)
		slices.Reverse(m.keys)
		for i, t := range m.keys {
			m.keys[i] = ^t
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.open = append(k.open, m)
	k.offer(m.keys)
	return k.account.Grow(int64(len(m.rows)) * matchRowBytes)
}
