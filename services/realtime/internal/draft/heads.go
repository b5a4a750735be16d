package draft

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

// currentSpan is how far from the time of its arrival a row is still current.
const currentSpan = int64(time.Hour)

// An app's current and late rows run in lanes of their own, so that one
// straggler does not stretch the time range of a chunk of current rows.
const (
	current = iota
	late
	laneCount
)

type app struct {
	tenant, name string
	lanes        [laneCount]lane
}

// A lane is a series of heads. Its bounds cover all of them, sealed or not.
type lane struct {
	app     *app
	head    *head   // nil between a seal and the next row
	sealing []*head // with the sealer

	used                    bool
	minTime, maxTime        int64
	firstOffset, lastOffset int64
	touched                 time.Time
	countedBytes            int // the part of the head that is in the draft's totals
}

// A head is rows that are not yet a chunk.
type head struct {
	chunk.Buffer
	// viewed says that a scan may hold its rows. Its memory is then left to the
	// collector and not recycled, which spares scans any counting of references.
	viewed bool
}

func (h *head) view() *chunk.Rows {
	h.viewed = true
	return h.Snapshot()
}

// within reports whether the lane may have rows of the scope's times and offsets.
func (l *lane) within(scope scan.Scope) bool {
	return l.used && scope.HasTimes(l.minTime, l.maxTime) && scope.HasOffsets(l.firstOffset, l.lastOffset)
}

// appendRows appends the lane's rows that are not in the stripe.
func (l *lane) appendRows(dst []*chunk.Rows) []*chunk.Rows {
	for _, h := range l.sealing {
		dst = append(dst, h.view())
	}
	if l.head != nil {
		dst = append(dst, l.head.view())
	}
	return dst
}

// offsets returns the first and last offsets of the app's rows.
func (a *app) offsets() (first, last int64) {
	first = math.MaxInt64
	for i := range a.lanes {
		if l := &a.lanes[i]; l.used {
			first, last = min(first, l.firstOffset), max(last, l.lastOffset)
		}
	}
	return first, last
}

type appendScratch struct {
	ranker  Ranker
	touched []*lane // by the batch
}

// Append adds a batch that the journal took at the given place and time.
func (d *Draft) Append(b *batch.Batch, at entry.Arrival, arrived time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	earliest, latest := arrived.UnixNano()-currentSpan, arrived.UnixNano()+currentSpan
	for stream, entries := range b.Streams() {
		if len(entries) == 0 {
			continue
		}
		a, ranks := d.app(b.Tenant, stream.Get(labels.App)), d.scratch.ranker.Rank(entries)
		for i, e := range entries {
			l := &a.lanes[current]
			if e.Time < earliest || e.Time > latest {
				l = &a.lanes[late]
			}
			if !l.used || l.lastOffset != at.Offset {
				d.touch(l, at.Offset)
			}
			at.Rank = ranks[i]
			l.head.Append(stream, e, at)
		}
	}
	d.settle()
}

// app returns an app's lanes. The names may alias a buffer.
func (d *Draft) app(tenant, name string) *app {
	if a := d.tenants[tenant][name]; a != nil {
		return a
	}
	a := &app{tenant: strings.Clone(tenant), name: strings.Clone(name)}
	for i := range a.lanes {
		a.lanes[i] = lane{app: a, minTime: math.MaxInt64, maxTime: math.MinInt64}
	}
	if d.tenants[a.tenant] == nil {
		d.tenants[a.tenant] = map[string]*app{}
	}
	d.tenants[a.tenant][a.name] = a
	d.apps++
	return a
}

// touch readies a lane for its first row of a batch.
func (d *Draft) touch(l *lane, offset int64) {
	if !l.used {
		l.used, l.firstOffset = true, offset
	}
	if l.head == nil {
		l.head, l.countedBytes = &head{}, 0
		d.open[l] = struct{}{}
	}
	l.lastOffset = offset
	d.scratch.touched = append(d.scratch.touched, l)
}

// settle accounts for a batch and seals the heads that it filled. Sealing between
// batches keeps the time ranges of an app's chunks from overlapping needlessly.
func (d *Draft) settle() {
	now, grown := time.Now(), 0
	for _, l := range d.scratch.touched {
		grown += l.head.Bytes() - l.countedBytes
		l.countedBytes, l.touched = l.head.Bytes(), now
		first, last := l.head.Times()
		l.minTime, l.maxTime = min(l.minTime, first), max(l.maxTime, last)
	}
	d.openBytes += int64(grown)
	d.deps.Held.Add(int64(grown))
	for _, l := range d.scratch.touched {
		if l.head.Len() >= d.deps.ChunkRows || l.head.Bytes() >= d.deps.ChunkBytes {
			d.seal(l)
		}
	}
	d.scratch.touched = d.scratch.touched[:0]
}

// Apps returns how many apps have rows in the draft.
func (d *Draft) Apps() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.apps
}

// OpenBytes returns the memory of the heads that are not being sealed.
func (d *Draft) OpenBytes() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.openBytes
}

// SealLargest seals heads, largest first, until those left take at most keepBytes.
func (d *Draft) SealLargest(keepBytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	largestFirst := func(a, b *lane) int { return cmp.Compare(b.countedBytes, a.countedBytes) }
	for _, l := range slices.SortedFunc(maps.Keys(d.open), largestFirst) {
		if d.openBytes <= keepBytes {
			return
		}
		d.seal(l)
	}
}

// SealIdle seals the heads of at least minRows that have had no row since a time.
func (d *Draft) SealIdle(since time.Time, minRows int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for l := range d.open {
		if l.head.Len() >= minRows && l.touched.Before(since) {
			d.seal(l)
		}
	}
}

// A Ranker numbers the entries of a stream that share a time.
type Ranker struct {
	ranks []uint32
	order []int32
}

// Rank returns, for each entry, how many earlier ones have its time. The result
// is valid until the next call.
func (r *Ranker) Rank(entries []entry.Entry) []uint32 {
	r.ranks, r.order = slices.Grow(r.ranks[:0], len(entries))[:len(entries)], r.order[:0]
	sorted := true
	for i := range entries {
		r.order = append(r.order, int32(i))
		sorted = sorted && (i == 0 || entries[i-1].Time <= entries[i].Time)
	}
	if !sorted {
		slices.SortFunc(r.order, func(a, b int32) int { return cmp.Or(cmp.Compare(entries[a].Time, entries[b].Time), cmp.Compare(a, b)) })
	}
	for n, i := range r.order {
		r.ranks[i] = 0
		if n > 0 && entries[r.order[n-1]].Time == entries[i].Time {
			r.ranks[i] = r.ranks[r.order[n-1]] + 1
		}
	}
	return r.ranks
}
