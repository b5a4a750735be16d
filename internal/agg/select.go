package agg

import (
	"math"
	"math/bits"
	"slices"
)

// sampleFrom is the number of values from which a selection first narrows them down.
const sampleFrom = 1024

// A selector finds order statistics among blocks that it may not rearrange.
//
// It follows Floyd and Rivest: a small sample gives two bounds that almost
// surely enclose the wanted ranks, one pass counts what lies below and copies
// what lies between, and only those few values are partitioned.
type selector struct {
	blocks [][]float64
	n      int // values in all blocks
	keys   []key
}

// pair returns the values of two equal or adjacent ranks.
func (s *selector) pair(low, high int) (key, key) {
	below := s.collect(s.bounds(low))
	if low < below || high >= below+len(s.keys) {
		below = s.collect(math.MinInt64, math.MaxInt64)
	}
	at := low - below
	placeNth(s.keys, at)
	if high == low {
		return s.keys[at], s.keys[at]
	}
	return s.keys[at], slices.Min(s.keys[at+1:])
}

// bounds returns two values between which the given rank very likely lies.
func (s *selector) bounds(rank int) (least, most key) {
	least, most = math.MinInt64, math.MaxInt64
	if s.n < sampleFrom {
		return least, most
	}
	stride, at := int(math.Cbrt(float64(s.n)))*2, 0
	s.keys = s.keys[:0]
	for _, block := range s.blocks {
		for ; at < len(block); at += stride {
			s.keys = append(s.keys, keyOf(block[at]))
		}
		at -= len(block)
	}
	// The rank in the sample is binomial: allow three standard deviations.
	size, share := float64(len(s.keys)), float64(rank)/float64(s.n)
	margin := 3*math.Sqrt(size*share*(1-share)) + 2
	if i := int(size*share - margin); i > 0 {
		placeNth(s.keys, i)
		least = s.keys[i]
	}
	if i := int(size*share + margin); i < len(s.keys) {
		placeNth(s.keys, i)
		most = s.keys[i]
	}
	return least, most
}

// collect copies the values in [least, most] to s.keys, and returns how many lie below.
func (s *selector) collect(least, most key) (below int) {
	s.keys = s.keys[:0]
	for _, block := range s.blocks {
		n := len(s.keys)
		keys := withRoom(s.keys, len(block))[:n+len(block)]
		for _, x := range block {
			k := keyOf(x)
			keys[n] = k
			below += oneIf(k < least)
			n += oneIf(uint64(k-least) <= uint64(most-least))
		}
		s.keys = keys[:n]
	}
	return below
}

// oneIf compiles to no branch, which matters where the outcome is a coin toss.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// placeNth moves the key of rank n to keys[n], with none greater before it and none less after.
func placeNth(keys []key, n int) {
	const sortBelow = 12
	// Bad pivots cannot make it quadratic: after too many rounds the rest is sorted.
	for rounds := 2 * bits.Len(uint(len(keys))); len(keys) >= sortBelow && rounds > 0; rounds-- {
		a, b, c := keys[0], keys[len(keys)/2], keys[len(keys)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		less := partition(keys, pivot)
		if n < less {
			keys = keys[:less]
			continue
		}
		if less == 0 { // the pivot is the least, so set its equals aside
			if less = partition(keys, pivot+1); n < less {
				return
			}
		}
		keys, n = keys[less:], n-less
	}
	slices.Sort(keys)
}

// partition moves the keys below pivot to the front and returns their number.
func partition(keys []key, pivot key) (less int) {
	for i, k := range keys {
		keys[i], keys[less] = keys[less], k
		less += oneIf(k < pivot)
	}
	return less
}
