// Package rollup looks after stored logs: it merges small stripes, applies
// retention, carries out edits, and deletes the objects that nothing uses.
//
// None of it changes an answer. Queries apply edits and retention themselves
// (package internal/edit), and rollup only makes the stored bytes catch up. It
// keeps no state but the catalog's, so any number of instances may run.
package rollup

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/rollup/internal/api"
	"github.com/kerflog/kerf/services/rollup/internal/edits"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
	"github.com/kerflog/kerf/services/rollup/internal/worker"
)

// Config holds rollup's settings.
type Config struct {
	MaxStoredMiB int64         `name:"max-stored-mib" default:"0" help:"Delete the oldest logs, of any tenant, when all stripes take more than this; 0 never does."`
	EditDelay    time.Duration `name:"edit-delay" default:"15s" help:"How long an edit can be canceled before it changes stored bytes; at most 1h."`
	CollectGrace time.Duration `name:"collect-grace" default:"30m" help:"How long a replaced stripe outlives its use in a cluster. A query that runs for longer may fail."`
}

// Validate reports a setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.MaxStoredMiB < 0 || c.MaxStoredMiB > 1<<40:
		return errors.New("--max-stored-mib must be from 0 to 2^40")
	case c.EditDelay < 0 || c.EditDelay > time.Hour:
		return errors.New("--edit-delay must be from 0s to 1h")
	case c.CollectGrace < time.Second:
		return errors.New("--collect-grace must be at least 1s")
	}
	return nil
}

// Deps is what rollup needs from its process.
type Deps struct {
	Logger  *slog.Logger
	Meter   metric.Meter
	Catalog *catalog.Catalog
	Store   blob.Store
	// Journal is given if the process also ingests. Rollup slows down while it grows.
	Journal journal.Watcher
	// Scanner and Budget serve previews.
	Scanner scan.Scanner
	Budget  *budget.Pool
	// Flush returns once all that was acknowledged is in stripes.
	Flush   func(context.Context) error
	Sweeper *Sweeper
}

// A Service is one instance of rollup.
type Service struct {
	worker *worker.Worker
	api    *api.Service
}

// New returns a service.
func New(cfg Config, deps Deps) (*Service, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if deps.Meter == nil {
		deps.Meter = noop.Meter{}
	}
	manifests := &manifest.Keeper{Catalog: deps.Catalog, Store: deps.Store}
	w, err := worker.New(worker.Options{
		EditDelay: cfg.EditDelay, Grace: cfg.CollectGrace, MaxBytes: cfg.MaxStoredMiB << 20,
		Logger: deps.Logger, Meter: deps.Meter, Catalog: deps.Catalog, Store: deps.Store, Journal: deps.Journal,
		Manifests: manifests, Flush: deps.Flush, Swept: deps.Sweeper.sweptSince,
	})
	desk := &edits.Desk{Logger: deps.Logger, Catalog: deps.Catalog, Manifests: manifests, Scanner: deps.Scanner, Flush: deps.Flush, Wake: w.Wake}
	return &Service{worker: w, api: &api.Service{Desk: desk, Budget: deps.Budget}}, err
}

// Routes returns EditService, RetentionService and Loki's delete API.
func (s *Service) Routes() []route.Route { return s.api.Routes() }

// Run works in the background until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	s.worker.Run(ctx)
	return nil
}

// CatchUp does now all that Run would find to do, and returns.
func (s *Service) CatchUp(ctx context.Context) error {
	_, err := s.worker.CatchUp(ctx)
	return err
}
