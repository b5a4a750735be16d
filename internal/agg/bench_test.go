package agg

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/kerflog/kerf/internal/labels"
)

// benchmarkRead times a table's way through Partials and Merge to its windows.
func benchmarkRead(b *testing.B, from *Table, r Readout) {
	b.ReportAllocs()
	for b.Loop() {
		to := newTable(r.Function, nil)
		must(b, from.Partials(to.Merge))
		must(b, to.Windows(b.Context(), r, func(labels.Set, []Point) error { return nil }))
	}
}

func countTable(series, buckets int) *Table {
	t := newTable(Count, nil)
	for s := range series {
		id := t.Series(labels.FromStrings("user_id", "u"+strconv.Itoa(s)))
		for bucket := range int64(buckets) {
			t.Count(id, bucket, 7)
		}
	}
	return t
}

func latencies(rng *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Round(450*math.Exp(rng.NormFloat64())) / 10
	}
	return values
}

func BenchmarkManySeries(b *testing.B) { benchmarkRead(b, countTable(200_000, 1), Readout{Steps: 1}) }

func BenchmarkFewSeries(b *testing.B) { benchmarkRead(b, countTable(5, 360), Readout{Steps: 360}) }

func BenchmarkQuantile(b *testing.B) {
	t, rng := newTable(Quantile, nil), rand.New(rand.NewPCG(1, 1))
	for i := range 2_000_000 / 200 {
		t.Add(t.Series(labels.FromStrings("route", strconv.Itoa(i%12))), int64(i/12%12), latencies(rng, 200)...)
	}
	for _, q := range []float64{0.5, 0.99} {
		b.Run(strconv.FormatFloat(q, 'g', -1, 64), func(b *testing.B) {
			benchmarkRead(b, t, Readout{Steps: 12, Function: Quantile, Quantile: q})
		})
	}
}

func BenchmarkAdd(b *testing.B) {
	values := latencies(rand.New(rand.NewPCG(1, 1)), 1000)
	for name, f := range map[string]Function{"sum": Sum, "variance": Variance, "max": Max} {
		b.Run(name, func(b *testing.B) {
			t := newTable(f, nil)
			id := t.Series("")
			for b.Loop() {
				t.Add(id, 0, values...)
			}
		})
	}
}

// BenchmarkLookUp counts 600,000 samples of 200,000 series, in random order.
func BenchmarkLookUp(b *testing.B) {
	var buf []byte
	keys, rng := make([]labels.Set, 600_000), rand.New(rand.NewPCG(1, 1))
	for i := range keys {
		start := len(buf)
		buf = labels.Append(buf, "user_id", "u"+strconv.Itoa(rng.IntN(200_000)))
		keys[i] = labels.View(buf[start:])
	}
	b.Run("singly", func(b *testing.B) {
		for b.Loop() {
			t := newTable(Count, nil)
			for _, key := range keys {
				t.Count(t.Series(key), 0, 1)
			}
		}
	})
	b.Run("together", func(b *testing.B) {
		var ids []int32
		for b.Loop() {
			t := newTable(Count, nil)
			for page := range slices.Chunk(keys, 3000) {
				ids = t.AppendSeries(ids[:0], page)
				for _, id := range ids {
					t.Count(id, 0, 1)
				}
			}
		}
	})
}
