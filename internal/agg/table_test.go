package agg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

type sample struct {
	series labels.Set
	value  float64
	at     entry.Place
}

func newTable(f Function, grid *planv1.Grid) *Table {
	return NewTable(context.Background(), &planv1.Aggregate{Grid: grid, Reduction: f.Reduction()})
}

func (t *Table) addSamples(samples []sample) *Table {
	for _, s := range samples {
		switch bucket, covered := t.grid.Bucket(s.at.Time); {
		case !covered:
		case t.has.places:
			t.AddAt(t.Series(s.series), bucket, s.value, s.at)
		default:
			t.Add(t.Series(s.series), bucket, s.value)
		}
	}
	return t
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read returns each point by series and step.
func read(t *testing.T, table *Table, r Readout) map[string]float64 {
	t.Helper()
	all := map[string]float64{}
	must(t, table.Windows(t.Context(), r, func(set labels.Set, points []Point) error {
		for _, p := range points {
			all[fmt.Sprintf("%s %d", set, p.Step)] = p.Value
		}
		return nil
	}))
	return all
}

func identical(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// overWire merges from into to through encoded messages.
func overWire(t *testing.T, from, to *Table) {
	t.Helper()
	must(t, from.Partials(func(p *scanv1.Partial) error {
		encoded, err := proto.Marshal(p)
		if must(t, err); len(encoded) >= 4<<20 {
			t.Fatalf("a Partial has %d bytes", len(encoded))
		}
		decoded := new(scanv1.Partial)
		must(t, proto.Unmarshal(encoded, decoded))
		return to.Merge(decoded)
	}))
}

func randomSamples(rng *rand.Rand, n int) []sample {
	odd := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64, 1e300, 1e-100}
	kind, samples := rng.IntN(4), make([]sample, n)
	for i := range samples {
		value := float64(rng.IntN(5000)) / 10
		switch {
		case kind == 1:
			value += 1e12
		case kind == 2:
			value = math.Ldexp(rng.NormFloat64(), rng.IntN(1300)-400)
		case kind == 3 && rng.IntN(10) == 0:
			value = odd[rng.IntN(len(odd))]
		}
		samples[i] = sample{
			series: labels.FromStrings("s", strconv.Itoa(rng.IntN(3))), value: value,
			at: entry.Place{Time: rng.Int64N(200) - 100, Stream: labels.FromStrings("pod", strconv.Itoa(rng.IntN(2))), Arrival: entry.Arrival{Offset: int64(i)}},
		}
	}
	return samples
}

// naive computes a window from its values, which are in the total order.
func naive(f Function, q float64, values []float64) float64 {
	numbers := slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	switch f {
	case Count:
		return float64(len(values))
	case First:
		return values[0]
	case Last:
		return values[len(values)-1]
	case Min, Max:
		if len(numbers) == 0 {
			return math.NaN()
		} else if f == Min {
			return slices.Min(numbers)
		}
		return slices.Max(numbers)
	case Quantile:
		keys := make([]key, len(values))
		for i, x := range values {
			keys[i] = keyOf(x)
		}
		slices.Sort(keys)
		return quantile(q, len(keys), func(low, high int) (key, key) { return keys[low], keys[high] })
	}
	return naiveMoment(f, values)
}

// naiveMoment works from the definitions, in rational numbers.
func naiveMoment(f Function, values []float64) float64 {
	sum, special, n := new(big.Rat), 0.0, big.NewRat(int64(len(values)), 1)
	for _, x := range values {
		if isNotFinite(x) {
			special += x
		} else {
			sum.Add(sum, new(big.Rat).SetFloat64(x))
		}
	}
	total, _ := sum.Float64()
	mean := new(big.Rat).Quo(sum, n)
	switch {
	case special != 0 && f == Variance:
		return math.NaN()
	case special != 0:
		return special
	case f == Sum:
		return total
	case f == Mean && !math.IsInf(total, 0):
		return total / float64(len(values))
	case f == Mean:
		x, _ := mean.Float64()
		return x
	}
	spread := new(big.Rat)
	for _, x := range values {
		d := new(big.Rat).SetFloat64(x)
		spread.Add(spread, d.Mul(d.Sub(d, mean), d))
	}
	x, _ := spread.Quo(spread, n).Float64()
	return x
}

func naiveWindows(samples []sample, grid *planv1.Grid, r Readout) map[string]float64 {
	samples = slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return a.at.Compare(b.at) })
	all := map[string]float64{}
	for k := range r.Steps {
		end, values := r.FirstEnd+int64(k)*grid.GetStep(), map[labels.Set][]float64{}
		for _, s := range samples {
			if end-grid.GetRange() < s.at.Time && s.at.Time <= end {
				values[s.series] = append(values[s.series], s.value)
			}
		}
		for set, list := range values {
			all[fmt.Sprintf("%s %d", set, k)] = naive(r.Function, r.Quantile, list)
		}
	}
	return all
}

func TestAnySplitGivesTheExactAnswer(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 40 {
		grid := &planv1.Grid{Origin: rng.Int64N(100) - 130, Step: 1 + rng.Int64N(40), Range: 1 + rng.Int64N(50)}
		samples := randomSamples(rng, rng.IntN(120))
		for _, f := range []Function{Count, Sum, Mean, Variance, Min, Max, First, Last, Quantile, CounterRate} {
			r := Readout{FirstEnd: grid.GetOrigin(), Steps: 1 + rng.IntN(20), Function: f, Quantile: rng.Float64()}
			want := read(t, newTable(f, grid).addSamples(samples), r)
			if f != CounterRate {
				if exact := naiveWindows(samples, grid, r); !maps.EqualFunc(want, exact, identical) {
					t.Fatalf("round %d, function %d:\n got %v\nwant %v", round, f, want, exact)
				}
			}
			rng.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
			merged := newTable(f, grid)
			for part := range slices.Chunk(samples, 1+rng.IntN(40)) {
				if shard := newTable(f, grid).addSamples(part); rng.IntN(2) == 0 {
					overWire(t, shard, merged)
				} else {
					must(t, merged.Absorb(shard))
				}
			}
			if got := read(t, merged, r); !maps.EqualFunc(got, want, identical) {
				t.Fatalf("round %d, function %d, split:\n got %v\nwant %v", round, f, got, want)
			}
		}
	}
}

// The sizes reach each way of finding a quantile: plain selection, sampled
// selection on several cores, and one sort for windows that overlap much.
func TestQuantilesOfManySamples(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, c := range []struct{ samples, step, width int64 }{{3000, 50, 50}, {100_000, 60, 200}, {3000, 1, 150}} {
		grid := &planv1.Grid{Origin: -100, Step: c.step, Range: c.width}
		samples := randomSamples(rng, int(c.samples))
		table := newTable(Quantile, grid).addSamples(samples)
		for _, q := range []float64{0, 0.5, 0.99} {
			r := Readout{FirstEnd: -100, Steps: int(250 / c.step), Function: Quantile, Quantile: q}
			if got, want := read(t, table, r), naiveWindows(samples, grid, r); !maps.EqualFunc(got, want, identical) {
				t.Errorf("%+v, quantile %v:\n got %v\nwant %v", c, q, got, want)
			}
		}
	}
}

func TestQuantileSurvivesAMisleadingSample(t *testing.T) {
	values := make([]float64, 8000)
	for i := range values {
		values[i] = float64(i % 2) // any even stride sees only zeros
	}
	table := newTable(Quantile, nil)
	table.Add(table.Series(""), 0, values...)
	for q, want := range map[float64]float64{0.25: 0, 0.5: 0.5, 0.75: 1, 1.5: math.Inf(1)} {
		if got := read(t, table, Readout{Steps: 1, Function: Quantile, Quantile: q})["{} 0"]; got != want {
			t.Errorf("quantile %v: got %v, want %v", q, got, want)
		}
	}
}

func TestLargeTablesSplitIntoPartials(t *testing.T) {
	long := strings.Repeat("x", 200)
	for _, f := range []Function{Count, Variance, Last, Quantile} {
		from, to := newTable(f, nil), newTable(f, nil)
		samples := make([]sample, 25_000)
		for i := range samples {
			samples[i] = sample{labels.FromStrings(long, strconv.Itoa(i)), float64(i), entry.Place{Stream: labels.FromStrings("a", long)}}
		}
		if from.addSamples(samples); f == Quantile {
			from.Add(0, 0, make([]float64, 600_000)...)
		}
		overWire(t, from, to)
		r := Readout{Steps: 1, Function: f}
		if got, want := read(t, to, r), read(t, from, r); len(got) != len(samples) || !maps.Equal(got, want) {
			t.Errorf("function %d: %d series came through, and differ from the %d sent", f, len(got), len(want))
		}
	}
}

func TestMergeLeavesPartialsAsTheyAre(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	grid := &planv1.Grid{Step: 100, Range: 100}
	for _, f := range []Function{Variance, Quantile, CounterRate} {
		from, to := newTable(f, grid).addSamples(randomSamples(rng, 2000)), newTable(f, grid)
		must(t, from.Partials(func(p *scanv1.Partial) error {
			before := proto.Clone(p)
			must(t, errors.Join(to.Merge(p), to.Merge(p)))
			for _, table := range []*Table{from, to} {
				read(t, table.addSamples(randomSamples(rng, 2000)), Readout{Steps: 2, Function: f, Quantile: 0.5})
			}
			if !proto.Equal(p, before) {
				t.Errorf("function %d: the Partial changed", f)
			}
			return nil
		}))
	}
}

func TestMergeSinceSkipsEarlierBuckets(t *testing.T) {
	from, to := newTable(Sum, nil), newTable(Sum, nil)
	from.Add(from.Series(""), 1, math.NaN())
	from.AddTotal(0, 2, 3, math.MaxInt64)
	from.AddTotal(0, 2, 1, 5-math.MaxInt64)
	must(t, from.Partials(func(p *scanv1.Partial) error { return to.MergeSince(p, 2) }))
	if got, want := slices.Collect(to.Cells()), []Cell{{Bucket: 2, Count: 4, Sum: 5}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTimesAtTheExtremes(t *testing.T) {
	extremes := []int64{math.MinInt64, math.MinInt64 + 1, -1, 0, 1, math.MaxInt64 - 1, math.MaxInt64}
	for _, at := range extremes {
		for _, end := range extremes {
			for _, step := range []int64{1, 7, math.MaxInt64} {
				for _, width := range []int64{1, 2, math.MaxInt64} {
					if end == math.MaxInt64 && at != end {
						continue
					}
					table := newTable(Count, &planv1.Grid{Origin: end, Step: step, Range: width}).addSamples([]sample{{at: entry.Place{Time: at}}})
					age := new(big.Int).Sub(big.NewInt(end), big.NewInt(at))
					want := age.Sign() >= 0 && age.Cmp(big.NewInt(width)) < 0
					if got := len(read(t, table, Readout{FirstEnd: end, Steps: 1})) == 1; got != want {
						t.Errorf("time %d in the window of %d that ends at %d, step %d: got %v", at, width, end, step, got)
					}
				}
			}
		}
	}
}

func TestTableChargesItsBudget(t *testing.T) {
	ctx, done := budget.NewPool(1<<20, 1<<20).Open(t.Context())
	defer done()
	table := NewTable(ctx, &planv1.Aggregate{Reduction: Count.Reduction()})
	for i := 0; i < 100_000 && table.Err() == nil; i++ {
		table.Count(table.Series(labels.FromStrings("id", strconv.Itoa(i))), 0, 1)
	}
	if fault.KindOf(table.Err()) != fault.TooLarge {
		t.Fatalf("got %v, want the memory limit", table.Err())
	}
	table.Release()
	must(t, budget.From(ctx).Grow(1<<20))
}

func FuzzMerge(f *testing.F) {
	grid := &planv1.Grid{Step: 30, Range: 70}
	for function := range CounterRate + 1 {
		table := newTable(function, grid).addSamples(randomSamples(rand.New(rand.NewPCG(uint64(function), 0)), 8))
		must(f, table.Partials(func(p *scanv1.Partial) error {
			encoded, err := proto.Marshal(p)
			f.Add(uint8(function), encoded)
			return err
		}))
	}
	f.Fuzz(func(t *testing.T, n uint8, encoded []byte) {
		function, p := Function(n)%(CounterRate+1), new(scanv1.Partial)
		if proto.Unmarshal(encoded, p) != nil {
			return
		}
		table := newTable(function, grid)
		if err := table.Merge(p); err != nil && !errors.Is(err, ErrMalformed) {
			t.Fatal(err)
		}
		read(t, table, Readout{FirstEnd: -90, Steps: 8, Function: function, Quantile: 0.5})
	})
}
