package sieve

import (
	"encoding/binary"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// With fewer rows than this to a bucket, reading every time beats searching for the edges.
const minRowsPerSearch = 32

// A segment is the rows of a page that share a bucket: those before end and past the previous segment.
type segment struct {
	end     int
	bucket  int64
	covered bool
}

// Accumulate adds rows that Sift is sure of to t, at once or in Settle. The table
// must be the same for a whole chunk. The reductions that need them take the rows' places.
func (s *Sieve) Accumulate(t *agg.Table, out *probe.Output, rows []uint16, places []entry.Place) error {
	if s.suitsCensus(out) {
		return s.takeCensus(t, out, rows)
	}
	g, ids, err := s.groupBy(out.Refs, out.Key, rows)
	if err != nil {
		return err
	}
	if err := s.nameSeries(t, out, g, ids, rows); err != nil {
		return err
	}
	var values []float64
	if s.options.Aggregate.GetReduction() != planv1.Reduction_REDUCTION_COUNT {
		if values, err = s.samples(out, rows); err != nil {
			return err
		}
	}
	return s.eachSegment(rows, func(bucket int64, lo, hi int) {
		s.addSegment(t, g, bucket, hi-lo, between(ids, lo, hi), between(values, lo, hi), between(places, lo, hi))
	})
}

// eachSegment calls visit for each stretch rows[lo:hi] that lies in one bucket of a window.
func (s *Sieve) eachSegment(rows []uint16, visit func(bucket int64, lo, hi int)) error {
	if err := s.findSegments(); err != nil {
		return err
	}
	for lo, next := 0, 0; lo < len(rows); {
		for s.segments[next].end <= int(rows[lo]) {
			next++
		}
		// The segment holds at most this many of the rows, and just so many if they have no gaps.
		end := s.segments[next].end
		n := min(end-int(rows[lo]), len(rows)-lo)
		if int(rows[lo+n-1]) >= end {
			n, _ = slices.BinarySearch(rows[lo:lo+n], uint16(end))
		}
		if s.segments[next].covered {
			visit(s.segments[next].bucket, lo, lo+n)
		}
		lo += n
	}
	return nil
}

// between is list[lo:hi] for a list that may be absent.
func between[T any](list []T, lo, hi int) []T {
	if list == nil {
		return nil
	}
	return list[lo:hi]
}

func (s *Sieve) addSegment(t *agg.Table, g *grouping, bucket int64, n int, ids []uint32, values []float64, places []entry.Place) {
	switch {
	case places != nil:
		for i, place := range places {
			series := g.series[0]
			if ids != nil {
				series = g.series[ids[i]]
			}
			t.AddAt(series-1, bucket, values[i], place)
		}
	case ids == nil && values == nil:
		t.Count(g.series[0]-1, bucket, int64(n))
	case ids == nil:
		t.Add(g.series[0]-1, bucket, values...)
	case values == nil:
		for _, id := range s.tally(ids, len(g.series)) {
			t.Count(g.series[id]-1, bucket, int64(s.counts[id]))
			s.counts[id] = 0
		}
	default:
		s.ordered = sized(s.ordered, n)
		scatter(s, ids, len(g.series), values, s.ordered, func(id uint32, share []float64) { t.Add(g.series[id]-1, bucket, share...) })
	}
}

// nameSeries finds the series of each id that has none yet, from the first row that has the id.
func (s *Sieve) nameSeries(t *agg.Table, out *probe.Output, g *grouping, ids []uint32, rows []uint16) error {
	if ids == nil {
		ids = []uint32{0}
	}
	firsts, series := s.lists.rows.take(len(ids))[:0], g.series
	s.touched = s.touched[:0]
	for i, id := range ids {
		if series[id] == 0 {
			series[id], firsts, s.touched = -1, append(firsts, rows[i]), append(s.touched, id)
		}
	}
	defer s.lists.rows.giveBack(len(ids))
	if len(firsts) == 0 {
		return nil
	}
	if err := s.spell(out.Refs, firsts); err != nil {
		return err
	}
	s.key, s.keys = s.key[:0], s.keys[:0]
	for i := range s.touched {
		values, err := s.speller.at(i)
		if err != nil {
			return err
		}
		start := len(s.key)
		s.key = appendSeries(s.key, out, values)
		s.keys = append(s.keys, labels.View(s.key[start:]))
	}
	s.named = t.AppendSeries(s.named[:0], s.keys)
	for i, id := range s.touched {
		series[id] = s.named[i] + 1
	}
	return nil
}

// appendSeries encodes an output's labels, given the values of its refs.
func appendSeries(dst []byte, out *probe.Output, values []string) []byte {
	for i := range out.Labels {
		name, e := out.Labels[i].Name, &out.Labels[i].Value
		size := len(e.Text[0])
		for n, ref := range e.Refs {
			size += len(values[slices.Index(out.Refs, ref)]) + len(e.Text[n+1])
		}
		dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
		dst = append(binary.AppendUvarint(dst, uint64(size)), e.Text[0]...)
		for n, ref := range e.Refs {
			dst = append(append(dst, values[slices.Index(out.Refs, ref)]...), e.Text[n+1]...)
		}
	}
	return dst
}

// findSegments cuts the page at the edges of buckets.
func (s *Sieve) findSegments() (err error) {
	if len(s.segments) > 0 {
		return nil
	}
	page, edges := s.page, s.ints[:0]
	for t := page.MinTime; len(edges) <= page.Rows/minRowsPerSearch; {
		bucket, covered := s.grid.Bucket(t)
		if s.segments = append(s.segments, segment{page.Rows, bucket, covered}); bucket < page.MaxTime {
			edges, t = append(edges, bucket), bucket+1
			continue
		}
		if s.ints = edges; len(edges) > 0 {
			s.bounds, err = s.reader.Search(page, edges, s.bounds)
			for i, end := range s.bounds {
				s.segments[i].end = end
			}
		}
		return err
	}

	if s.ints, err = s.reader.Ints(page, &page.Times, edges); err != nil {
		return err
	}
	s.segments = s.segments[:0]
	for end := 0; end < len(s.ints); {
		bucket, covered := s.grid.Bucket(s.ints[end])
		for end < len(s.ints) && s.ints[end] <= bucket {
			end++
		}
		s.segments = append(s.segments, segment{end, bucket, covered})
	}
	return nil
}
