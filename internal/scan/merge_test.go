package scan

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
)

func rowsPlan(limit int64, forward bool) *planv1.Plan {
	return &planv1.Plan{Output: &planv1.Plan_Rows{Rows: &planv1.Rows{Limit: limit, Forward: forward}}}
}

// row returns the n-th row of the total order. Neighbours share times.
func row(n int64) *scanv1.Row { return &scanv1.Row{Place: &planv1.Place{Time: n / 4, Offset: n}} }

func sourceOf(numbers []int64, batch int) Source {
	return func(_ context.Context, emit Emit) error {
		for part := range slices.Chunk(numbers, batch) {
			r := &scanv1.ScanResponse{Stats: &scanv1.Stats{Rows: int64(len(part))}}
			for _, n := range part {
				r.Rows = append(r.Rows, row(n))
			}
			if err := emit(r); err != nil {
				return err
			}
		}
		return nil
	}
}

func endless(_ context.Context, emit Emit) (err error) {
	for n := int64(0); err == nil; n++ {
		err = emit(&scanv1.ScanResponse{Rows: []*scanv1.Row{row(n)}})
	}
	return err
}

func TestMergeGivesRowsInOrder(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		want := make([]int64, rng.IntN(3000))
		for i := range want {
			want[i] = int64(i)
		}
		forward, limit := rng.IntN(2) == 0, rng.IntN(2)*rng.IntN(3000)
		if !forward {
			slices.Reverse(want)
		}
		shares := make([][]int64, 2+rng.IntN(4))
		for _, n := range want {
			i := rng.IntN(1 + rng.IntN(len(shares)))
			shares[i] = append(shares[i], n)
		}
		var sources []Source
		for _, share := range shares {
			sources = append(sources, sourceOf(share, 1+rng.IntN(200)))
		}
		var got []int64
		var counted int64
		err := Merge(t.Context(), rowsPlan(int64(limit), forward), sources, func(r *scanv1.ScanResponse) error {
			for _, row := range r.GetRows() {
				got = append(got, row.GetPlace().GetOffset())
			}
			counted += r.GetStats().GetRows()
			return nil
		})
		if limit > 0 {
			want = want[:min(limit, len(want))]
		}
		if err != nil || !slices.Equal(got, want) || counted < int64(len(want)) {
			t.Fatalf("seed %d: got %d rows, statistics of %d and %v, want %d rows", seed, len(got), counted, err, len(want))
		}
	}
}

func TestMergeStopsItsSources(t *testing.T) {
	failure := errors.New("a failure")
	failing := func(context.Context, Emit) error { return failure }
	blocked := func(ctx context.Context, _ Emit) error { <-ctx.Done(); return ctx.Err() }
	accept := func(*scanv1.ScanResponse) error { return nil }
	if err := Merge(t.Context(), rowsPlan(10, true), []Source{endless, endless}, accept); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for _, plan := range []*planv1.Plan{rowsPlan(0, true), {}} {
		if err := Merge(t.Context(), plan, []Source{blocked, failing}, accept); !errors.Is(err, failure) {
			t.Errorf("after a source failed: %v", err)
		}
		if err := Merge(t.Context(), plan, []Source{endless, endless}, func(*scanv1.ScanResponse) error { return failure }); !errors.Is(err, failure) {
			t.Errorf("after the receiver failed: %v", err)
		}
		err := Merge(t.Context(), plan, []Source{blocked, func(context.Context, Emit) error { panic("a bug") }}, accept)
		if err == nil || !strings.Contains(err.Error(), "a bug") {
			t.Errorf("after a panic: %v", err)
		}
	}
}
