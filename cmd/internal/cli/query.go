package cli

import (
	"context"
	"errors"

	"github.com/kerflog/kerf/cmd/internal/render"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
)

// question holds what `kerf query` and `kerf explain` both ask.
type question struct {
	Query string `arg:"" name:"logql" help:"A log or metric query, such as '{app=\"web\"} |= \"error\"'."`
	span
	Limit        uint32 `short:"n" default:"100" help:"The most lines to return; 0 means all."`
	Forward      bool   `help:"Oldest first, instead of newest first."`
	Step         string `placeholder:"DURATION" help:"The time between a metric query's points. Unset means a 250th of the range."`
	Instant      bool   `help:"Evaluate a metric query once, at the end of the range."`
	NoCache      bool   `help:"Compute a metric query afresh, bypassing the server's result caches."`
	AllowPartial bool   `help:"Answer without the datacenters that cannot be reached, and name them on standard error."`
}

func (q question) request() *queryv1.QueryRequest {
	return &queryv1.QueryRequest{
		Query: q.Query, Since: q.Since, Start: q.From.at, End: q.To.at,
		Forward: q.Forward, Step: q.Step, Instant: q.Instant, NoCache: q.NoCache, AllowPartial: q.AllowPartial,
	}
}

type queryCmd struct {
	question
	Context     uint16 `short:"C" placeholder:"N" help:"Also print N lines of the same stream on each side of a match."`
	Before      uint16 `short:"B" placeholder:"N" help:"Also print N older lines."`
	After       uint16 `short:"A" placeholder:"N" help:"Also print N newer lines."`
	Stats       bool   `help:"Say on standard error what the query cost."`
	FailOnEmpty bool   `help:"Exit with code 5 if nothing is found."`
	entryOutput
	remote
}

var errEmpty = errors.New("nothing found")

// An outcome is what is left to say of a query once its result is printed.
type outcome struct {
	results  int64
	stats    *queryv1.Stats
	coverage *queryv1.Coverage
}

func (c *queryCmd) Run(ctx context.Context, console *Console) error {
	expr, err := logql.Parse(c.Query)
	if err != nil {
		return err
	}
	answer := c.metrics
	if _, ok := expr.(*logql.LogQuery); ok {
		answer = c.logs
	}
	got, err := answer(ctx, console)
	if err != nil {
		return err
	}
	console.noteCoverage(got.coverage)
	if c.Stats {
		console.notef("%s", render.Summary(got.stats))
	}
	switch {
	case got.results > 0:
	case c.FailOnEmpty:
		return errEmpty
	case isTerminal(console.Err):
		console.notef("nothing found: --since widens the range, and `kerf series` lists the streams")
	}
	return nil
}

func (c *queryCmd) metrics(ctx context.Context, console *Console) (outcome, error) {
	if c.wantsContext() {
		return outcome{}, fault.Invalid.Errorf("-A, -B and -C need a log query, and this is a metric query")
	}
	res, err := c.queries().Query(ctx, c.request())
	if err != nil {
		return outcome{}, c.callError(err)
	}
	if c.Instant {
		res.Step = nil
	}
	return outcome{int64(len(res.GetSeries())), res.GetStats(), res.GetCoverage()}, c.printer(console).Metrics(res)
}

func (c *queryCmd) logs(ctx context.Context, console *Console) (outcome, error) {
	req := &queryv1.ExportRequest{
		Query: c.Query, Since: c.Since, Start: c.From.at, End: c.To.at, Limit: int64(c.Limit), Forward: c.Forward,
		LinesOnly: c.Format == render.Raw && !c.wantsContext(), AllowPartial: c.AllowPartial,
	}
	var matches []*queryv1.Entry
	printer := c.printer(console)
	emit := printer.Entries
	if c.wantsContext() {
		emit = func(entries []*queryv1.Entry) error {
			matches = append(matches, entries...)
			return nil
		}
	}
	got, err := c.export(ctx, console, req, emit)
	if err == nil && len(matches) > 0 {
		err = c.printContext(ctx, printer, matches)
	}
	if err == nil && c.Limit > 0 && got.results == int64(c.Limit) && isTerminal(console.Err) {
		console.notef("stopped at %d lines; --limit 0 prints all", c.Limit)
	}
	return got, err
}
