// Package read answers the questions that the public APIs ask: pages of lines,
// series, labels, volumes, fields, patterns, context and explanations.
//
// Each is defined once here, on plain Go values. The HTTP and Connect faces only
// parse parameters and spell results. No count of lines or series is limited:
// what an answer holds is charged to the request's memory account.
package read

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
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
// that lasts until the answer is written, and obeys "Cache-Control: no-cache".
func (r *Reader) Scoped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, release := r.memory.Open(req.Context())
		defer release()
		if strings.Contains(strings.ToLower(strings.Join(req.Header.Values("Cache-Control"), ",")), "no-cache") {
			ctx = WithoutCache(ctx)
		}
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}

type noCacheKey struct{}

// WithoutCache returns a context whose reads bypass the result caches.
func WithoutCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, noCacheKey{}, true)
}

// Stats describes how an answer was made.
type Stats struct {
	*scanv1.Stats
	Elapsed time.Duration
	// CompleteUntil is zero if the answer has all that was acknowledged before it
	// was asked for. Otherwise it is the time up to which it has.
	CompleteUntil time.Time
}

// run calls f with a runner for one answer, and watches its scans.
func (r *Reader) run(ctx context.Context, f func(*query.Runner, query.Options) (query.Stats, error)) (Stats, error) {
	began := time.Now()
	var mu sync.Mutex
	complete := began.UnixNano()
	watched := scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		return r.scanner.Scan(ctx, req, func(resp *scanv1.ScanResponse) error {
			if until := resp.GetCompleteUntil(); until != 0 {
				mu.Lock()
				complete = min(complete, until)
				mu.Unlock()
			}
			return emit(resp)
		})
	})
	work, err := f(query.New(watched), query.Options{NoCache: ctx.Value(noCacheKey{}) != nil})
	stats := Stats{Stats: work, Elapsed: time.Since(began)}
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
