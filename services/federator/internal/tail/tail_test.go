package tail

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/federator/internal/readtest"
)

// The two streams fall in different partitions.
var streams = []labels.Set{labels.FromStrings("app", "a"), labels.FromStrings("app", "bb")}

// A rig is a tailer over a store of numbered lines.
type rig struct {
	*Tailer
	t      *testing.T
	store  *readtest.Store
	pushed int
}

func newRig(t *testing.T) *rig {
	store := readtest.New()
	// Like a lagging node, this shows nothing to a scan that does not wait for it.
	lagging := scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		if !req.GetConsistent() {
			return nil
		}
		return store.Scan(ctx, req, emit)
	})
	return &rig{Tailer: New(Config{MaxTails: 2, MaxLag: time.Minute}, lagging, store, nil), t: t, store: store}
}

func (r *rig) push(stream, n int, timeOf func() int64) {
	entries := make([]entry.Entry, n)
	for i := range entries {
		entries[i] = entry.Entry{Time: timeOf(), Line: strconv.Itoa(r.pushed)}
		r.pushed++
	}
	r.store.Push(streams[stream], entries...)
}

func (r *rig) inOrder() int64 { return int64(r.pushed) }

// A reader keeps what one tail sends.
type reader struct {
	batches []Batch
	stop    func() error
}

// follow starts a tail whose reader takes pause for each batch.
func (r *rig) follow(req Request, pause time.Duration) *reader {
	req.Query, _ = logql.ParseLogQuery(`{app=~".+"}`)
	ctx, cancel := context.WithCancel(r.t.Context())
	got, done := new(reader), make(chan error, 1)
	go func() {
		done <- r.Follow(ctx, req, func(_ context.Context, b Batch) error {
			got.batches = append(got.batches, b)
			time.Sleep(pause)
			return nil
		})
	}()
	got.stop = func() error { cancel(); return <-done }
	synctest.Wait()
	return got
}

func numbers(batches []Batch) []int {
	var out []int
	for _, b := range batches {
		for _, row := range b.Rows {
			n, _ := strconv.Atoi(string(row.GetLine()))
			out = append(out, n)
		}
	}
	return out
}

func wantNumbers(t *testing.T, got []int, from, to int) {
	t.Helper()
	if len(got) != to-from {
		t.Fatalf("got %d lines, want %d", len(got), to-from)
	}
	for i, n := range got {
		if n != from+i {
			t.Fatalf("got line %d in the place of %d", n, from+i)
		}
	}
}

func TestBeginsWithTheNewest(t *testing.T) {
	for _, c := range []struct{ start, limit, first int }{{0, 0, 10}, {0, 3, 7}, {0, 10, 0}, {0, 100, 0}, {8, 5, 8}, {50, 5, 10}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.push(0, 5, r.inOrder)
			r.push(1, 5, r.inOrder)
			got := r.follow(Request{Start: int64(c.start), Limit: c.limit}, 0)
			r.push(0, 1, func() int64 { return -1 }) // late, and before the start
			time.Sleep(time.Second)
			_ = got.stop()
			wantNumbers(t, numbers(got.batches), c.first, 11)
		})
	}
}

func TestResumingFromAnyBatchLeavesNoGapOrRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, rng := newRig(t), rand.New(rand.NewPCG(1, 1))
		anyTime := func() int64 { return rng.Int64N(20) }
		r.push(0, 1500, anyTime)
		first := r.follow(Request{Limit: 1500}, 0)
		for _, n := range []int{1, pageRows + 700, 3, 900, 2} {
			r.push(rng.IntN(2), n, anyTime)
			time.Sleep(time.Duration(rng.IntN(80)) * time.Millisecond)
		}
		time.Sleep(time.Second)
		_ = first.stop()
		for i, b := range first.batches {
			second := r.follow(Request{Cursor: b.Cursor, Limit: 5}, 0)
			time.Sleep(time.Second)
			_ = second.stop()
			wantNumbers(t, slices.Sorted(slices.Values(numbers(slices.Concat(first.batches[:i+1], second.batches)))), 0, r.pushed)
		}
	})
}

func TestASlowReaderIsToldWhatItMissedAndHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		slow, quick := r.follow(Request{}, 20*time.Second), r.follow(Request{}, 0)
		r.push(0, 3*pageRows, r.inOrder)
		time.Sleep(time.Second)
		_ = quick.stop()
		wantNumbers(t, numbers(quick.batches), 0, r.pushed)

		time.Sleep(10 * time.Minute)
		r.push(0, 1, r.inOrder)
		time.Sleep(time.Minute)
		_ = slow.stop()
		var dropped []Dropped
		for _, b := range slow.batches {
			dropped = append(dropped, b.Dropped...)
		}
		if want := []Dropped{{streams[0], pageRows, 2 * pageRows}}; !slices.Equal(dropped, want) {
			t.Fatalf("dropped %v, want %v", dropped, want)
		}
		got := numbers(slow.batches)
		wantNumbers(t, got[:pageRows], 0, pageRows)
		wantNumbers(t, got[pageRows:], 3*pageRows, r.pushed)
	})
}

func TestDelaySortsLateLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		got := r.follow(Request{Delay: 3 * time.Second}, 0)
		r.push(0, 1, func() int64 { return 9 })
		time.Sleep(2 * time.Second)
		r.push(1, 1, func() int64 { return 4 })
		time.Sleep(2 * time.Second)
		_ = got.stop()
		if lines := numbers(got.batches); !slices.Equal(lines, []int{1, 0}) {
			t.Fatalf("got %v", lines)
		}
	})
}

func TestAnIdleTailShowsThatItIsAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := newRig(t).follow(Request{}, 0)
		time.Sleep(2*idleBeat + time.Second)
		if err := got.stop(); fault.KindOf(err) != fault.Canceled || len(got.batches) != 3 {
			t.Fatalf("%d batches, then %v", len(got.batches), err)
		}
	})
}

func TestEndings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		want := func(got *reader, kind fault.Kind) {
			t.Helper()
			if err := got.stop(); fault.KindOf(err) != kind {
				t.Errorf("got %v, want kind %d", err, kind)
			}
		}
		for _, cursor := range []*queryv1.Cursor{{}, {Sent: []int64{1, 0}}, {Sent: []int64{0, 0, 0}}, {Sent: []int64{0}, Sending: []int64{7}}} {
			want(r.follow(Request{Cursor: cursor}, 0), fault.Invalid)
		}
		a, b := r.follow(Request{}, 0), r.follow(Request{}, 0)
		want(r.follow(Request{}, 0), fault.Throttled)
		want(a, fault.Canceled)
		r.Close()
		want(b, fault.Unavailable)
	})
}
