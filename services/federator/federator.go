// Package federator answers reads.
//
// It has two halves. A [Scanner] runs one plan over every tier that holds the
// tenant's data, at one snapshot. A [Federator] serves the public APIs over any
// scanner: Loki's read API, an export for curl, and QueryService. Neither keeps
// state that a restart would lose, so any instance can serve any request.
package federator

import (
	"context"
	"slices"

	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/federator/internal/httpapi"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/rpcapi"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

// Config holds the settings of the public APIs.
type Config struct {
	Tail tail.Config `embed:""`
}

// Validate reports a setting that cannot work.
func (c Config) Validate() error { return c.Tail.Validate() }

// Deps is what the public APIs read from. A *Scanner is both a Scanner and a Feed.
type Deps struct {
	Scanner scan.Scanner
	Feed    tail.Feed
	// Budget is the memory that all queries share. Nil sets no limit.
	Budget *budget.Pool
}

// A Federator serves the public read APIs.
type Federator struct {
	reader *read.Reader
	tailer *tail.Tailer
}

// New returns a federator.
func New(cfg Config, deps Deps) *Federator {
	return &Federator{reader: read.New(deps.Scanner, deps.Budget), tailer: tail.New(cfg.Tail, deps.Scanner, deps.Feed, deps.Budget)}
}

// Routes returns the APIs' endpoints.
func (f *Federator) Routes() []route.Route {
	return slices.Concat(httpapi.Routes(f.reader, f.tailer), rpcapi.Routes(f.reader, f.tailer))
}

// Run waits for ctx to end, and then ends the live tails. They never finish by
// themselves, so end ctx before waiting for requests at shutdown.
func (f *Federator) Run(ctx context.Context) error {
	<-ctx.Done()
	f.tailer.Close()
	return nil
}
