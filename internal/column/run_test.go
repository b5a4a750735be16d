package column

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

type sampleRun struct {
	name          string
	values, times []int64
}

// sampleRuns has a case for every predictor and coding.
func sampleRuns(rng *rand.Rand, n int) []sampleRun {
	times, width, sum := make([]int64, n), rng.IntN(64), int64(0)
	for i := range times {
		times[i] = 1.7e18 + int64(i)*1e7 + rng.Int64N(1e7)
	}
	var runs []sampleRun
	add := func(name string, f func(i int) int64) {
		values := make([]int64, n)
		for i := range values {
			values[i] = f(i)
		}
		runs = append(runs, sampleRun{name, values, times})
	}
	add("constant", func(int) int64 { return -7 })
	add("uniform", func(int) int64 { return int64(rng.Uint64() >> width) })
	add("nibbles", func(int) int64 { return rng.Int64N(1 << (width%8 + 1)) })
	add("extremes", func(int) int64 { return []int64{math.MinInt64, 0, math.MaxInt64}[rng.IntN(3)] })
	add("skewed", func(int) int64 { return 200 + int64(rng.ExpFloat64()*3) })
	add("lognormal", func(int) int64 { return int64(math.Exp(5 + 2*rng.NormFloat64())) })
	add("every size", func(int) int64 { return int64(rng.Uint64() >> rng.IntN(64)) })
	add("centred", func(int) int64 { return int64(rng.NormFloat64() * math.Exp(3*rng.ExpFloat64())) })
	add("rare", func(int) int64 { return 5 + int64(rng.IntN(50)/49)*1000 })
	add("walk", func(int) int64 { sum += rng.Int64N(9) - 2; return sum })
	add("millis", func(i int) int64 { return times[i]/1e6 - rng.Int64N(2) })
	add("ticks", func(i int) int64 { return times[i] / 1e6 * 1e6 })
	add("bursts", func(int) int64 { sum += 1 + rng.Int64N(9) + int64(rng.IntN(40)/39)<<40; return sum })
	return runs
}

func encode(values, times []int64) Run {
	r := Run{Len: len(values)}
	r.Data, r.Min, r.Max = new(Encoder).Append(nil, values, times)
	return r
}

func encodeTimes(times []int64) Run {
	return Run{Data: new(Encoder).AppendTimes(nil, times), Len: len(times), Min: times[0], Max: times[len(times)-1]}
}

func checkRun(t *testing.T, rng *rand.Rand, r *Run, s sampleRun) {
	t.Helper()
	var d Decoder
	got := make([]int64, r.Len)
	if err := d.Ints(got, r, s.times); err != nil || !slices.Equal(got, s.values) || r.Min != slices.Min(got) || r.Max != slices.Max(got) {
		t.Fatalf("%s of %d: wrong values or bounds, %v", s.name, r.Len, err)
	}
	var rows []uint16
	var want, times []int64
	for i := rng.IntN(r.Len); i < r.Len; i += 1 + rng.IntN(200) {
		rows, want, times = append(rows, uint16(i)), append(want, s.values[i]), append(times, s.times[i])
	}
	if err := d.Gather(got[:len(rows)], r, rows, times); err != nil || !slices.Equal(got[:len(rows)], want) {
		t.Fatalf("%s of %d: wrong gather, %v", s.name, r.Len, err)
	}
	if small := make([]uint8, r.Len); r.span() < 256 {
		err := d.Small(small, r, s.times)
		if err != nil || !slices.EqualFunc(small, s.values, func(b uint8, v int64) bool { return r.Min+int64(b) == v }) {
			t.Fatalf("%s of %d: wrong small values, %v", s.name, r.Len, err)
		}
	}
}

func TestRunsRoundTrip(t *testing.T) {
	rng, heads := rand.New(rand.NewPCG(1, 1)), map[byte]bool{}
	for _, n := range slices.Repeat([]int{1, 2, 3, 9, 95, 96, 128, 129, 1001, MaxRunLen}, 6) {
		for _, s := range sampleRuns(rng, n) {
			r := encode(s.values, s.times)
			checkRun(t, rng, &r, s)
			slices.Sort(s.values)
			rising := encodeTimes(s.values)
			checkRun(t, rng, &rising, s)
			if len(r.Data) > 0 {
				heads[r.Data[0]&15], heads[r.Data[0]&^15|15], heads[rising.Data[0]&15] = true, true, true
			}

			limits := []int64{math.MinInt64, s.values[0], s.values[n/3] - 1, s.values[n/2], s.values[n-1] - 1, math.MaxInt64}
			slices.Sort(limits)
			counts := make([]int, len(limits))
			err := new(Decoder).Search(counts, &rising, limits)
			if err != nil || !slices.EqualFunc(counts, limits, func(n int, limit int64) bool { return n == atMost(s.values, limit) }) {
				t.Fatalf("%s of %d: Search gave %v, %v", s.name, n, counts, err)
			}
		}
	}
	if len(heads) != 9 {
		t.Errorf("the cases reach %v, not all 6 codings and 3 predictors", heads)
	}
}

func TestRunBytesArePinned(t *testing.T) {
	if got := encode([]int64{10, 13, 11, 12}, nil).Data; string(got) != "\x00\x00\x02\x9c" {
		t.Errorf("got % x", got)
	}
}

func FuzzRun(f *testing.F) {
	for _, s := range sampleRuns(rand.New(rand.NewPCG(2, 2)), 200) {
		r := encode(s.values, s.times)
		f.Add(r.Data, uint16(r.Len-1), r.Min, r.Max)
		slices.Sort(s.values)
		f.Add(encodeTimes(s.values).Data, uint16(r.Len-1), r.Min, r.Max)
	}
	f.Fuzz(func(t *testing.T, data []byte, last uint16, a, b int64) {
		r := Run{Data: data, Len: int(last%MaxRunLen) + 1, Min: min(a, b), Max: max(a, b)}
		var d Decoder
		values, times, small, counts := make([]int64, r.Len), make([]int64, r.Len), make([]uint8, r.Len), make([]int, 1)
		if d.Ints(values, &r, times) == nil && (slices.Min(values) < r.Min || slices.Max(values) > r.Max) ||
			d.Gather(values[:1], &r, []uint16{last % MaxRunLen}, times[:1]) == nil && (values[0] < r.Min || values[0] > r.Max) ||
			r.span() < 256 && d.Small(small, &r, times) == nil && uint64(slices.Max(small)) > r.span() ||
			d.Search(counts, &r, []int64{a/2 + b/2}) == nil && counts[0] > r.Len {
			t.Fatal("a result is out of bounds")
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for _, s := range sampleRuns(rand.New(rand.NewPCG(3, 3)), MaxRunLen) {
		b.Run(s.name, func(b *testing.B) {
			var d Decoder
			r, values, small := encode(s.values, s.times), make([]int64, MaxRunLen), make([]uint8, MaxRunLen)
			decode := func() error { return d.Ints(values, &r, s.times) }
			if r.span() < 256 {
				decode = func() error { return d.Small(small, &r, s.times) }
			}
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*MaxRunLen), "ns/value")
		})
	}
}

func TestCheckBytes(t *testing.T) {
	for limit := range 256 {
		for b := range 256 {
			values := make([]byte, 9)
			values[(limit+b)%9] = byte(b)
			if ok := checkBytes(values, uint64(limit)) == nil; ok != (b <= limit) {
				t.Fatalf("%d is at most %d: got %v", b, limit, ok)
			}
		}
	}
}
