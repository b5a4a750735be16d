package spine

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan/scantest"
	"github.com/kerflog/kerf/internal/vfs"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

const day = int64(24 * time.Hour)

func TestFieldCaseI1_LateLinesAreKeptInTimeOrder(t *testing.T) {
	m, now := newMachine(t).boot(), time.Now().UnixNano()
	m.push(row("a", now, "now"))
	m.push(row("a", now-3*day, "three days ago"))
	m.atEachMoment(func() { m.want("three days ago", "now") })
	m.push(row("a", now-2*day, "two days ago"))
	m.atEachMoment(func() { m.want("three days ago", "two days ago", "now") })
}

func TestFieldCaseI2_LateLinesShowAtOnce(t *testing.T) {
	m, now := newMachine(t).boot(), time.Now().UnixNano()
	hour := func() *scanv1.ScanRequest { return request(now-5*day, now-5*day+int64(time.Hour), true) }
	pushed := 0
	check := func() {
		for range 2 { // the first fills the caches
			streams, req := map[string]bool{}, hour()
			req.Plan.Output = &planv1.Plan_Streams{Streams: &planv1.Streams{}}
			must(0, m.scanner.Scan(m.ctx, req, func(r *scanv1.ScanResponse) error {
				for _, s := range r.GetStreams() {
					streams[string(s)] = true
				}
				return nil
			}))
			got, count := m.lines(hour()), must(scantest.Count(m.ctx, m.scanner, hour()))
			if len(got) != pushed || count != int64(pushed) || len(streams) != pushed {
				t.Fatalf("after %d late lines: lines %q, a count of %d, %d streams", pushed, got, count, len(streams))
			}
		}
	}
	m.push(row("current", now, "now"))
	m.atEachMoment(func() {
		for range 2 {
			check()
			m.push(row(fmt.Sprint("app", pushed), now-5*day+1, "late"))
			pushed++
			check()
		}
	})
}

func TestFieldCaseI4_EqualTimesKeepTheirOrder(t *testing.T) {
	for _, between := range []func(*machine){func(*machine) {}, (*machine).flush} {
		m := newMachine(t).boot()
		m.push(row("a", 5, "open"), row("a", 9, "later"), row("a", 1, "earlier"), row("a", 5, "write"))
		between(m)
		m.push(row("a", 5, "close"), row("a", 5, "done"))
		m.atEachMoment(func() { m.want("earlier", "open", "write", "close", "done", "later") })
	}
}

func TestFieldCaseI6_RetriesAreDroppedAcrossCommitsAndRestarts(t *testing.T) {
	m, failure := newMachine(t).boot(), row("a", 1, "auth failure")
	m.atEachMoment(func() {
		m.push(failure, failure, failure)
		m.want("auth failure", "auth failure", "auth failure")
	})
}

func TestFieldCaseQ1_PiecesOfARangeAddUpToIt(t *testing.T) {
	const span, piece = int64(36 * time.Hour), int64(7 * time.Minute)
	m := newMachine(t)
	m.cfg.ChunkRows = 20
	m.boot()
	var want []string
	for at := int64(0); at < span; at += int64(30 * time.Minute) {
		var rows []scantest.Row
		for i, near := range []int64{at, at + 1, (at/piece+2)*piece - 1, (at/piece + 2) * piece, at + int64(30*time.Minute) - 1} {
			rows = append(rows, row(fmt.Sprint("app", (len(want)+i)%3), near, fmt.Sprint(near)))
		}
		if m.push(rows...); at%int64(10*time.Hour) == 0 {
			m.flush()
		}
		want = append(want, lines(rows)...)
	}
	m.atEachMoment(func() {
		m.want(want...)
		var forward, backward []string
		for start := int64(0); start < span; start += piece {
			forward = append(forward, m.lines(request(start, start+piece, true))...)
			backward = append(m.lines(request(start, start+piece, false)), backward...)
		}
		if slices.Reverse(backward); !slices.Equal(forward, want) || !slices.Equal(backward, want) {
			t.Fatalf("the pieces hold %d lines forward and %d backward, want %d", len(forward), len(backward), len(want))
		}
	})
}

func TestFieldCaseS2_AFullDiskRefusesWritesAndNothingElse(t *testing.T) {
	for _, restart := range []bool{false, true} {
		m := newMachine(t)
		m.cfg.ChunkRows = 10
		m.boot()
		m.push(numbered(1, 10)...)
		m.flush()
		m.fs.SetCapacity(m.fs.Used("/") + 2000)
		acked := 10
		for ; m.tryPush(numbered(acked+1, acked+10)...) == nil; acked += 10 {
			m.want(lines(numbered(1, acked+10))...)
		}
		if m.fs.SetCapacity(0); restart {
			m.kill()
			m.boot()
		}
		refused := numbered(acked+1, acked+10)
		for _, err := range []error{m.tryPush(refused...), m.realtime.Flush(m.ctx)} {
			if fault.KindOf(err) != fault.Unavailable || !strings.Contains(err.Error(), "no space") {
				t.Fatalf("a write to the full disk gave %v", err)
			}
		}
		m.want(lines(numbered(1, acked))...)

		m.fs.SetCapacity(math.MaxInt64)
		m.push(refused...)
		for m.fs.Used("/journal/0") > 0 {
			_ = m.realtime.Flush(m.ctx) // an attempt from before may still fail
		}
		m.atEachMoment(func() { m.want(lines(numbered(1, acked+10))...) })
	}
}

func TestFieldCaseS3_ATornWriteIsCutOnce(t *testing.T) {
	m := newMachine(t).boot()
	for n := 1; n <= 4; n++ {
		m.push(numbered(n, n)...)
	}
	m.kill()
	segment := "/journal/0/" + must(m.fs.List("/journal/0"))[0]
	data := must(vfs.ReadFile(m.fs, segment))
	must(0, vfs.WriteFile(m.fs, segment, data[:len(data)-10]))
	for range 6 {
		m.boot()
		m.want("1", "2", "3")
		if m.stop(); strings.Count(m.log.String(), "torn write") != 1 || len(must(m.fs.List("/stripes"))) != 1 {
			t.Fatalf("the store holds %q, and the log says:\n%s", must(m.fs.List("/stripes")), &m.log)
		}
	}
}

func TestFieldCaseC2_TheOffsetNeverRunsAheadOfTheData(t *testing.T) {
	steps := map[string]bool{}
	for fatal := 0; ; fatal++ {
		m := newMachine(t).boot()
		for n := 1; n <= 40; n++ {
			m.push(numbered(n, n)...)
		}
		m.want(lines(numbered(1, 40))...)

		// The commit of 1 to 40 is held up until 41 is in the next stretch, and then dies at its fatal-th step.
		var release atomic.Bool
		left, die := fatal, m.cancel
		m.fs.Inject(func(op memfs.Op, name string) error {
			switch {
			case !release.Load() && name == beforeRegister:
				return fault.Unavailable.Errorf("not yet")
			case !release.Load():
				return nil
			}
			if left--; left >= 0 {
				return nil
			}
			steps[string(op)], steps[name] = true, true
			die()
			return memfs.ErrCrashed
		})
		if err := m.realtime.Flush(m.ctx); err == nil {
			t.Fatal("the commit was not held up")
		}
		m.push(numbered(41, 41)...)
		m.want(lines(numbered(1, 41))...)
		release.Store(true)
		for m.ctx.Err() == nil && m.realtime.Flush(m.ctx) != nil {
			continue // an attempt from before the release may still fail
		}
		m.replaceDisk(m.fs.Crash(rand.New(rand.NewPCG(uint64(fatal), 0))))
		m.boot().want(lines(numbered(1, 41))...)
		if left >= 0 {
			break
		}
	}
	for _, step := range []string{beforeRegister, afterRegister, "write", "sync", "rename", beforePublish, afterPublish, "remove"} {
		if !steps[step] {
			t.Errorf("no run died at %q", step)
		}
	}
}

func TestFieldCaseC1_ANewJournalIsReadFromItsStart(t *testing.T) {
	for _, fresh := range []int{2, 12} {
		m := newMachine(t).boot()
		for n := 1; n <= 8; n++ {
			m.push(numbered(n, n)...)
		}
		m.flush()
		m.stop()
		for _, name := range append(must(m.fs.List("/journal/0")), "../topic") {
			must(0, m.fs.Remove(path.Join("/journal/0", name)))
		}
		m.boot()
		for n := 9; n < 9+fresh; n++ {
			m.push(numbered(n, n)...)
		}
		m.want(lines(numbered(1, 8+fresh))...)
		if !strings.Contains(m.log.String(), "created anew") {
			t.Errorf("the log says:\n%s", &m.log)
		}
		m.atEachMoment(func() { m.want(lines(numbered(1, 8+fresh))...) })
	}
}
