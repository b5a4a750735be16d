package cli

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"github.com/kerflog/kerf/cmd/internal/config"
	"github.com/kerflog/kerf/cmd/node"
	"github.com/kerflog/kerf/internal/build"
	"github.com/kerflog/kerf/internal/telemetry"
)

type serveCmd struct {
	Config string           `placeholder:"FILE" help:"A YAML file of settings, named as these flags are. Flags and variables override it."`
	Node   node.Config      `embed:""`
	Log    telemetry.Config `embed:""`
}

func (c *serveCmd) BeforeResolve(parsed *kong.Context) error { return config.LoadFile(parsed) }

func (c *serveCmd) Run(ctx context.Context, console *Console) error {
	logger := c.Log.Logger(console.Err)
	slog.SetDefault(logger)
	cfg := c.Node.Sized()
	debug.SetMemoryLimit(cfg.Memory.GoLimitBytes())

	n, err := node.Open(ctx, cfg, logger)
	if err != nil {
		return err
	}
	logger.Info("started", "version", build.Version, "listen", n.Addrs(), "data_dir", cfg.DataDir, "memory_mib", cfg.Memory.TotalMiB)
	printBanner(console.Out, n.Addrs(), cfg.Server.TLSCert != "", n.NeedsTokens())
	err = errors.Join(n.Run(ctx), n.Close())
	logger.Info("stopped")
	return err
}
