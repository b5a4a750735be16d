package fair

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestTenantsTakeTurns(t *testing.T) {
	q := NewQueue(1)
	if err := q.acquire(t.Context(), "holder"); err != nil {
		t.Fatal(err)
	}
	var order []string
	var wg sync.WaitGroup
	for i, tenant := range []string{"flood", "flood", "flood", "flood", "small"} {
		wg.Go(func() {
			_ = q.Run(t.Context(), tenant, 1, func(context.Context, int) (bool, error) {
				order = append(order, tenant)
				return false, nil
			})
		})
		for q.Waiting() <= int64(i) {
			runtime.Gosched()
		}
	}
	q.release()
	wg.Wait()
	if want := []string{"flood", "small", "flood", "flood", "flood"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestThreadLimit(t *testing.T) {
	var steps, highest atomic.Int64
	err := NewQueue(8).Run(t.Context(), "a", 2, func(_ context.Context, worker int) (bool, error) {
		if worker >= 2 {
			highest.Store(int64(worker))
		}
		runtime.Gosched()
		return steps.Add(1) < 1000, nil
	})
	if err != nil || highest.Load() != 0 {
		t.Errorf("err = %v, saw worker %d of 2", err, highest.Load())
	}
}

func TestFailuresEndOnlyTheirJob(t *testing.T) {
	q, broken := NewQueue(2), errors.New("broken")
	if err := q.Run(t.Context(), "a", 0, func(context.Context, int) (bool, error) { return true, broken }); !errors.Is(err, broken) {
		t.Errorf("got %v, want the step's error", err)
	}
	if err := q.Run(t.Context(), "a", 0, func(context.Context, int) (bool, error) { panic("bug") }); err == nil || !strings.Contains(err.Error(), "bug") {
		t.Errorf("got %v, want the panic as an error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := q.Run(ctx, "a", 0, func(context.Context, int) (bool, error) { cancel(); return true, nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
	if q.free != 2 || q.Waiting() != 0 {
		t.Errorf("%d slots free and %d waiting, want 2 and 0", q.free, q.Waiting())
	}
}

func TestBlockedStepsOverlap(t *testing.T) {
	const reads = 10
	var started atomic.Int64
	var all sync.WaitGroup
	all.Add(reads)
	q := NewQueue(1)
	err := q.Run(t.Context(), "a", 0, func(ctx context.Context, _ int) (bool, error) {
		if started.Add(1) > reads {
			return false, nil
		}
		Blocking(ctx, func() { all.Done(); all.Wait() })
		return true, nil
	})
	if err != nil || q.free != 1 {
		t.Errorf("err = %v with %d slots free", err, q.free)
	}
}
