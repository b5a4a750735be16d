package rollup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/services/rollup"
	"github.com/kerflog/kerf/services/rollup/care"
)

// noise returns n rows a millisecond apart that compress badly.
func noise(rng *rand.Rand, app string, from time.Time, n int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = line(app, from.Add(time.Duration(i)*time.Millisecond), fmt.Sprintf("id=%016x%016x", rng.Uint64(), rng.Uint64()))
	}
	return rows
}

func TestLateLinesAreSortedIntoDays(t *testing.T) {
	m, rng := newMachine(t).boot(), rand.New(rand.NewPCG(1, 1))
	for i := range 8 {
		at := epoch.Add(time.Duration(i) * time.Hour)
		m.push(slices.Concat(noise(rng, "a", at, 2100), noise(rng, "b", at.Add(-day), 2100), noise(rng, "a", at.Add(-time.Duration(9+i)*day), 1))...)
		m.flush()
	}
	before := m.rows(everything)
	m.catchUp()
	var spans []time.Duration
	for _, s := range must(m.catalog.Snapshot(m.ctx)).Stripes() {
		spans = append(spans, time.Duration(s.Sections[0].GetMaxTime()-s.Sections[0].GetMinTime()).Truncate(day))
	}
	if slices.Sort(spans); !slices.Equal(spans, []time.Duration{0, 0, 6 * day}) || len(m.stripes()) != 3 {
		t.Errorf("the stripes span %v, want two of one day and one of strays", spans)
	}
	if !slices.Equal(m.rows(everything), before) {
		t.Error("the rows have changed")
	}
}

func TestAnEditThatMatchesNothingRewritesNothing(t *testing.T) {
	m := newMachine(t).boot()
	m.push(line("a", epoch, "kept"))
	id := m.submit(deletion(everything + ` |= "absent"`)).GetId()
	before := m.stripes()
	m.wait(time.Hour)
	if m.catchUp(); m.state(id) != editv1.State_STATE_DONE || !slices.Equal(m.stripes(), before) {
		t.Errorf("the edit is %v, and the stripes %v, were %v", m.state(id), m.stripes(), before)
	}
}

func TestAnUntouchedChunkMovesWithItsIDFilter(t *testing.T) {
	m, rows := newMachine(t).boot(), noise(rand.New(rand.NewPCG(6, 6)), "a", epoch, 40_000)
	m.push(append(rows, line("b", epoch, "secret"))...)
	m.submit(deletion(`{service_name="b"}`))
	m.wait(time.Hour)
	m.catchUp()
	for i := 0; i < len(rows); i += 1000 {
		if got := m.rows(everything + ` |= "` + rows[i].Line + `"`); !slices.Equal(got, rows[i:i+1]) {
			t.Fatalf("looking for %s gave %v", rows[i].Line, got)
		}
	}
	summary, err := care.Storage{Catalog: m.catalog, Store: m.store}.Verify(m.ctx, func(d care.Damage) error { return d.Cause })
	if err != nil || summary.Lines != int64(len(rows)) {
		t.Errorf("verify gave %+v, %v", summary, err)
	}
}

func TestAnEditWaitsForTheQueriesThatReadItsStripes(t *testing.T) {
	m := newMachine(t).boot()
	m.push(line("a", epoch, "secret"), line("a", epoch, "kept"))
	m.flush()
	var id string
	must(0, m.scanner.Scan(m.ctx, request(everything), func(r *scanv1.ScanResponse) error {
		if len(r.GetRows()) > 0 {
			id = m.submit(deletion(everything + ` |= "secret"`)).GetId()
			m.wait(2 * time.Minute)
			if m.catchUp(); m.state(id) != editv1.State_STATE_ERASING || len(m.stripes()) != 2 {
				t.Errorf("during the query the edit is %v, with %d stripes", m.state(id), len(m.stripes()))
			}
		}
		return nil
	}))
	if m.catchUp(); m.state(id) != editv1.State_STATE_DONE || len(m.stored()) != 1 {
		t.Errorf("after it the edit is %v, and %v is stored", m.state(id), m.stored())
	}
}

func TestSeveralInstancesShareTheWork(t *testing.T) {
	m, rng := newMachine(t), rand.New(rand.NewPCG(2, 2))
	m.shared = true
	m.boot()
	for i := range 40 {
		m.push(noise(rng, "a", epoch.Add(-time.Duration(1+i%4)*day), 20)...)
		m.flush()
	}
	want := slices.DeleteFunc(m.rows(everything), func(r row) bool { return strings.Contains(r.Line, "id=a") })
	id := m.submit(deletion(everything + ` |= "id=a"`)).GetId()
	// A process that has not emptied its caches holds the edit open.
	idle := catalog.Lease{Kind: "sweeper", Name: "idle", Holder: "idle", Body: []byte("1")}
	must(m.catalog.Hold(m.ctx, idle, day))
	instances := []*rollup.Service{m.rollup, m.newRollup(), m.newRollup()}
	for range 3 {
		m.wait(2 * time.Hour)
		var group sync.WaitGroup
		for _, instance := range instances {
			group.Go(func() { must(0, instance.CatchUp(m.ctx)) })
		}
		group.Wait()
	}
	if got := m.stored(); m.state(id) != editv1.State_STATE_ERASING || !slices.Equal(got, want) || len(m.stripes()) > 3*4 { // how far each of the four days merges depends on the race
		t.Errorf("the edit is %v, with %d rows in %d stripes; want %d in at most 12", m.state(id), len(got), len(m.stripes()), len(want))
	}
	must(0, m.catalog.Release(m.ctx, idle))
	if m.catchUp(); m.state(id) != editv1.State_STATE_DONE {
		t.Errorf("the edit is %v", m.state(id))
	}
}

func TestFieldCaseS2_WithASizeCapTheOldestDataGoesFirst(t *testing.T) {
	m, rng := newMachine(t), rand.New(rand.NewPCG(3, 3))
	m.cfg.MaxStoredMiB = 1
	m.boot()
	all := []row{line("a", epoch.Add(1000*day), "from a wrong clock")}
	m.push(all...)
	for _, hour := range []time.Duration{3, 1, 4, 2} { // the oldest is not the first to arrive
		rows := noise(rng, fmt.Sprint("app", hour%2), epoch.Add(-hour*time.Hour), 20_000)
		m.push(rows...)
		all = append(all, rows...)
	}
	m.flush()
	m.catchUp()
	slices.SortFunc(all, func(a, b row) int { return int(a.Time - b.Time) })
	got, size := m.rows(everything), m.fs.Used("/stripes")
	if size > 1<<20 || size < 800<<10 || !slices.Equal(got, all[len(all)-len(got):]) {
		t.Errorf("%d of %d rows are left in %d bytes; want the newest, in just under 1 MiB", len(got), len(all), size)
	}
}

func TestExpiredStripesFreeAFullDisk(t *testing.T) {
	m := newMachine(t).boot()
	m.push(noise(rand.New(rand.NewPCG(4, 4)), "a", epoch, 1000)...)
	m.flush()
	m.setRetention(&editv1.Retention{MaxAge: "1d"})
	m.fs.SetCapacity(m.fs.Used("/"))
	m.wait(2 * day)
	_ = m.rollup.CatchUp(m.ctx) // it cannot save its manifest until it has made room
	if m.catchUp(); len(m.stripes()) > 0 {
		t.Errorf("%v are left", m.stripes())
	}
}
