package catalogtest

import (
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
)

func testDocuments(f *fixture) {
	const name = "any \x00\xff bytes"
	ctx, counters := f.Context(), catalog.NewCollection[*wrapperspb.Int64Value](f.c, "counter")
	f.check(counters.Put(ctx, "other", name, wrapperspb.Int64(0)))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if _, err := counters.Update(ctx, "t", name, func(m *wrapperspb.Int64Value) error { m.Value++; return nil }); err != nil {
				f.Error(err)
			}
		})
	}
	wg.Wait()
	mine, err := catalog.NewCollection[*wrapperspb.Int64Value](f.open(), "counter").List(ctx, "t")
	if err != nil || len(mine) != 1 || mine[0].Name != name || mine[0].Body.GetValue() != 8 {
		f.Fatalf("after 8 updates: %v, %v", mine, err)
	}

	f.check(counters.Delete(ctx, "t", name))
	if _, err := counters.Get(ctx, "t", name); fault.KindOf(err) != fault.NotFound {
		f.Errorf("Get after Delete: %v", err)
	}
	f.check(counters.Put(ctx, "t", name, wrapperspb.Int64(1)))
	if _, err := counters.Swap(ctx, mine[0]); !errors.Is(err, catalog.ErrConflict) {
		f.Errorf("Swap of a deleted document's revision: %v", err)
	}
	if err := counters.Remove(ctx, mine[0]); !errors.Is(err, catalog.ErrConflict) {
		f.Errorf("Remove of a deleted document's revision: %v", err)
	}
	f.check(counters.Put(ctx, "third", name, wrapperspb.Int64(0)))
	listed, err := counters.Revisions(ctx)
	if err != nil || len(listed) != 3 || listed[2].Tenant != "third" {
		f.Fatalf("Revisions: %v, %v", listed, err)
	}
	f.check(counters.Remove(ctx, listed[2]))
	if all, err := counters.All(ctx); err != nil || len(all) != 2 {
		f.Errorf("All: %v, %v", all, err)
	}
}

func testLeases(f *fixture) {
	ctx := f.Context()
	hold := func(holder string, want bool) {
		f.Helper()
		if got, err := f.c.Hold(ctx, catalog.Lease{Kind: "job", Name: "a", Holder: holder, Body: []byte(holder)}, time.Hour); got != want || err != nil {
			f.Fatalf("Hold by %s gave %t, %v", holder, got, err)
		}
	}
	hold("first", true)
	hold("second", false)
	hold("first", true)
	f.ahead.Add(int64(2 * time.Hour))
	hold("second", true)
	f.check(f.c.Release(ctx, catalog.Lease{Kind: "job", Name: "a", Holder: "first"}))
	if held, err := f.c.Leases(ctx, "job"); err != nil || len(held) != 1 || string(held[0].Body) != "second" {
		f.Fatalf("Leases gave %v, %v", held, err)
	}
	f.check(f.c.Release(ctx, catalog.Lease{Kind: "job", Name: "a", Holder: "second"}))
	hold("first", true)
}
