package cli

import (
	"context"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

type labelsCmd struct {
	Name  string `arg:"" optional:"" help:"List this label's values, instead of the labels' names."`
	Match string `short:"m" placeholder:"SELECTOR" help:"Look only at these streams."`
	span
	output
	remote
}

func (c *labelsCmd) Run(ctx context.Context, console *Console) error {
	found, err := c.list(ctx)
	if err != nil {
		return c.callError(err)
	}
	return c.printer(console).Values(found)
}

func (c *labelsCmd) list(ctx context.Context) ([]string, error) {
	if c.Name == "" {
		res, err := c.queries().Labels(ctx, &queryv1.LabelsRequest{Query: c.Match, Since: c.Since, Start: c.From.at, End: c.To.at})
		return res.GetNames(), err
	}
	res, err := c.queries().LabelValues(ctx, &queryv1.LabelValuesRequest{Name: c.Name, Query: c.Match, Since: c.Since, Start: c.From.at, End: c.To.at})
	return res.GetValues(), err
}
