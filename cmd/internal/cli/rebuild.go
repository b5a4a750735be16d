package cli

import (
	"context"
	"fmt"

	"github.com/kerflog/kerf/cmd/node"
	"github.com/kerflog/kerf/services/rollup/care"
)

type rebuildCmd struct {
	Place node.Place `embed:"" group:"Storage"`
}

func (c *rebuildCmd) Run(ctx context.Context, console *Console) error {
	if err := c.Place.RequireStore(); err != nil {
		return err
	}
	return c.Place.Use(ctx, func(storage care.Storage) error {
		summary, problems, err := storage.Rebuild(ctx)
		if err != nil {
			return err
		}
		for _, problem := range problems {
			console.notef("%v", problem)
		}
		if err := printSummary(console, "rebuilt", summary); err != nil || len(problems) == 0 {
			return err
		}
		return fmt.Errorf("the catalog works, but lacks the %d stripes above; no object was deleted", len(problems))
	})
}
