package cli

import (
	"cmp"
	"context"

	"github.com/kerflog/kerf/cmd/internal/render"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

type tailCmd struct {
	Query string `arg:"" name:"logql" help:"A log query."`
	Limit uint16 `short:"n" default:"10" help:"How many recent lines to begin with."`
	Since string `default:"1h" placeholder:"1h" help:"How far back to look for them."`
	entryOutput
	remote
}

func (c *tailCmd) Run(ctx context.Context, console *Console) error {
	printer := c.printer(console)
	req := &queryv1.TailRequest{Query: c.Query, Since: c.Since, Limit: int32(c.Limit), LinesOnly: c.Format == render.Raw}
	err := follow(ctx, &c.remote, console, tailPatience, c.queries().Tail, req, func(res *queryv1.TailResponse) (bool, error) {
		req.Cursor = cmp.Or(res.GetCursor(), req.GetCursor())
		for _, dropped := range res.GetDropped() {
			console.notef("fell behind and skipped %d lines of %s", dropped.GetEntries(), render.Selector(dropped.GetLabels()))
		}
		return true, printer.Entries(res.GetEntries())
	})
	if ctx.Err() != nil {
		return nil // an interrupt is how a tail ends
	}
	return err
}
