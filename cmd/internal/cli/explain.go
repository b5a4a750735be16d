package cli

import (
	"context"
	"math"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/fault"
)

type explainCmd struct {
	question
	remote
}

func (c *explainCmd) Run(ctx context.Context, console *Console) error {
	if c.Limit == 0 {
		return fault.Invalid.Errorf("explain runs one page of a query: give a --limit above 0")
	}
	req := c.request()
	req.Limit = int32(min(c.Limit, math.MaxInt32))
	res, err := c.queries().Explain(ctx, &queryv1.ExplainRequest{Request: req})
	if err != nil {
		return c.callError(err)
	}
	return output{Color: "auto"}.printer(console).Explanation(res)
}
