package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/kerflog/kerf/cmd/node"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/services/rollup/care"
)

type backupCmd struct {
	To      string     `arg:"" placeholder:"DIR" help:"A folder, or a bucket's URL. Stripes that an earlier backup left there are not copied again."`
	Prune   bool       `help:"Then delete the earlier backups there, and with them what edits and retention have removed."`
	NoFlush bool       `help:"Do not first ask the server to commit its newest lines."`
	Place   node.Place `embed:"" group:"Storage"`
	remote
}

func (c *backupCmd) Run(ctx context.Context, console *Console) error {
	if err := c.Place.RequireCatalog(); err != nil {
		return err
	}
	if err := c.flush(ctx, console); err != nil {
		return err
	}
	return c.Place.Use(ctx, func(storage care.Storage) error {
		return c.Place.UseStore(ctx, c.To, func(to blob.Store) error {
			name, summary, err := storage.Backup(ctx, to)
			if err == nil {
				err = printSummary(console, "saved "+name, summary)
			}
			if err != nil || !c.Prune {
				return err
			}
			return care.Prune(ctx, to, name)
		})
	})
}

// flush has the server put all that it has acknowledged in stripes.
func (c *backupCmd) flush(ctx context.Context, console *Console) error {
	if c.NoFlush {
		return nil
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(c.Addr)+"/flush", nil)
	if err != nil {
		return err
	}
	res, err := c.httpClient().Do(req)
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		console.notef("no server answers at %s: unless it was stopped in good order, the backup lacks its last few minutes", c.Addr.redacted())
		return nil
	} else if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		why, _ := io.ReadAll(io.LimitReader(res.Body, 1<<10))
		return fmt.Errorf("the server did not flush (--no-flush goes on without): %s: %s", res.Status, why)
	}
	return nil
}

func printSummary(console *Console, did string, s care.Summary) error {
	_, err := fmt.Fprintf(console.Out, "%s: %d lines in %d stripes of %d bytes\n", did, s.Lines, s.Stripes, s.Bytes)
	return err
}
