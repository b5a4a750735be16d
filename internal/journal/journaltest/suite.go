// Package journaltest checks an implementation of journal.Journal.
package journaltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/journal"
)

// Partitions is how many the suite's journals must have.
const Partitions = 3

// Run runs the suite. Each call of open must return a new, empty journal.
func Run(t *testing.T, open func(t *testing.T) journal.Journal) {
	for name, test := range map[string]func(*testing.T, journal.Journal){
		"records come back in order":       testOrder,
		"concurrent appends all count":     testConcurrentAppends,
		"a reader resumes at a position":   testResume,
		"an unknown topic reads from zero": testOtherTopic,
		"waiting ends with an append":      testWait,
		"trimming keeps what follows":      testTrim,
		"every partition is assigned":      testAssign,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Append appends values to a partition and returns their offsets.
func Append(t *testing.T, j journal.Producer, partition uint32, values ...string) []int64 {
	t.Helper()
	records := make([]journal.Record, len(values))
	for i, v := range values {
		records[i] = journal.Record{Partition: partition, Value: []byte(v)}
	}
	offsets, err := j.Append(t.Context(), records)
	check(t, err)
	for _, r := range records {
		clear(r.Value) // the journal must not have kept it
	}
	return offsets
}

func end(t *testing.T, j journal.Watcher, partition uint32) journal.Position {
	t.Helper()
	ends, err := j.Ends(t.Context())
	check(t, err)
	return ends[partition]
}

// Read returns a partition's values and offsets from a position to its end.
func Read(t *testing.T, j journal.Consumer, partition uint32, from journal.Position) (values []string, offsets []int64) {
	t.Helper()
	r, err := j.Read(t.Context(), partition, from)
	check(t, err)
	defer r.Close()
	for at, last := r.Start(), end(t, j, partition); !at.Reached(last); {
		fetch, err := r.Next(t.Context())
		check(t, err)
		for _, m := range fetch.Messages {
			if m.Offset < at.Offset || m.Offset >= fetch.Next.Offset || m.Time.IsZero() {
				t.Fatalf("a fetch from %d to %d holds offset %d of time %v", at.Offset, fetch.Next.Offset, m.Offset, m.Time)
			}
			values, offsets, at.Offset = append(values, string(m.Value)), append(offsets, m.Offset), m.Offset+1
		}
		at = fetch.Next
	}
	return values, offsets
}

// WantValues fails the test unless a partition holds these values from a position on.
func WantValues(t *testing.T, j journal.Consumer, partition uint32, from journal.Position, want ...string) {
	t.Helper()
	if got, _ := Read(t, j, partition, from); !slices.Equal(got, want) {
		t.Fatalf("partition %d from offset %d holds %.40q, want %.40q", partition, from.Offset, got, want)
	}
}

func testOrder(t *testing.T, j journal.Journal) {
	large := string(slices.Repeat([]byte{0, 0xff, 7}, 300_000))
	offsets, err := j.Append(t.Context(), []journal.Record{
		{Partition: 2, Value: []byte("a")}, {Partition: 0, Value: []byte("b")},
		{Partition: 2, Value: []byte(large)}, {Partition: 2},
	})
	check(t, err)
	for range 2 { // a second reader sees the same
		WantValues(t, j, 0, journal.Position{}, "b")
		WantValues(t, j, 1, journal.Position{})
		WantValues(t, j, 2, journal.Position{}, "a", large, "")
	}
	if _, got := Read(t, j, 2, journal.Position{}); !slices.Equal(got, []int64{offsets[0], offsets[2], offsets[3]}) {
		t.Errorf("read offsets %v after Append returned %v", got, offsets)
	}
	if _, err := j.Append(t.Context(), []journal.Record{{Partition: Partitions}}); err == nil {
		t.Error("appended to a partition that does not exist")
	}
}

func testConcurrentAppends(t *testing.T, j journal.Journal) {
	var acked sync.Map
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			for i := range 20 {
				value := fmt.Sprint(w, "/", i)
				offsets, err := j.Append(t.Context(), []journal.Record{{Value: []byte(value)}})
				if err != nil {
					t.Error(err)
					return
				}
				acked.Store(offsets[0], value)
			}
		})
	}
	writers.Wait()
	values, offsets := Read(t, j, 0, journal.Position{})
	if len(values) != 8*20 {
		t.Fatalf("read %d records, want %d", len(values), 8*20)
	}
	for i, offset := range offsets {
		if want, _ := acked.Load(offset); want != values[i] {
			t.Errorf("offset %d holds %q, and was acknowledged for %q", offset, values[i], want)
		}
	}
}

func testResume(t *testing.T, j journal.Journal) {
	Append(t, j, 1, "a", "b")
	middle := end(t, j, 1)
	Append(t, j, 1, "c")
	WantValues(t, j, 1, middle, "c")

	r, err := j.Read(t.Context(), 1, end(t, j, 1))
	check(t, err)
	defer r.Close()
	if !r.Start().Same(end(t, j, 1)) {
		t.Errorf("a reader of the end starts at %v", r.Start())
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	for err == nil {
		var fetch journal.Fetch
		if fetch, err = r.Next(ctx); len(fetch.Messages) > 0 {
			t.Fatalf("read %d records past the end", len(fetch.Messages))
		}
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Next ended with %v, want the context's error", err)
	}
}

func testOtherTopic(t *testing.T, j journal.Journal) {
	Append(t, j, 0, "a", "b", "c")
	for _, offset := range []int64{2, 800} {
		WantValues(t, j, 0, journal.Position{Topic: "an earlier topic", Offset: offset}, "a", "b", "c")
	}
}

func testWait(t *testing.T, j journal.Journal) {
	before, err := j.Ends(t.Context())
	check(t, err)
	woke := make(chan []journal.Position)
	go func() {
		after, _ := j.Wait(t.Context(), before)
		woke <- after
	}()
	offsets := Append(t, j, 1, "a")
	if after := <-woke; len(after) != Partitions || after[1].Offset <= offsets[0] || !after[0].Same(before[0]) {
		t.Errorf("Wait returned %v after an append at offset %d of partition 1", after, offsets[0])
	}
}

func testTrim(t *testing.T, j journal.Journal) {
	for i := range 3 {
		Append(t, j, 0, "old")
		committed := end(t, j, 0)
		kept := slices.Repeat([]string{"new"}, i)
		Append(t, j, 0, kept...)
		check(t, j.Trim(t.Context(), 0, committed))
		check(t, j.Trim(t.Context(), 0, journal.Position{Topic: "another topic", Offset: 1000}))
		WantValues(t, j, 0, committed, kept...)
	}
}

func testAssign(t *testing.T, j journal.Journal) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var mu sync.Mutex
	owned, returned := map[uint32]bool{}, 0
	check(t, j.Assign(ctx, func(ctx context.Context, partition uint32) {
		mu.Lock()
		if owned[partition] = true; len(owned) == Partitions {
			cancel()
		}
		mu.Unlock()
		<-ctx.Done()
		mu.Lock()
		returned++
		mu.Unlock()
	}))
	if returned != Partitions {
		t.Errorf("Assign returned after %d of its %d calls", returned, Partitions)
	}
}
