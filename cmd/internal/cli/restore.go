package cli

import (
	"context"

	"github.com/kerflog/kerf/cmd/node"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/services/rollup/care"
)

type restoreCmd struct {
	From  string     `arg:"" placeholder:"DIR" help:"The folder or bucket of the backup."`
	Name  string     `placeholder:"NAME" help:"Which backup there. Unset means the newest."`
	Place node.Place `embed:"" group:"Storage"`
}

func (c *restoreCmd) Run(ctx context.Context, console *Console) error {
	return c.Place.Use(ctx, func(storage care.Storage) error {
		return c.Place.UseStore(ctx, c.From, func(from blob.Store) error {
			summary, err := storage.Restore(ctx, from, c.Name)
			if err != nil {
				return err
			}
			return printSummary(console, "restored", summary)
		})
	})
}
