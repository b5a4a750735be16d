package chunk

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
)

// A sorter puts rows in the total order.
type sorter struct {
	keys, spare []uint64
	byLabels    []uint32
	codes       []uint32 // of each of the rows' streams
}

// sortStreams returns the streams in order, and sets codes.
func (s *sorter) sortStreams(streams []labels.Set) []labels.Set {
	s.byLabels, s.codes = pack.Resize(s.byLabels, len(streams)), pack.Resize(s.codes, len(streams))
	for i := range s.byLabels {
		s.byLabels[i] = uint32(i)
	}
	slices.SortFunc(s.byLabels, func(a, b uint32) int { return labels.Compare(streams[a], streams[b]) })
	sorted := make([]labels.Set, len(streams))
	for code, i := range s.byLabels {
		sorted[code], s.codes[i] = streams[i], uint32(code)
	}
	return sorted
}

// sortRows returns keys whose low halves are the rows' indexes, in the total order.
// It sorts by the leading bits of the time, and then compares the rows that tie.
func (s *sorter) sortRows(rows *Rows) []uint64 {
	shift := max(bits.Len64(uint64(rows.maxTime-rows.minTime))-32, 0)
	s.keys = pack.Resize(s.keys, rows.n)
	for i := range s.keys {
		s.keys[i] = uint64(rows.at(i).time-rows.minTime)>>shift<<32 | uint64(i)
	}
	if !slices.IsSorted(s.keys) {
		s.sortKeys()
	}
	compare := func(x, y uint64) int {
		a, b := rows.at(int(uint32(x))), rows.at(int(uint32(y)))
		switch {
		case a.time != b.time:
			return cmp.Compare(a.time, b.time)
		case a.stream != b.stream:
			return cmp.Compare(s.codes[a.stream], s.codes[b.stream])
		}
		return cmp.Or(a.arrival.Compare(b.arrival), cmp.Compare(x, y))
	}
	for start, end := 0, 1; start < len(s.keys); start, end = end, end+1 {
		for end < len(s.keys) && s.keys[end]>>32 == s.keys[start]>>32 {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(s.keys[start:end], compare)
		}
	}
	return s.keys
}

// sortKeys is a radix sort by the keys' high halves.
func (s *sorter) sortKeys() {
	const digitBits, digits, minRadixLen = 11, 1 << 11, 256
	if len(s.keys) < minRadixLen {
		slices.Sort(s.keys)
		return
	}
	s.spare = pack.Resize(s.spare, len(s.keys))
	var next [3][digits]uint32
	for _, key := range s.keys {
		next[0][key>>32%digits]++
		next[1][key>>(32+digitBits)%digits]++
		next[2][key>>(32+2*digitBits)]++
	}
	for pass := range next {
		places, shift, sum := &next[pass], (32+pass*digitBits)&63, uint32(0)
		for digit, count := range places {
			places[digit], sum = sum, sum+count
		}
		to := s.spare
		for _, key := range s.keys {
			digit := key >> shift % digits
			to[places[digit]] = key
			places[digit]++
		}
		s.keys, s.spare = to, s.keys
	}
}
