package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// A modelRule fires when an app has at least so many lines in a window, for so many minutes more.
type modelRule struct {
	name                      string
	least, window, hold, keep int // all but least in minutes
	absent                    bool
}

func (r modelRule) yaml() string {
	expr := fmt.Sprintf(`sum(count_over_time({service_name="%s"} [%dm])) >= %d`, r.name, r.window, r.least)
	if r.absent {
		expr = fmt.Sprintf(`absent_over_time({service_name="%s"} [%dm])`, r.name, r.window)
	}
	return fmt.Sprintf(`{name: %s, rules: [{alert: %[1]s, expr: '%s', for: %dm, keep_firing_for: %dm}]}`, r.name, expr, r.hold, r.keep)
}

// firings returns the minutes at which the alert begins to fire, given the lines in the minute that ends at each.
func (r modelRule) firings(lines []int) (minutes []int) {
	held, unheld, firing := 0, 0, false
	for minute := range lines {
		count := 0
		for _, n := range lines[max(minute-r.window+1, 0) : minute+1] {
			count += n
		}
		if held, unheld = held+1, unheld+1; r.absent && count == 0 || !r.absent && count >= r.least {
			unheld = 0
		} else {
			held = 0
		}
		if !firing && held > r.hold {
			minutes, firing = append(minutes, minute), true
		}
		firing = firing && unheld <= r.keep
	}
	return minutes
}

const (
	busyMinutes = 14 // with lines and faults
	allMinutes  = 24
)

// TestAlertsMatchAModel runs rulers through lag, late lines, a dead webhook and
// deaths at any write or request. The alerts must be those of a model that sees
// every line on time and has none of these.
func TestAlertsMatchAModel(t *testing.T) {
	runs := uint64(1000)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		runs = 50
	}
	for seed := range runs {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { simulate(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func simulate(t *testing.T, rng *rand.Rand) {
	w, zero := newWorld(t), time.Now()
	time.Sleep(7 * time.Second) // minute 0 is just due
	list := []modelRule{
		{name: "busy", least: 1 + rng.IntN(3), window: 1 + rng.IntN(3), hold: rng.IntN(3), keep: rng.IntN(3)},
		{name: "quiet", absent: true, window: 1 + rng.IntN(2), hold: rng.IntN(2)},
		{name: "late", least: 1 + rng.IntN(2), window: 1 + rng.IntN(2), hold: rng.IntN(2)},
	}
	lines := map[string][]int{}
	for _, r := range list {
		w.put(r.yaml())
		lines[r.name] = make([]int, allMinutes)
	}
	push := func(app string, at time.Time) {
		w.logs.Push(app, at, "line")
		lines[app][(at.Sub(zero)+time.Minute-1)/time.Minute]++
	}
	// The late app has one burst, in two neighbouring minutes, whose lines arrive up to three minutes late.
	burst, arrivals := zero.Add(time.Duration(1+rng.IntN(7))*time.Minute), map[int][]time.Time{}
	const tick = 10 * time.Second
	for range rng.IntN(5) {
		at := burst.Add(time.Duration(1+rng.IntN(120)) * time.Second)
		arrival := int(at.Sub(zero)/tick) + 1 + rng.IntN(18)
		arrivals[arrival] = append(arrivals[arrival], at)
	}
	rulers := []*process{w.start(), w.start()}
	for i := range int(busyMinutes * time.Minute / tick) {
		for _, app := range []string{"busy", "quiet"} {
			if rng.IntN(7) == 0 {
				push(app, time.Now())
			}
		}
		for _, at := range arrivals[i] {
			push("late", at)
		}
		w.disturb(rng, rulers)
		time.Sleep(tick)
	}
	w.logs.Pause(false)
	w.setHookDown(false)
	for _, p := range rulers {
		p.kill()
	}
	w.start()
	time.Sleep(time.Until(zero.Add(allMinutes * time.Minute)))
	for _, r := range list {
		w.compare(r, zero, lines[r.name])
	}
}

func (w *world) disturb(rng *rand.Rand, rulers []*process) {
	i := rng.IntN(len(rulers))
	switch rng.IntN(24) {
	case 0, 1:
		w.logs.Pause(rng.IntN(2) == 0)
	case 2, 3:
		w.setHookDown(rng.IntN(2) == 0)
	case 4:
		rulers[i].kill()
	case 5, 6:
		rulers[i].lives.Store(1 + rng.Int64N(4))
	case 7, 8, 9:
		rulers[i].kill()
		rulers[i] = w.start()
	}
}

func (w *world) compare(r modelRule, zero time.Time, lines []int) {
	starts := func(status string) []int {
		minutes := map[int]bool{}
		for _, a := range w.told(r.name, status) {
			minutes[int(a.StartsAt.Sub(zero)/time.Minute)] = true
			if status == "firing" && !r.absent && (int(*a.Count) < r.least || len(a.Lines) != min(int(*a.Count), 5)) {
				w.t.Errorf("%+v: the evidence is %+v", r, a)
			}
		}
		return slices.Sorted(maps.Keys(minutes))
	}
	got, want := starts("firing"), r.firings(lines)
	if !r.absent && !slices.Equal(starts("resolved"), got) {
		w.t.Errorf("%+v: fired at %v, and of those %v were resolved", r, got, starts("resolved"))
	}
	// Until all of a burst has arrived, a later window of it may be the first to have enough lines.
	if r.name == "late" && len(got) == 1 && len(want) == 1 && got[0] > want[0] && got[0] <= want[0]+r.window {
		return
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("%+v over %v: fired at %v, want %v", r, lines, got, want)
	}
}
