package realtime

import (
	"errors"
	"time"
)

// Config tunes realtime.
type Config struct {
	HeadMemoryMiB  int64         `name:"head-memory-mib" default:"384" help:"The most memory for rows that are not yet sealed into chunks. A third is used, and more only for hundreds of apps. Near the limit the largest heads are sealed; at it, ingest waits."`
	ChunkRows      int           `name:"chunk-rows" default:"65536" help:"Rows at which an app's head is sealed into a chunk."`
	IdleSeal       time.Duration `name:"idle-seal" default:"2s" help:"How long a sizeable head may go without a row before it is sealed."`
	StripeBytes    int64         `name:"stripe-bytes" default:"134217728" help:"Size at which a partition commits its stripe."`
	CommitAge      time.Duration `name:"commit-age" default:"5m" help:"Age of its oldest row at which a partition commits its stripe."`
	DedupeWindow   time.Duration `name:"dedupe-window" default:"15m" help:"How long a retried request is recognised and dropped."`
	DedupeBatches  int           `name:"dedupe-batches" default:"1000000" help:"Most batches that a partition remembers for that. Past it the window shortens."`
	CatchUpTimeout time.Duration `name:"catch-up-timeout" default:"30s" help:"How long a query waits for acknowledged lines to be read from the journal before it fails."`
}

// Validate checks the settings.
func (c Config) Validate() error {
	var errs []error
	check := func(ok bool, message string) {
		if !ok {
			errs = append(errs, errors.New(message))
		}
	}
	check(c.HeadMemoryMiB > 0, "head-memory-mib must be positive")
	check(c.ChunkRows > 0, "chunk-rows must be positive")
	check(c.IdleSeal > 0, "idle-seal must be positive")
	// A stripe overshoots by what was still in heads, and by as much again if commits fall behind.
	check(c.StripeBytes > 0 && c.StripeBytes <= 256<<20, "stripe-bytes must be from 1 to 268435456")
	check(c.CommitAge > 0, "commit-age must be positive")
	check(c.DedupeWindow > 0, "dedupe-window must be positive")
	check(c.DedupeBatches > 0, "dedupe-batches must be positive")
	check(c.CatchUpTimeout > 0, "catch-up-timeout must be positive")
	return errors.Join(errs...)
}
