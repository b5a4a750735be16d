package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/kerflog/kerf/cmd/node"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/rollup/care"
)

type verifyCmd struct {
	SetAside string     `placeholder:"DIR" help:"Move each damaged stripe to this folder. Queries then work again, without its lines."`
	Place    node.Place `embed:"" group:"Storage"`
}

func (c *verifyCmd) Run(ctx context.Context, console *Console) error {
	if err := errors.Join(c.Place.RequireCatalog(), c.Place.RequireStore()); err != nil {
		return err
	}
	return c.Place.Use(ctx, func(storage care.Storage) error {
		var damaged []care.Damage
		summary, err := storage.Verify(ctx, func(d care.Damage) error {
			damaged = append(damaged, d)
			console.notef("%v", d.Cause)
			for _, s := range d.Stripe.GetSections() {
				console.notef("  it has %d lines of tenant %s, app %s, from %s to %s", s.GetRows(), s.GetTenant(), s.GetApp(),
					time.Unix(0, s.GetMinTime()).UTC().Format(time.RFC3339), time.Unix(0, s.GetMaxTime()).UTC().Format(time.RFC3339))
			}
			return nil
		})
		if err == nil {
			err = printSummary(console, "checked", summary)
		}
		switch {
		case err != nil || len(damaged) == 0:
			return err
		case c.SetAside == "":
			return fault.Corrupt.Errorf("%d of the stripes are damaged: copy them back from a backup, or use --set-aside", len(damaged))
		case len(damaged) > 1 && int64(len(damaged)) == summary.Stripes:
			return fault.Corrupt.Errorf("no stripe is sound, so none was set aside: is this the catalog's store?")
		}
		return c.setAside(ctx, console, storage, damaged)
	})
}

func (c *verifyCmd) setAside(ctx context.Context, console *Console, storage care.Storage, damaged []care.Damage) error {
	if err := os.MkdirAll(c.SetAside, 0o700); err != nil {
		return err
	}
	for _, d := range damaged {
		file, err := os.OpenFile(filepath.Join(c.SetAside, d.Stripe.GetKey()), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_SYNC, 0o600)
		if err == nil {
			err = storage.SetAside(ctx, d, file)
		}
		if err != nil {
			return err
		}
		console.notef("set aside %s", file.Name())
	}
	return nil
}
