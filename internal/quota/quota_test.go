package quota

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
)

// A fixture is keepers that share a catalog and a clock, and act for the tenant acme.
type fixture struct {
	testing.TB
	deps Deps
	now  time.Time
}

func newFixture(t testing.TB) (*fixture, *Keeper) {
	f := &fixture{TB: t, now: time.Date(2030, 1, 1, 23, 59, 30, 0, time.UTC)}
	c, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), catalog.Options{})
	f.must(err)
	t.Cleanup(func() { _ = c.Close() })
	f.deps = Deps{Logger: slog.New(slog.DiscardHandler), Catalog: c, Now: func() time.Time { return f.now }}
	return f, f.keeper()
}

func (f *fixture) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) keeper() *Keeper {
	k, err := Open(f.Context(), f.deps)
	f.must(err)
	return k
}

func (f *fixture) acme() context.Context { return tenant.With(f.Context(), "acme") }

func (f *fixture) setLimits(k *Keeper, l *adminv1.Limits) {
	_, err := service{k}.UpdateLimits(f.acme(), &adminv1.UpdateLimitsRequest{Limits: l})
	f.must(err)
}

func (f *fixture) setApp(k *Keeper, app *adminv1.AppSettings) *adminv1.Settings {
	res, err := service{k}.UpdateApp(f.acme(), &adminv1.UpdateAppRequest{App: app})
	f.must(err)
	return res.GetSettings()
}

// tally returns a push of one line of that size for each app.
func tally(bytes int, apps ...string) *Tally {
	t := new(Tally)
	t.Reset()
	for _, app := range apps {
		t.App(app)
		t.Add(bytes)
	}
	return t
}

// wantPush pushes, and expects success or, for a wait above zero, that hint.
func (f *fixture) wantPush(k *Keeper, t *Tally, wait time.Duration) {
	f.Helper()
	stored := false
	err := k.Push("acme", t, func() error { stored = true; return nil })
	if stored != (wait == 0) || fault.WaitOf(err).Round(time.Millisecond) != wait || wait > 0 && fault.KindOf(err) != fault.Throttled {
		f.Errorf("stored: %v, with %v and a wait of %v, want a wait of %v", stored, err, fault.WaitOf(err), wait)
	}
}

func TestARateLetsAnyPushThroughAndThenWaitsItOff(t *testing.T) {
	f, k := newFixture(t)
	f.setApp(k, &adminv1.AppSettings{App: "web", BytesPerSecond: new(int64(100))})
	f.wantPush(k, tally(1000, "web"), 0)
	f.wantPush(k, tally(1, "web"), 9*time.Second)
	f.wantPush(k, tally(1000, "db"), 0)
	f.setApp(k, &adminv1.AppSettings{App: "web", BytesPerDay: new(int64(1 << 30))})
	f.wantPush(k, tally(1, "web"), 9*time.Second) // another change refills nothing
	f.now = f.now.Add(9*time.Second + time.Millisecond)
	f.wantPush(k, tally(1, "web"), 0)
}

func TestAPushThatFailsUsesNoQuota(t *testing.T) {
	f, k := newFixture(t)
	f.setApp(k, &adminv1.AppSettings{App: "web", BytesPerSecond: new(int64(100)), BytesPerDay: new(int64(100))})
	f.setApp(k, &adminv1.AppSettings{App: "db", BytesPerSecond: new(int64(100))})
	f.wantPush(k, tally(300, "db"), 0)
	f.wantPush(k, tally(1000, "web", "db"), 2*time.Second)
	full := errors.New("the disk is full")
	if err := k.Push("acme", tally(1000, "web"), func() error { return full }); !errors.Is(err, full) {
		t.Fatal(err)
	}
	f.wantPush(k, tally(1000, "web"), 0)
}

func TestADailyQuotaSpansProcessesAndRestartsUntilMidnight(t *testing.T) {
	f, a := newFixture(t)
	f.setLimits(a, &adminv1.Limits{BytesPerDay: new(int64(100))})
	b := f.keeper()
	f.wantPush(a, tally(60, "web"), 0)
	f.wantPush(b, tally(30, "web", "db"), 0)
	for _, k := range []*Keeper{a, b} {
		f.must(k.ledger.save(t.Context(), dayOf(f.now)))
	}
	f.wantPush(b, tally(1, "other"), 30*time.Second)
	f.wantPush(f.keeper(), tally(1, "other"), 30*time.Second)
	f.now = f.now.Add(30 * time.Second)
	f.wantPush(b, tally(5, "web"), 0)

	for days, want := range map[int32]string{1: "[web:1/5/0]", 2: "[db:1/30/0 other:0/0/1 web:3/95/0]"} {
		res, err := service{b}.GetUsage(f.acme(), &adminv1.GetUsageRequest{Days: days})
		f.must(err)
		var got []string
		for _, u := range res.GetUsage() {
			a := u.GetActivity()
			got = append(got, fmt.Sprintf("%s:%d/%d/%d", u.GetApp(), a.GetLines(), a.GetBytes(), a.GetThrottledLines()))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%d days: %v, want %s", days, got, want)
		}
	}
}

func TestManyAppsNeitherGrowTheLedgerNorEscapeAQuota(t *testing.T) {
	f, k := newFixture(t)
	f.setApp(k, &adminv1.AppSettings{App: "web", BytesPerDay: new(int64(10))})
	apps := []string{"\xff"}
	for i := range 2 * maxAppsPerDay {
		apps = append(apps, fmt.Sprint(i))
	}
	f.wantPush(k, tally(1, apps...), 0)
	f.wantPush(k, tally(10, "web"), 0)
	f.wantPush(k, tally(10, "web"), 30*time.Second)
	res, err := service{k}.GetUsage(f.acme(), &adminv1.GetUsageRequest{})
	f.must(err)
	var lines int64
	for _, u := range res.GetUsage() {
		lines += u.GetActivity().GetLines()
	}
	if rows := len(res.GetUsage()); rows != maxAppsPerDay+1 || lines != int64(len(apps))+1 {
		t.Errorf("%d lines in %d rows", lines, rows)
	}
}

func TestASpreadStartsInTheFuture(t *testing.T) {
	f, k := newFixture(t)
	for _, n := range []int32{8, 8, 0} {
		f.setApp(k, &adminv1.AppSettings{App: "web", Partitions: &n})
	}
	start := f.now.Add(spreadLead)
	if got, want := fmt.Sprint(k.Spreads("acme")), fmt.Sprintf("map[web:[{%d 8} {%d 0}]]", start.UnixNano(), start.Add(time.Second).UnixNano()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	before := f.setApp(k, &adminv1.AppSettings{App: "web"})
	f.setApp(k, &adminv1.AppSettings{App: "db", BytesPerDay: new(int64(1))})
	if after := f.setApp(k, &adminv1.AppSettings{App: "db", BytesPerDay: new(int64(0))}); !proto.Equal(before, after) {
		t.Errorf("an app without settings is still listed: %v", after)
	}
}

func TestLimitsCountCallsAndNotTheirScans(t *testing.T) {
	f, k := newFixture(t)
	f.setLimits(k, &adminv1.Limits{QueriesPerSecond: new(int32(2)), ConcurrentQueries: new(int32(1))})
	guard, err := access.Open(t.Context(), access.Config{}, access.Deps{Logger: f.deps.Logger, Catalog: f.deps.Catalog})
	f.must(err)
	call := func() context.Context {
		ctx, done, err := guard.Admit(t.Context(), "", route.Read, nil)
		f.must(err)
		t.Cleanup(done)
		return ctx
	}
	scanner := k.Limit(scan.Func(func(_ context.Context, _ *scanv1.ScanRequest, emit scan.Emit) error { return emit(nil) }))
	web := &planv1.Plan{Selector: []*planv1.Matcher{{Name: labels.App, Op: planv1.Op_OP_EQUAL, Value: []byte("web")}}}
	run := func(ctx context.Context, tenant string, during func()) error {
		return scanner.Scan(ctx, &scanv1.ScanRequest{Tenant: tenant, Plan: web}, func(*scanv1.ScanResponse) error { during(); return nil })
	}
	idle := func() {}

	first, second := call(), call()
	f.must(run(first, "acme", func() {
		f.must(run(first, "acme", idle))
		f.must(run(second, "globex", idle))
		f.must(run(t.Context(), "acme", idle)) // the server's own
		impatient, cancel := context.WithCancel(second)
		cancel()
		if err := run(impatient, "acme", idle); !errors.Is(err, context.Canceled) {
			t.Errorf("a second query did not wait: %v", err)
		}
	}))
	f.must(run(second, "acme", idle))
	if err := run(call(), "acme", idle); fault.KindOf(err) != fault.Throttled {
		t.Errorf("a third query in one second gave %v", err)
	}
	f.must(run(first, "acme", func() { f.now = f.now.Add(time.Second) }))
	f.must(run(call(), "acme", idle))

	res, err := service{k}.GetUsage(f.acme(), &adminv1.GetUsageRequest{})
	f.must(err)
	if u := res.GetUsage()[0]; u.GetApp() != "web" || u.GetActivity().GetScans() != 6 || u.GetActivity().GetQueryTime().AsDuration() != time.Second {
		t.Errorf("usage is %v", u)
	}
}

func BenchmarkPush(b *testing.B) {
	_, k := newFixture(b)
	var t Tally
	b.ReportAllocs()
	for b.Loop() {
		t.Reset()
		t.App("web")
		t.Add(100)
		if err := k.Push("acme", &t, func() error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
