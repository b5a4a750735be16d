// Package read answers the questions that the public APIs ask: pages of lines,
// series, labels, volumes, fields, patterns, context and explanations.
//
// Each is defined once here, on plain Go values. The HTTP and Connect faces only
// parse parameters and spell results. No count of lines or series is limited:
// what an answer holds is charged to the request's memory account.
package read

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/wire"
)

// A Reader answers reads for the tenants in their contexts. It is safe for concurrent use.
type Reader struct {
	scanner scan.Scanner
	memory  *budget.Pool
}

// New returns a reader whose requests draw on the given memory.
func New(scanner scan.Scanner, memory *budget.Pool) *Reader {
	return &Reader{scanner: scanner, memory: memory}
}

// Scoped prepares each request's context for reads. It opens a memory account
// that lasts until the answer is written, and obeys "Cache-Control: no-cache" and
// the header Kerf-Wait-For.
func (r *Reader) Scoped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, release := r.memory.Open(req.Context())
		defer release()
		if strings.Contains(strings.ToLower(strings.Join(req.Header.Values("Cache-Control"), ",")), "no-cache") {
			ctx = WithoutCache(ctx)
		}
		ctx, err := WaitingFor(ctx, strings.Join(req.Header.Values("Kerf-Wait-For"), ","))
		if err != nil {
			wire.WriteError(w, err)
			return
		}
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}

type optionsKey struct{}

func optionsOf(ctx context.Context) query.Options {
	o, _ := ctx.Value(optionsKey{}).(query.Options)
	return o
}

// WithoutCache returns a context whose reads bypass the result caches.
func WithoutCache(ctx context.Context) context.Context {
	o := optionsOf(ctx)
	o.NoCache = true
	return context.WithValue(ctx, optionsKey{}, o)
}

// WithPartial returns a context whose reads may leave out datacenters. It is
// only for answers that pass Stats.Missing on to the caller.
func WithPartial(ctx context.Context) context.Context {
	o := optionsOf(ctx)
	o.AllowPartial = true
	return context.WithValue(ctx, optionsKey{}, o)
}

// WaitingFor returns a context whose reads see the push that returned the position, if any.
func WaitingFor(ctx context.Context, position string) (_ context.Context, err error) {
	if position == "" {
		return ctx, nil
	}
	o := optionsOf(ctx)
	o.WaitFor, err = journal.ParseMark(position)
	return context.WithValue(ctx, optionsKey{}, o), err
}

// Stats describes how an answer was made.
type Stats struct {
	*scanv1.Stats
	Elapsed time.Duration
	// CompleteUntil is zero if the answer has all that was acknowledged before it
	// was asked for. Otherwise it is the time up to which it has.
	CompleteUntil time.Time
	// Missing names the datacenters that were left out, in order.
	Missing []string
}

// run calls f with a runner for one answer, and watches its scans.
func (r *Reader) run(ctx context.Context, f func(*query.Runner, query.Options) (query.Stats, error)) (Stats, error) {
	began := time.Now()
	var mu sync.Mutex
	var missing []string
	complete := began.UnixNano()
	watched := scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		return r.scanner.Scan(ctx, req, func(resp *scanv1.ScanResponse) error {
			if until := resp.GetCompleteUntil(); until != 0 || len(resp.GetMissing()) > 0 {
				mu.Lock()
				complete, missing = min(complete, cmp.Or(until, complete)), append(missing, resp.GetMissing()...)
				mu.Unlock()
			}
			return emit(resp)
		})
	})
	work, err := f(query.New(watched), optionsOf(ctx))
	slices.Sort(missing)
	stats := Stats{Stats: work, Elapsed: time.Since(began), Missing: slices.Compact(missing)}
	if complete < began.UnixNano() {
		stats.CompleteUntil = time.Unix(0, complete)
	}
	return stats, err
}

func (r *Reader) scan(ctx context.Context, plan *planv1.Plan, emit scan.Emit) (Stats, error) {
	return r.run(ctx, func(runner *query.Runner, o query.Options) (query.Stats, error) {
		return runner.Scan(ctx, plan, o, emit)
	})
}

// Metric evaluates a metric query at the multiples of step that cover the
// range or, if step is 0, once at the range's end.
func (r *Reader) Metric(ctx context.Context, expr logql.Expr, span Range, step time.Duration) (result query.Result, stats Stats, err error) {
	stats, err = r.run(ctx, func(runner *query.Runner, o query.Options) (work query.Stats, err error) {
		result, work, err = runner.Metric(ctx, expr, query.MetricParams{Start: span.Start, End: span.End, Step: step, Options: o})
		return work, err
	})
	return result, stats, err
}
