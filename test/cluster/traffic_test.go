//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/test/harness"
)

const (
	writers      = 6
	linesPerPush = 5
	// pushPatience is short, so that a push is often sent again while its first try is still on its way.
	pushPatience = 2 * time.Second
	pace         = 50 * time.Millisecond
)

var errWrong = errors.New("wrong answer")

// traffic writes numbered lines and checks answers until it is stopped. A writer
// sends a push until it is acknowledged, and only then the next, with a later
// time. So up to the time of its last acknowledged push, there is one right answer.
type traffic struct {
	*cluster
	http    *http.Client
	began   time.Time
	acked   [writers]atomic.Pointer[progress]
	exact   atomic.Int64 // queries that succeeded
	refused atomic.Int64 // queries that a running federator failed
	cause   atomic.Pointer[error]

	stop    context.CancelFunc
	running sync.WaitGroup
}

type progress struct {
	lines int
	last  time.Time
}

func (c *cluster) startTraffic(t *testing.T) *traffic {
	ctx, stop := context.WithCancel(t.Context())
	w := &traffic{cluster: c, http: wire.Client(wire.ClientConfig{Tenant: fmt.Sprint(time.Now().UnixNano())}), began: time.Now(), stop: stop}
	t.Cleanup(w.running.Wait)
	for i := range writers {
		w.acked[i].Store(&progress{last: w.began})
		w.running.Go(func() { w.write(ctx, t, i) })
	}
	for _, read := range []func(context.Context, int) error{w.checkLines, w.checkCount} {
		w.running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				began := time.Now()
				w.note(ctx, t, read(ctx, i%writers))
				time.Sleep(pace + min(time.Since(began), 4*pace)) // as the answers grow, leave the nodes some time
			}
		})
	}
	return w
}

func (w *traffic) write(ctx context.Context, t *testing.T, writer int) {
	for ctx.Err() == nil {
		from, now := w.acked[writer].Load().lines, time.Now()
		stream := &ingestv1.Stream{Labels: harness.App(fmt.Sprint("w", writer))}
		for i := range linesPerPush {
			stream.Entries = append(stream.Entries, harness.Line(now, strconv.Itoa(from+i)))
		}
		for ; ctx.Err() == nil; time.Sleep(pace) {
			try, cancel := context.WithTimeout(ctx, pushPatience)
			res, err := ingestv1connect.NewIngestServiceClient(w.http, w.next("gateway")).Push(try, &ingestv1.PushRequest{Streams: []*ingestv1.Stream{stream}})
			if cancel(); res.GetAccepted() == linesPerPush {
				w.acked[writer].Store(&progress{from + linesPerPush, now})
				break
			}
			if code := connect.CodeOf(err); connect.IsWireError(err) && code != connect.CodeUnavailable && code != connect.CodeDeadlineExceeded && code != connect.CodeCanceled {
				t.Errorf("a push failed with an error that senders do not retry: %v", err)
			}
		}
		time.Sleep(pace)
	}
}

// note sorts a query's outcome. One that reached no federator is a load balancer's to send again.
func (w *traffic) note(ctx context.Context, t *testing.T, err error) {
	switch {
	case err == nil:
		w.exact.Add(1)
	case errors.Is(err, errWrong):
		t.Error(err)
	case ctx.Err() == nil && connect.IsWireError(err):
		w.refused.Add(1)
		w.cause.Store(&err)
	}
}

func (w *traffic) queries() queryv1connect.QueryServiceClient {
	return queryv1connect.NewQueryServiceClient(w.http, w.next("federator"))
}

// checkLines reads all of a writer's acknowledged lines.
func (w *traffic) checkLines(ctx context.Context, writer int) error {
	want, n := w.acked[writer].Load(), 0
	stream, err := w.queries().Export(ctx, &queryv1.ExportRequest{
		Query: fmt.Sprintf(`{app="w%d"}`, writer), Start: timestamppb.New(w.began), End: timestamppb.New(want.last.Add(1)), Forward: true, LinesOnly: true,
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	for stream.Receive() {
		for _, e := range stream.Msg().GetEntries() {
			if e.GetLine() != strconv.Itoa(n) {
				return fmt.Errorf("%w: line %d of writer %d is %q", errWrong, n, writer, e.GetLine())
			}
			n++
		}
	}
	if stream.Err() == nil && n != want.lines {
		return fmt.Errorf("%w: writer %d has %d of %d lines", errWrong, writer, n, want.lines)
	}
	return stream.Err()
}

// checkCount counts them, through the caches.
func (w *traffic) checkCount(ctx context.Context, writer int) error {
	want := w.acked[writer].Load()
	res, err := w.queries().Query(ctx, &queryv1.QueryRequest{
		Query: fmt.Sprintf(`sum(count_over_time({app="w%d"}[1d])) or vector(0)`, writer), End: timestamppb.New(want.last), Instant: true,
	})
	if err == nil && (len(res.GetSeries()) != 1 || res.GetSeries()[0].GetPoints()[0].GetValue() != float64(want.lines)) {
		return fmt.Errorf("%w: writer %d has %d lines, and the count is %v", errWrong, writer, want.lines, res.GetSeries())
	}
	return err
}

func (w *traffic) lines() (n int) {
	for i := range writers {
		n += w.acked[i].Load().lines
	}
	return n
}

// awaitProgress waits until pushes and queries have succeeded anew.
func (w *traffic) awaitProgress(t *testing.T) {
	lines, exact := w.lines(), w.exact.Load()
	harness.Await(t, "pushes and queries to succeed", func() bool { return w.lines() > lines+writers*linesPerPush && w.exact.Load() > exact+1 })
}

// finish stops the traffic, and checks every writer's lines before and after a flush.
func (w *traffic) finish(t *testing.T) {
	w.stop()
	w.running.Wait()
	w.awaitHealth()
	for range 2 {
		for i := range writers {
			check(t, errors.Join(w.checkLines(t.Context(), i), w.checkCount(t.Context(), i)))
		}
		w.with("gateway")[0].Flush()
	}
	t.Logf("%d lines are there once; %d queries were exact and %d failed", w.lines(), w.exact.Load(), w.refused.Load())
}

func (w *traffic) requireNoRefusals(t *testing.T) {
	if n := w.refused.Load(); n > 0 {
		t.Errorf("%d queries failed, the last with: %v", n, *w.cause.Load())
	}
}
