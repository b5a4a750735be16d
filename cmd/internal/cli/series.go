package cli

import (
	"context"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

type seriesCmd struct {
	Selector string `arg:"" optional:"" help:"A stream selector, such as '{app=\"web\"}'. Unset means all streams."`
	span
	output
	remote
}

func (c *seriesCmd) Run(ctx context.Context, console *Console) error {
	res, err := c.queries().Series(ctx, &queryv1.SeriesRequest{Query: c.Selector, Since: c.Since, Start: c.From.at, End: c.To.at})
	if err != nil {
		return c.callError(err)
	}
	sets := make([]map[string]string, len(res.GetStreams()))
	for i, stream := range res.GetStreams() {
		sets[i] = stream.GetLabels()
	}
	return c.printer(console).LabelSets(sets)
}
