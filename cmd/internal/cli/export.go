package cli

import (
	"cmp"
	"context"

	"github.com/kerflog/kerf/cmd/internal/render"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

type exportCmd struct {
	Query string `arg:"" name:"logql" help:"A log query."`
	span
	entryOutput
	remote
}

func (c *exportCmd) Run(ctx context.Context, console *Console) error {
	req := &queryv1.ExportRequest{
		Query: c.Query, Since: c.Since, Start: c.From.at, End: c.To.at, Forward: true, LinesOnly: c.Format == render.Raw,
	}
	got, err := c.export(ctx, console, req, c.printer(console).Entries)
	if err != nil {
		return err
	}
	console.noteCoverage(got.coverage)
	if isTerminal(console.Err) {
		console.notef("exported %d lines", got.results)
	}
	return nil
}

// export streams a log query into emit. It resumes by cursor when the stream
// breaks, as it does if a pager holds it up past the server's client timeout.
func (r *remote) export(ctx context.Context, console *Console, req *queryv1.ExportRequest, emit func([]*queryv1.Entry) error) (outcome, error) {
	var got outcome
	limit := req.GetLimit()
	err := follow(ctx, r, console, exportPatience, r.queries().Export, req, func(res *queryv1.ExportResponse) (bool, error) {
		got = outcome{got.results + int64(len(res.GetEntries())), res.GetStats(), res.GetCoverage()}
		req.Cursor = cmp.Or(res.GetNextCursor(), req.GetCursor())
		if limit > 0 {
			req.Limit = limit - got.results
		}
		// Asking again for a limit of 0 would ask for everything.
		return res.GetStats() == nil && (limit == 0 || got.results < limit), emit(res.GetEntries())
	})
	return got, err
}
