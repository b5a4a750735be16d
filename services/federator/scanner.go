package federator

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/federator/internal/fanout"
	"github.com/kerflog/kerf/services/federator/internal/results"
)

// ScanConfig tunes a Scanner.
type ScanConfig struct {
	ResultCacheMiB int64 `name:"result-cache-mib" default:"32" help:"Memory for the results of recent scans. One result may take a quarter of it; 0 turns the cache off."`
	StaleReads     bool  `name:"stale-reads" help:"Let queries answer without first waiting for all that has been acknowledged."`
}

// Validate checks the settings.
func (c ScanConfig) Validate() error {
	if c.ResultCacheMiB < 0 {
		return errors.New("result-cache-mib must not be negative")
	}
	return nil
}

// ScanDeps is what a Scanner works with. Realtime and Historical each stand for
// their whole tier: one node in one process, or a router to many.
type ScanDeps struct {
	Meter      metric.Meter
	Catalog    *catalog.Catalog
	Journal    journal.Watcher
	Realtime   scan.Pinner
	Historical scan.Scanner
	// Patience, if set, returns for each scan a function that says whether to plan it again after an error.
	Patience func(context.Context) func(error) bool
}

// A Scanner is the scan.Scanner of all of a datacenter's logs, and the source of live tail.
type Scanner struct {
	planner  fanout.Planner
	results  *results.Cache
	patience func(context.Context) func(error) bool
}

// NewScanner returns a Scanner.
func NewScanner(cfg ScanConfig, deps ScanDeps) (*Scanner, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if deps.Meter == nil {
		deps.Meter = noop.Meter{}
	}
	cache, err := results.New(cfg.ResultCacheMiB<<20, deps.Meter)
	if err != nil {
		return nil, err
	}
	return &Scanner{results: cache, patience: deps.Patience, planner: fanout.Planner{
		Catalog: deps.Catalog, Journal: deps.Journal, Realtime: deps.Realtime, Historical: deps.Historical,
		Consistent: !cfg.StaleReads,
	}}, nil
}

// Scan implements scan.Scanner.
func (s *Scanner) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	if s.patience == nil {
		return s.attempt(ctx, req, emit)
	}
	return scan.Retry(ctx, scan.Func(s.attempt), req, emit, s.patience(ctx))
}

func (s *Scanner) attempt(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	view, err := s.planner.Plan(ctx, req)
	if err != nil {
		return err
	}
	defer view.Close()
	// This goes first, since a caller that has all the rows it wants stops listening.
	if err := emit(&scanv1.ScanResponse{CompleteUntil: view.CompleteUntil}); err != nil {
		return err
	}
	if results.Cacheable(req) {
		return s.results.Do(ctx, req, view.Data(), view.Run, emit)
	}
	return view.Run(ctx, emit)
}

// ClearCache drops the cached results.
func (s *Scanner) ClearCache() { s.results.Clear() }

// Positions returns, by partition, the journal offset that follows all that has
// been acknowledged. Rows keep their offsets for ever, so scans of adjoining
// Plan.arrivals ranges see each row once.
func (s *Scanner) Positions(ctx context.Context) ([]int64, error) {
	ends, err := s.planner.Journal.Ends(ctx)
	return offsets(ends), err
}

// Wait returns the positions once they differ from past.
func (s *Scanner) Wait(ctx context.Context, past []int64) ([]int64, error) {
	ends, err := s.planner.Journal.Ends(ctx)
	for err == nil && slices.Equal(trimZeros(offsets(ends)), trimZeros(past)) {
		ends, err = s.planner.Journal.Wait(ctx, ends)
	}
	return offsets(ends), err
}

func offsets(positions []journal.Position) []int64 {
	list := make([]int64, len(positions))
	for i, p := range positions {
		list[i] = p.Offset
	}
	return list
}

// trimZeros drops the last partitions while they are empty: whether a caller knows of them makes no difference.
func trimZeros(offsets []int64) []int64 {
	for len(offsets) > 0 && offsets[len(offsets)-1] == 0 {
		offsets = offsets[:len(offsets)-1]
	}
	return offsets
}
