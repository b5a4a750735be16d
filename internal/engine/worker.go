package engine

import (
	"context"
	"slices"
	"sync"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/engine/plain"
	"github.com/kerflog/kerf/internal/engine/sieve"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A worker is what one goroutine needs to run a job. Stages are compiled only
// when it first needs them, since most workers of an id lookup never do.
type worker struct {
	*job
	*scratch
	tally scanv1.Stats

	// The chunk that the reader is on.
	at     piece
	header *chunk.Chunk

	sieve    *sieve.Sieve
	filter   *plain.Pipeline // the deciding stages
	finisher *plain.Pipeline // all stages, for the rows that a log query returns
	sampler  *plain.Sampler
	editor   *edit.Editor
	table    *agg.Table
	counter  counter
	text     []byte // where the text of returned rows goes

	runsBefore, bytesBefore int64
}

// scratch is the buffers that outlive a job.
type scratch struct {
	reader    chunk.Reader
	buffers   sieve.Buffers
	shown     []labels.Set // by stream code
	selected  []bool
	picked    []uint16
	kept      []uint16
	codes     []int64
	times     []int64
	bounds    []int
	arrivals  []entry.Arrival
	places    []entry.Place
	buffer    []byte
	pieceList []piece
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newWorker(j *job) *worker {
	w := &worker{job: j, scratch: scratches.Get().(*scratch)}
	w.runsBefore, w.bytesBefore = w.reader.Stats()
	return w
}

func (w *worker) close() {
	if w.table != nil {
		w.table.Release()
	}
	scratches.Put(w.scratch)
}

// admit reports whether a chunk is worth opening.
func (w *worker) admit(ctx context.Context, p *piece) (bool, error) {
	if w.resolve(p.source); !p.wanted || !slices.ContainsFunc(p.info().Streams, func(i int32) bool { return p.selected[i] }) {
		return false, nil
	}
	w.tally.Chunks++
	if info := p.info(); p.edited() {
		return !p.pending.Erases(info.Streams, info.MinTime, info.MaxTime), nil
	}
	held, err := w.mayHoldIDs(ctx, p)
	if !held {
		w.tally.ChunksSkipped++
	}
	return held, err
}

// enter puts the reader on a piece's chunk.
func (w *worker) enter(ctx context.Context, p *piece) error {
	if p.head != nil || w.header != nil && w.at.source == p.source && w.at.chunk == p.chunk {
		return nil
	}
	header, err := p.section.Chunk(ctx, p.chunk)
	if err != nil {
		return err
	}
	w.at, w.header = *p, header
	w.reader.Reset(ctx, header)
	return nil
}

func (w *worker) leave() { w.header = nil }

// prepare enters a chunk in order to sift its pages.
func (w *worker) prepare(ctx context.Context, p *piece) error {
	if err := w.enter(ctx, p); err != nil {
		return err
	}
	if w.sieve == nil {
		var err error
		options := sieve.Options{Stages: w.deciding, Aggregate: w.sampling, ID: neededID(w.ids), PlainOnly: w.plainOnly, Explain: w.req.GetExplain()}
		if w.sieve, err = sieve.New(options, &w.reader, &w.buffers); err != nil {
			return err
		}
	}
	w.shown, w.selected = w.shown[:0], w.selected[:0]
	for _, i := range p.info().Streams {
		w.shown, w.selected = append(w.shown, p.shown[i]), append(w.selected, p.selected[i])
	}
	w.sieve.Enter(w.header, w.shown, w.selected)
	return nil
}

// pages returns the entered chunk's pages that may have rows in the result.
func (w *worker) pages(dst []piece) ([]piece, error) {
	edited := w.at.edited()
	for i := range w.header.Pages {
		page := &w.header.Pages[i]
		if !w.overlaps(page.MinTime, page.MaxTime) {
			continue
		}
		if possible, err := w.sieve.MayPass(page); err != nil {
			return nil, err
		} else if possible || edited {
			dst = append(dst, piece{source: w.at.source, chunk: w.at.chunk, page: page, minTime: page.MinTime, maxTime: page.MaxTime, hi: page.Rows})
		}
	}
	if len(dst) == 0 {
		w.tally.ChunksSkipped++
	}
	return dst, nil
}

// clip returns which of a page's rows lie in [first, last].
func (w *worker) clip(p *piece, first, last int64) (lo, hi int, err error) {
	page := p.page
	if first > page.MaxTime || last < page.MinTime || first > last {
		return 0, 0, nil
	}
	lo, hi = p.lo, p.hi
	if first > page.MinTime {
		if lo, err = w.rowsUpTo(page, first-1); err != nil {
			return 0, 0, err
		}
	}
	if last < page.MaxTime {
		hi, err = w.rowsUpTo(page, last)
	}
	return max(lo, p.lo), min(hi, p.hi), err
}

func (w *worker) rowsUpTo(page *chunk.Page, t int64) (n int, err error) {
	if w.bounds, err = w.reader.Search(page, []int64{t}, w.bounds[:0]); err != nil {
		return 0, err
	}
	return w.bounds[0], nil
}

// candidates returns rows [lo, hi) of a page, less those that arrived at the wrong time.
func (w *worker) candidates(page *chunk.Page, lo, hi int) (rows []uint16, err error) {
	w.tally.Rows += int64(hi - lo)
	w.tally.LineBytes += page.LineBytes * int64(hi-lo) / int64(page.Rows)
	if rows = sieve.Span(lo, hi); len(w.plan.GetArrivals()) == 0 {
		return rows, nil
	}
	if w.arrivals, err = w.reader.Arrivals(page, w.arrivals[:0]); err != nil {
		return nil, err
	}
	w.picked = slices.DeleteFunc(append(w.picked[:0], rows...), func(row uint16) bool { return !w.arrived(w.arrivals[row]) })
	return w.picked, nil
}

// headCandidates returns the rows of a stretch of a head, counted from its start, that the plan selects.
func (w *worker) headCandidates(p *piece) []uint16 {
	rows, anyArrival := w.picked[:0], len(w.plan.GetArrivals()) == 0
	for i := p.lo; i < p.hi; i++ {
		if t := p.head.Time(i); t >= w.first && t <= w.last && p.selected[p.head.Stream(i)] && (anyArrival || w.arrived(p.head.Arrival(i))) {
			rows = append(rows, uint16(i-p.lo))
			w.tally.LineBytes += int64(len(p.head.Entry(i).Line))
		}
	}
	w.tally.Rows += int64(len(rows))
	w.tally.HeadRows += int64(len(rows))
	w.picked = rows
	return rows
}

// entries yields rows[i] of a page or a stretch of a head, whole and edited, and
// skips those that an edit deletes. The rows of a page must rise.
func (w *worker) entries(p *piece, rows []uint16, yield func(i int, stream labels.Set, e entry.Entry) error) (err error) {
	pass := func(i int, stream int32, e entry.Entry) error {
		if p.pending != nil {
			if kept, err := w.amend(p.source, stream, &e); !kept {
				return err
			}
		}
		return yield(i, p.shown[stream], e)
	}
	if p.head != nil {
		for i, row := range rows {
			at := p.lo + int(row)
			if err := pass(i, int32(p.head.Stream(at)), p.head.Entry(at)); err != nil {
				return err
			}
		}
		return nil
	}
	if w.codes, err = w.reader.Gather(p.page, &p.page.Streams, rows, w.codes[:0]); err != nil {
		return err
	}
	i, streams := -1, p.info().Streams
	return w.reader.Entries(p.page, rows, func(_ uint16, e entry.Entry) error {
		i++
		return pass(i, streams[w.codes[i]], e)
	})
}

// locate returns the places of some rows, as entries takes them. They are valid until the next call.
func (w *worker) locate(p *piece, rows []uint16) (places []entry.Place, err error) {
	places = w.places[:0]
	if p.head != nil {
		for _, row := range rows {
			at := p.lo + int(row)
			places = append(places, entry.Place{Time: p.head.Time(at), Stream: p.stored[p.head.Stream(at)], Datacenter: w.in.Datacenter, Arrival: p.head.Arrival(at)})
		}
		w.places = places
		return places, nil
	}
	if w.times, err = w.reader.Gather(p.page, &p.page.Times, rows, w.times[:0]); err != nil {
		return nil, err
	}
	if w.codes, err = w.reader.Gather(p.page, &p.page.Streams, rows, w.codes[:0]); err != nil {
		return nil, err
	}
	if w.arrivals, err = w.reader.Arrivals(p.page, w.arrivals[:0]); err != nil {
		return nil, err
	}
	streams := p.info().Streams
	for i, row := range rows {
		places = append(places, entry.Place{Time: w.times[i], Stream: p.stored[streams[w.codes[i]]], Datacenter: w.in.Datacenter, Arrival: w.arrivals[row]})
	}
	w.places = places
	return places, nil
}

// pipeline returns the deciding stages on the plain path.
func (w *worker) pipeline() (_ *plain.Pipeline, err error) {
	if w.filter != nil {
		return w.filter, nil
	}
	var needs stage.Needs
	if w.sampling != nil {
		if w.sampler, err = plain.NewSampler(w.sampling); err != nil {
			return nil, err
		}
		needs = w.sampler.Needs()
	}
	w.filter, err = plain.New(w.deciding, needs)
	return w.filter, err
}

func (w *worker) addStats(total *scanv1.Stats) {
	runs, bytesRead := w.reader.Stats()
	total.RunsRead += runs - w.runsBefore
	total.BytesRead += bytesRead - w.bytesBefore
	total.Chunks += w.tally.Chunks
	total.ChunksSkipped += w.tally.ChunksSkipped
	total.ChunksCounted += w.tally.ChunksCounted
	total.ChunksCached += w.tally.ChunksCached
	total.Rows += w.tally.Rows
	total.LineBytes += w.tally.LineBytes
	total.RowsMatched += w.tally.RowsMatched
	total.RowsPlain += w.tally.RowsPlain
	total.HeadRows += w.tally.HeadRows
	if !w.req.GetExplain() {
		return
	}
	for i, s := range total.Stages {
		if i >= len(w.deciding) && w.finisher != nil {
			s.PlainRows += w.finisher.Reached[i]
		} else if i < len(w.deciding) && w.filter != nil {
			s.PlainRows += w.filter.Reached[i]
		}
	}
	if w.sieve != nil {
		w.sieve.Explain(total)
	}
}
