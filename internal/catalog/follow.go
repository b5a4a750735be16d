package catalog

import (
	"context"
	"log/slog"
	"time"
)

const (
	followEvery   = time.Second
	followTimeout = 5 * time.Second
)

// Shared reports whether other processes may change the catalog.
func (c *Catalog) Shared() bool { return !c.opts.Exclusive }

// Follow keeps a copy of some documents fresh: it calls load every second until
// ctx ends, and logs when that starts to fail. If no other process can change
// them it returns at once, since the writer refreshes its own copy.
func (c *Catalog) Follow(ctx context.Context, logger *slog.Logger, what string, load func(context.Context) error) {
	for failing := false; c.Shared(); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(followEvery):
		}
		attempt, cancel := context.WithTimeout(ctx, followTimeout)
		err := load(attempt)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			logger.Warn("the catalog cannot be read, so its last copy stays in force", "of", what, "error", err)
		}
		failing = err != nil
	}
}
