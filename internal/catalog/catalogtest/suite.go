// Package catalogtest checks the catalog on a database.
package catalogtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

// An Opener opens one database, as another process each time.
type Opener func(catalog.Options) (*catalog.Catalog, error)

// Run runs the suite. Each call of create must return the opener of a new, empty database.
func Run(t *testing.T, create func(t *testing.T) Opener) {
	newFixture := func(t *testing.T) *fixture {
		f := &fixture{T: t, opener: create(t)}
		f.c = f.open()
		return f
	}
	for name, test := range map[string]func(*fixture){
		"a commit shows whole":              testCommit,
		"one of many owners wins":           testOneWinner,
		"a commit may be repeated":          testRepeat,
		"batch ids are kept for a while":    testBatchIDs,
		"sections are pruned by scope":      testScope,
		"a replacement needs live inputs":   testReplace,
		"the collector fences slow commits": testCollect,
		"updated snapshots equal new ones":  testIncremental,
		"documents change one at a time":    testDocuments,
		"a lease has one holder":            testLeases,
		"edits belong to snapshots":         testEdits,
		"a manifest fills an empty catalog": func(f *fixture) { testManifest(f, newFixture(f.T)) },
	} {
		t.Run(name, func(t *testing.T) { test(newFixture(t)) })
	}
}

type fixture struct {
	*testing.T
	opener Opener
	c      *catalog.Catalog
	ahead  atomic.Int64 // how far the catalogs' clock is from the real one
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantConflict(err error) {
	f.Helper()
	if !errors.Is(err, catalog.ErrConflict) {
		f.Fatalf("got %v, want a conflict", err)
	}
}

func (f *fixture) open() *catalog.Catalog {
	c, err := f.opener(catalog.Options{Now: func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }})
	f.check(err)
	f.Cleanup(func() { f.check(c.Close()) })
	return c
}

func at(offset int64) journal.Position {
	if offset == 0 {
		return journal.Position{}
	}
	return journal.Position{Topic: "topic", Offset: offset, Epoch: 3}
}

func section(app string, minTime, maxTime int64) *catalog.Section {
	return &catalog.Section{Tenant: "t", App: []byte(app), MinTime: minTime, MaxTime: maxTime, MinOffset: minTime, MaxOffset: maxTime}
}

// stripe registers an object.
func (f *fixture) stripe(sections ...*catalog.Section) []catalog.Stripe {
	s := catalog.Stripe{Key: catalog.NewKey(), Size: 100, Sections: sections}
	f.check(f.c.Register(f.Context(), s.Key))
	return []catalog.Stripe{s}
}

func (f *fixture) commit(from, to int64, stripes []catalog.Stripe) error {
	return f.c.Commit(f.Context(), catalog.Commit{From: at(from), To: at(to), Stripes: stripes})
}

func (f *fixture) snapshot() *catalog.Snapshot {
	s, err := f.c.Snapshot(f.Context())
	f.check(err)
	return s
}

func (f *fixture) sections() []*catalog.Section { return f.snapshot().Sections("t", scan.Everything()) }

func (f *fixture) want(sections []*catalog.Section, want ...string) {
	f.Helper()
	var got []string
	for _, s := range sections {
		got = append(got, fmt.Sprintf("%s%d", s.GetApp(), s.GetMinTime()))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("got sections %q, want %q", got, want)
	}
}

// collect lets time pass, and returns the keys that the collector then deletes.
func (f *fixture) collect(pass time.Duration) (deleted []string) {
	f.ahead.Add(int64(pass))
	_, err := f.c.Collect(f.Context(), time.Hour, func(_ context.Context, key string) error {
		deleted = append(deleted, key)
		return nil
	})
	f.check(err)
	return deleted
}

func testCommit(f *fixture) {
	before := f.snapshot()
	want := &catalog.Section{
		Tenant: "t", App: []byte("any\x00\xffbytes"), IndexOffset: 1, IndexLength: 2, MinTime: -3, MaxTime: 1 << 62,
		Rows: 5, LineBytes: 6, StoredBytes: 7, MinOffset: 8, MaxOffset: 9,
	}
	stripes := f.stripe(want, &catalog.Section{Tenant: "other"})
	f.check(f.commit(0, 10, stripes))
	after, got := f.snapshot(), f.sections()
	want.Id, want.Key, want.Version = got[0].GetId(), stripes[0].Key, after.Version
	if len(got) != 1 || !proto.Equal(got[0], want) || after.Position(0) != at(10) || after.Version <= before.Version {
		f.Errorf("version %d at %v holds %v, want %v", after.Version, after.Position(0), got, want)
	}
	if !slices.Equal(after.Tenants(), []string{"other", "t"}) || len(before.Tenants()) > 0 || before.Position(0) != at(0) {
		f.Errorf("tenants are %q before and %q after", before.Tenants(), after.Tenants())
	}
	f.wantConflict(f.c.Commit(f.Context(), catalog.Commit{From: journal.Position{Topic: "another", Offset: 10}, To: at(20)}))
	f.wantConflict(f.commit(10, 20, []catalog.Stripe{{Key: "never-registered", Sections: got}}))
	if p := f.snapshot().Position(0); p != at(10) {
		f.Errorf("failed commits moved the partition to %v", p)
	}
}

func testOneWinner(f *fixture) {
	var owners sync.WaitGroup
	var winners atomic.Int64
	for range 4 {
		c, stripes := f.open(), f.stripe(section("a", 1, 2))
		owners.Go(func() {
			if err := c.Commit(f.Context(), catalog.Commit{To: at(10), Stripes: stripes}); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, catalog.ErrConflict) {
				f.Error(err)
			}
		})
	}
	owners.Wait()
	if f.want(f.sections(), "a1"); winners.Load() != 1 {
		f.Errorf("%d owners won", winners.Load())
	}
}

func testRepeat(f *fixture) {
	stripes := f.stripe(section("a", 1, 2))
	for range 2 {
		f.check(f.commit(0, 10, stripes))
		f.check(f.commit(10, 12, nil))
		f.check(f.c.Register(f.Context(), stripes[0].Key))
	}
	if f.want(f.sections(), "a1"); f.snapshot().Position(0) != at(12) {
		f.Errorf("the partition is at %v", f.snapshot().Position(0))
	}
}

func testBatchIDs(f *fixture) {
	var ids []catalog.BatchID
	for i := range int64(3) {
		ids = append(ids, catalog.BatchID{ID: [16]byte{byte(i)}, Time: 10 * i}, catalog.BatchID{ID: [16]byte{15: 1}, Time: 10*i + 5})
		f.check(f.c.Commit(f.Context(), catalog.Commit{Partition: 7, From: at(i), To: at(i + 1), IDs: ids[2*i:], KeepIDsSince: 10*i - 6}))
	}
	got, err := f.open().Checkpoint(f.Context(), 7)
	if f.check(err); got.Position != at(3) || !slices.Equal(got.IDs, ids[2:]) {
		f.Errorf("got %v, want ids %v at offset 3", got, ids[2:])
	}
	if got, err := f.c.Checkpoint(f.Context(), 0); err != nil || len(got.IDs) > 0 || got.Position != at(0) {
		f.Errorf("an unused partition has checkpoint %v, %v", got, err)
	}
}

func testScope(f *fixture) {
	f.check(f.commit(0, 1, f.stripe(section("b", 10, 19), section("a", 20, 29), section("a", 0, 9), section("", 5, 25))))
	find := func(plan *planv1.Plan) []*catalog.Section {
		scope, err := scan.ScopeOf(plan)
		f.check(err)
		return f.snapshot().Sections("t", scope)
	}
	app := func(op planv1.Op, value string) *planv1.Plan {
		return &planv1.Plan{End: 100, Selector: []*planv1.Matcher{{Name: labels.App, Op: op, Value: []byte(value)}}}
	}
	f.want(find(&planv1.Plan{Start: 9, End: 10}), "5", "a0")
	f.want(find(&planv1.Plan{Start: 10, End: 21}), "5", "a20", "b10")
	f.want(find(&planv1.Plan{End: 100, Arrivals: []*planv1.ArrivalRange{{Start: 26, End: 50}}}), "a20")
	f.want(find(app(planv1.Op_OP_EQUAL, "a")), "a0", "a20")
	f.want(find(app(planv1.Op_OP_EQUAL, "")), "5")
	f.want(find(app(planv1.Op_OP_EQUAL, "aa")))
	f.want(find(app(planv1.Op_OP_EQUAL, "z")))
	f.want(find(app(planv1.Op_OP_NOT_MATCH, "a|c")), "5", "b10")
	f.want(f.snapshot().Sections("other", scan.Everything()))
}

func testReplace(f *fixture) {
	first := f.stripe(section("a", 1, 2), section("b", 1, 2))
	f.check(f.commit(0, 1, first))
	old := f.sections()
	merge := catalog.Replacement{Remove: old[:1], Add: f.stripe(section("a", 0, 2)), Reflects: f.snapshot().Version}
	f.check(f.c.Replace(f.Context(), merge))
	f.check(f.c.Replace(f.Context(), merge))
	f.wantConflict(f.c.Replace(f.Context(), catalog.Replacement{Remove: []*catalog.Section{old[1], old[0]}}))
	if f.want(f.sections(), "a0", "b1"); f.sections()[0].GetVersion() != merge.Reflects {
		f.Errorf("the new section reflects version %d, want %d", f.sections()[0].GetVersion(), merge.Reflects)
	}
	if deleted := f.collect(2 * time.Hour); len(deleted) > 0 {
		f.Fatalf("deleted %q, which have live sections", deleted)
	}
	f.check(f.c.Replace(f.Context(), catalog.Replacement{Remove: old[1:]}))
	if early, late := f.collect(time.Minute), f.collect(time.Hour); len(early) > 0 || !slices.Equal(late, []string{first[0].Key}) {
		f.Errorf("deleted %q within the grace period and %q after it", early, late)
	}
}

func testCollect(f *fixture) {
	slow := f.stripe(section("a", 1, 2))
	f.ahead.Add(int64(2 * time.Hour))
	recent, refusal := f.stripe(section("a", 3, 4)), errors.New("the store is down")
	if n, err := f.c.Collect(f.Context(), time.Hour, func(context.Context, string) error { return refusal }); n != 0 || !errors.Is(err, refusal) {
		f.Fatalf("Collect gave %d, %v", n, err)
	}
	f.wantConflict(f.commit(0, 1, slow))
	f.check(f.commit(0, 1, recent))
	if first, second := f.collect(0), f.collect(0); !slices.Equal(first, []string{slow[0].Key}) || len(second) > 0 {
		f.Errorf("deleted %q and then %q", first, second)
	}
}

func testIncremental(f *fixture) {
	rng, follower := rand.New(rand.NewPCG(1, 2)), f.open()
	random := func() *catalog.Section { return section(string(rune('a'+rng.IntN(4))), 0, rng.Int64N(100)) }
	for step := range 80 {
		switch live := f.sections(); {
		case len(live) < 3 || rng.IntN(4) == 0:
			from := f.snapshot().Position(0).Offset
			f.check(f.commit(from, from+1, f.stripe(random(), random())))
		case rng.IntN(3) == 0:
			f.collect(2 * time.Hour)
		default:
			f.check(f.c.Replace(f.Context(), catalog.Replacement{Remove: live[rng.IntN(len(live)-1):][:2], Add: f.stripe(random())}))
		}
		if rng.IntN(5) > 0 {
			continue
		}
		updated, err := follower.Refresh(f.Context())
		f.check(err)
		fresh, err := f.open().Snapshot(f.Context())
		f.check(err)
		equal := func(a, b *catalog.Section) bool { return proto.Equal(a, b) }
		for _, got := range [][]*catalog.Section{updated.Sections("t", scan.Everything()), f.sections()} {
			if want := fresh.Sections("t", scan.Everything()); !slices.EqualFunc(got, want, equal) || updated.Position(0) != fresh.Position(0) {
				f.Fatalf("step %d: an updated snapshot holds %v, and a new one %v", step, got, want)
			}
		}
	}
}
