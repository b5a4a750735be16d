package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/coder/websocket"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/test/harness"
)

// A liveTail is a client of either tail protocol.
type liveTail struct {
	next    func() []string
	cursor  string
	dropped int
	stop    context.CancelFunc
}

// take reads messages until it has had, or been told of, n lines.
func (l *liveTail) take(n int) []string {
	var lines []string
	for len(lines)+l.dropped < n {
		lines = append(lines, l.next()...)
	}
	return lines
}

func connectTail(t *testing.T, s *harness.Server, query, cursor string) *liveTail {
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	stream := answer(s.Queries().Tail(ctx, &queryv1.TailRequest{Query: query, Cursor: cursor, Limit: 100}))(t)
	l := &liveTail{stop: stop}
	l.next = func() []string {
		if !stream.Receive() {
			t.Fatalf("the tail ended: %v", stream.Err())
		}
		l.cursor = stream.Msg().GetCursor()
		for _, d := range stream.Msg().GetDropped() {
			l.dropped += int(d.GetEntries())
		}
		return entryLines(stream.Msg().GetEntries()...)
	}
	l.next() // the first response has no entries, and shows that the tail has begun
	return l
}

func webSocketTail(t *testing.T, s *harness.Server, query, cursor string) *liveTail {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	conn, _, err := websocket.Dial(ctx, s.URL+"/loki/api/v1/tail?"+url.Values{"query": {query}, "cursor": {cursor}}.Encode(), nil)
	if err != nil {
		t.Fatal(err)
	}
	conn.SetReadLimit(1 << 20)
	l := &liveTail{stop: func() { cancel(); _ = conn.CloseNow() }}
	l.next = func() (lines []string) {
		var message struct {
			Streams []struct{ Values [][]string }
			Dropped []struct{ Entries int } `json:"dropped_entries"`
			Cursor  string
		}
		_, text, err := conn.Read(ctx)
		if err != nil || json.Unmarshal(text, &message) != nil {
			t.Fatalf("read %.200q: %v", text, err)
		}
		for _, stream := range message.Streams {
			for _, value := range stream.Values {
				lines = append(lines, value[1])
			}
		}
		for _, d := range message.Dropped {
			l.dropped += d.Entries
		}
		l.cursor = message.Cursor
		return lines
	}
	return l
}

var tailClients = map[string]func(*testing.T, *harness.Server, string, string) *liveTail{"Connect": connectTail, "WebSocket": webSocketTail}

func TestTailHasNoGapOrRepeat(t *testing.T) {
	for name, open := range tailClients {
		t.Run(name, func(t *testing.T) {
			const query, writers, bursts, burst = `{app=~"live.*"} != "noise"`, 3, 8, 1000
			s, now := harness.Start(t), time.Now()
			pushAt(&s.Client, harness.App("live0"), now.Add(-time.Minute), "step 0", "noise")
			tail := open(t, s, query, "")

			// Bursts in several streams, each older than the last, with commits between.
			var wg sync.WaitGroup
			defer wg.Wait()
			for w := range writers {
				wg.Go(func() {
					for b := range bursts {
						first := 1 + (w*bursts+b)*burst
						pushAt(&s.Client, harness.App(fmt.Sprint("live", w)), now.Add(-time.Duration(b)*24*time.Hour), stepLines(first, first+burst-1)...)
						if b == 2*w {
							s.Flush()
						}
					}
				})
			}
			pushAt(s.As("other"), harness.App("live0"), now, "another tenant's")
			const total = 1 + writers*bursts*burst
			got := tail.take(total / 2)
			tail.stop()
			wg.Wait()
			s.Kill()
			s.Restart()

			tail = open(t, s, query, tail.cursor)
			defer tail.stop()
			got = append(got, tail.take(total-len(got))...)
			pushAt(&s.Client, harness.App("live0"), now, stepLines(total, total)...)
			got = append(got, tail.take(1)...)
			wantSameLines(t, "sorted", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(stepLines(0, total))))
		})
	}
}

func TestTailTellsASlowReaderWhatItMissed(t *testing.T) {
	for name, open := range tailClients {
		t.Run(name, func(t *testing.T) {
			const total = 30_000
			s := harness.Start(t, "--tail-max-lag=1ns")
			tail := open(t, s, `{app="flood"}`, "")
			defer tail.stop()
			for first := 0; first < total; first += total / 2 {
				pushAt(&s.Client, harness.App("flood"), time.Now(), stepLines(first, first+total/2-1)...)
			}
			if got := tail.take(total); tail.dropped == 0 || len(got)+tail.dropped != total {
				t.Errorf("got %d lines and was told of %d more, out of %d", len(got), tail.dropped, total)
			}
		})
	}
}

func TestShutdownAsksATailToComeBack(t *testing.T) {
	s := harness.Start(t)
	stream := answer(s.Queries().Tail(t.Context(), &queryv1.TailRequest{Query: `{app="web"}`}))(t)
	if !stream.Receive() {
		t.Fatal(stream.Err())
	}
	s.Stop()
	if stream.Receive() || connect.CodeOf(stream.Err()) != connect.CodeUnavailable {
		t.Errorf("got %v", stream.Err())
	}
}
