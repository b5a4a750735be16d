package agg

import (
	"cmp"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// parallelValues is the least work that is worth waking another core for.
	parallelValues = 1 << 16
	// Past sortOverlap windows per sample, one sort costs less than a selection per window.
	sortOverlap = 48
)

// A key is a float whose integer order is its numeric order, with NaN first and -0 before 0.
type key int64

func keyOf(x float64) key {
	k := key(math.Float64bits(x))
	k ^= k >> 63 & math.MaxInt64
	if math.IsNaN(x) {
		return math.MinInt64
	}
	return k
}

func (k key) float() float64 {
	if k == math.MinInt64 {
		return math.NaN()
	}
	return math.Float64frombits(uint64(k ^ k>>63&math.MaxInt64))
}

// quantile interpolates among n samples. pair returns those of two ranks, which
// are equal or adjacent.
func quantile(q float64, n int, pair func(low, high int) (key, key)) float64 {
	switch {
	case math.IsNaN(q):
		return math.NaN()
	case q < 0:
		return math.Inf(-1)
	case q > 1:
		return math.Inf(1)
	}
	rank := float64(q * float64(n-1))
	low, high := pair(int(rank), int(math.Ceil(rank)))
	if low == high {
		return low.float()
	}
	weight := rank - math.Floor(rank)
	return float64(low.float()*(1-weight)) + float64(high.float()*weight)
}

func (w *reader) quantiles() {
	// starts[i] is the number of samples in the cells before the i'th.
	w.queue = append(w.queue[:0], 0)
	for i, c := range w.cells {
		w.queue = append(w.queue, w.queue[i]+len(w.t.blocks[c]))
	}
	starts, work := w.queue, 0
	for _, s := range w.spans {
		work += starts[s.to] - starts[s.from]
	}
	if work > sortOverlap*starts[len(w.cells)] {
		w.slideQuantiles(starts)
		return
	}
	threads := 1
	if work >= parallelValues {
		threads = min(cmp.Or(w.Threads, math.MaxInt), runtime.GOMAXPROCS(0), len(w.spans))
	}
	for len(w.selectors) < threads {
		w.selectors = append(w.selectors, selector{})
	}
	if threads == 1 {
		for i := range w.spans {
			w.selectQuantile(&w.selectors[0], i, starts)
		}
		return
	}
	w.selectInParallel(threads, starts)
}

func (w *reader) selectInParallel(threads int, starts []int) {
	var (
		next atomic.Int64
		wg   sync.WaitGroup
	)
	work := func(s *selector) {
		for i := next.Add(1); i <= int64(len(w.spans)); i = next.Add(1) {
			w.selectQuantile(s, int(i-1), starts)
		}
	}
	for thread := 1; thread < threads; thread++ {
		wg.Go(func() { work(&w.selectors[thread]) })
	}
	work(&w.selectors[0])
	wg.Wait()
}

func (w *reader) selectQuantile(s *selector, i int, starts []int) {
	span := w.spans[i]
	s.blocks, s.n = s.blocks[:0], starts[span.to]-starts[span.from]
	for _, c := range w.cells[span.from:span.to] {
		s.blocks = append(s.blocks, w.t.blocks[c])
	}
	w.points[i].Value = quantile(w.Quantile, s.n, s.pair)
}

// slideQuantiles ranks a series' samples once, and then follows which ranks are in the window.
func (w *reader) slideQuantiles(starts []int) {
	const sampleBytes = 25
	type sample struct {
		key key
		at  int
	}
	n := starts[len(w.cells)]
	w.t.charge(n * sampleBytes)
	defer w.t.charge(-n * sampleBytes)
	if w.t.err != nil {
		return
	}
	sorted := make([]sample, 0, n)
	for _, c := range w.cells {
		for _, x := range w.t.blocks[c] {
			sorted = append(sorted, sample{keyOf(x), len(sorted)})
		}
	}
	slices.SortFunc(sorted, func(a, b sample) int { return cmp.Compare(a.key, b.key) })
	ranks := make([]int, n)
	for rank, s := range sorted {
		ranks[s.at] = rank
	}
	present := newRankSet(n)
	move := func(at int, sign int64) {
		for _, rank := range ranks[starts[at]:starts[at+1]] {
			present.toggle(rank, int32(sign))
		}
	}
	pair := func(low, high int) (key, key) { return sorted[present.nth(low)].key, sorted[present.nth(high)].key }
	w.slide(move, func(s span) float64 { return quantile(w.Quantile, starts[s.to]-starts[s.from], pair) })
}

// A rankSet is a bitmap with a count per group of words: a change costs two
// writes, and finding the n'th member two short walks.
type rankSet struct {
	words  []uint64
	counts []int32
}

const groupWords = 128

func newRankSet(n int) rankSet {
	return rankSet{make([]uint64, n/64+1), make([]int32, n/64/groupWords+1)}
}

// toggle adds a rank, with sign 1, or removes it, with -1.
func (s rankSet) toggle(rank int, sign int32) {
	s.words[rank/64] ^= 1 << (rank % 64)
	s.counts[rank/64/groupWords] += sign
}

func (s rankSet) nth(n int) int {
	group := 0
	for ; n >= int(s.counts[group]); group++ {
		n -= int(s.counts[group])
	}
	i := group * groupWords
	for ; n >= bits.OnesCount64(s.words[i]); i++ {
		n -= bits.OnesCount64(s.words[i])
	}
	word := s.words[i]
	for range n {
		word &= word - 1
	}
	return i*64 + bits.TrailingZeros64(word)
}
