package group

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kerflog/kerf/internal/tenant"
)

const panics = `{name: g, rules: [{alert: Panic, expr: '{service_name="web"} |= "panic"'}]}`

func (w *world) want(name, status string, count int) {
	w.t.Helper()
	if got := w.told(name, status); len(got) != count {
		w.t.Fatalf("%s was %s %d times, want %d: %+v", name, status, len(got), count, got)
	}
}

func TestFieldCaseR1_LagAndRestartsDoNotMisleadRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		beat := func(d time.Duration) {
			for range d / (10 * time.Second) {
				w.logs.Push("web", time.Now(), "heartbeat")
				time.Sleep(10 * time.Second)
			}
		}
		beat(time.Minute)
		w.put(`
name: g
rules:
  - {alert: Silent, expr: 'absent_over_time({service_name="web"} |= "heartbeat" [2m])'}
  - {alert: Panic, expr: '{service_name="web"} |= "panic"'}`)
		ruler := w.start()
		beat(2 * time.Minute)
		w.logs.Pause(true)
		beat(time.Minute)
		w.logs.Push("web", time.Now(), "panic: oh")
		beat(2 * time.Minute)
		ruler.kill()
		w.start()
		beat(2 * time.Minute)
		w.want(DelayedAlert, "firing", 1)
		w.want("Panic", "firing", 0)

		w.logs.Pause(false)
		beat(10 * time.Minute)
		w.want("Silent", "firing", 0)
		w.want("Panic", "firing", 1)
		w.want("Panic", "resolved", 1)
		w.want(DelayedAlert, "resolved", 1)
		time.Sleep(4 * time.Minute)
		w.want("Silent", "firing", 1)
	})
}

func TestSendersGetTimeToCatchUpAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := newWorld(t), time.Now()
		time.Sleep(70 * time.Second)
		w.put(`{name: g, rules: [{alert: Silent, expr: 'absent_over_time({service_name="web"} [2m])'}]}`)
		time.Sleep(10 * time.Minute)
		w.start()
		time.Sleep(20 * time.Second)
		for at := began; at.Before(time.Now()); at = at.Add(time.Minute) {
			w.logs.Push("web", at, "heartbeat")
		}
		time.Sleep(time.Minute)
		w.want(DelayedAlert, "resolved", 1)
		w.want("Silent", "firing", 0)
	})
}

func TestAShortOutageInventsNoAbsence(t *testing.T) {
	for _, expr := range []string{
		`absent_over_time({service_name="web"} [1m])`,
		`sum(count_over_time({service_name="web"} [1m])) < 5`,
		`5 >= sum(count_over_time({service_name="web"} [1m]))`,
		`vector(1) unless sum(count_over_time({service_name="web"} [1m])) > 4`,
	} {
		synctest.Test(t, func(t *testing.T) {
			w, at := newWorld(t), time.Now()
			deliver := func() { // the heartbeats that a sender holds
				for ; !at.After(time.Now()); at = at.Add(5 * time.Second) {
					w.logs.Push("web", at, "heartbeat")
				}
			}
			time.Sleep(70 * time.Second)
			deliver()
			w.put(`{name: g, rules: [{alert: Silent, expr: '` + expr + `'}]}`)
			ruler := w.start()
			time.Sleep(50 * time.Second)
			deliver()
			time.Sleep(10 * time.Second)
			ruler.kill()
			time.Sleep(time.Minute)
			w.start()
			time.Sleep(3 * time.Second)
			deliver()
			time.Sleep(40 * time.Second)
			w.want("Silent", "firing", 0)
			time.Sleep(2 * time.Minute)
			if got := w.told("Silent", "firing"); len(got) != 1 {
				t.Errorf("%s: a real silence gave %+v", expr, got)
			}
		})
	}
}

func TestARuleThatFailsIsAnAlertAndStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.put(`
name: g
rules:
  - {alert: Broken, expr: 'count_over_time({service_name="web"} | json [1m])'}
  - {alert: Panic, expr: '{service_name="web"} | json |= "panic"'}`)
		w.start()
		w.logs.Push("web", time.Now(), "panic, and no JSON")
		time.Sleep(90 * time.Second)
		w.want("Panic", "firing", 1)
		w.want(FailedAlert, "firing", 1)
		w.want(FailedAlert, "resolved", 1) // the line is out of the window, though still within reach
	})
}

func TestAnEditKeepsStateAndADeletionResolves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.put(`{name: g, rules: [{alert: Kept, expr: vector(1)}, {alert: Gone, expr: vector(1)}]}`)
		p := w.start()
		time.Sleep(2 * time.Minute)
		w.put(`{name: g, interval: 10s, rules: [{alert: Kept, expr: vector(1), annotations: {a: b}}]}`)
		time.Sleep(2 * time.Minute)
		w.want("Kept", "firing", 1)
		w.want("Kept", "resolved", 0)
		w.want("Gone", "resolved", 1)

		if err := NewStore(p).Delete(t.Context(), tenant.Default, "n", "g"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		w.want("Kept", "resolved", 1)
		if left, _ := p.Revisions(t.Context()); len(left) > 0 {
			t.Errorf("the catalog still has %v", left)
		}
	})
}

func TestALateLineFiresOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.put(panics)
		w.start()
		time.Sleep(time.Hour)
		w.logs.Push("web", time.Now().Add(-30*time.Minute), "panic: old news")
		w.logs.Push("web", time.Now().Add(-4*time.Minute), "panic: late")
		time.Sleep(time.Hour)
		w.want("Panic", "firing", 1)
		if got := w.told("Panic", "firing")[0].Lines; !slices.Equal(got, []string{"panic: late"}) {
			t.Errorf("the evidence is %q", got)
		}
	})
}

func TestNoRulesTakeNoLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start()
		time.Sleep(time.Minute)
		if held, _ := p.Leases(t.Context(), leaseKind); len(held) > 0 {
			t.Errorf("it holds %v", held)
		}
	})
}
