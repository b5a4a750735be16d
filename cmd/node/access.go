package node

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/quota"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/server"
)

// checkExposure refuses a public address on a server that is plainly new and
// has no token, before it leaves a data folder behind.
func (c Config) checkExposure() error {
	if _, err := os.Stat(c.DataDir); errors.Is(err, fs.ErrNotExist) && c.Access.AdminTokenFile == "" && c.Backends.Catalog == "" {
		return c.Server.CheckWithoutTokens()
	}
	return nil
}

// listen loads the tokens and settings, which every role obeys, and binds the
// addresses that the tokens allow.
func (n *Node) listen(ctx context.Context) (err error) {
	catalog := n.storage.catalog
	n.guard, err = access.Open(ctx, n.cfg.Access, access.Deps{Logger: n.logger, Catalog: catalog, BehindProxy: n.cfg.Server.BehindAuthProxy})
	if err != nil {
		return err
	}
	if n.quotas, err = quota.Open(ctx, quota.Deps{Logger: n.logger, Catalog: catalog}); err != nil {
		return err
	}
	n.serve(n.guard.Routes()...)
	n.serve(n.quotas.Routes()...)
	n.inner = append(n.inner, n.guard.Run, n.quotas.Run)
	n.server, err = server.Listen(n.cfg.Server, server.Deps{Logger: n.logger, Meter: n.meter, Access: n.guard})
	return err
}

// guarded returns the scanner through which a role reads on a caller's behalf.
// It keeps each scan within the caller's token and its tenant's limits.
func (n *Node) guarded(s scan.Scanner) scan.Scanner { return access.Confine(n.quotas.Limit(s)) }

// NeedsTokens reports whether callers must show a token.
func (n *Node) NeedsTokens() bool { return n.guard.Required() }
