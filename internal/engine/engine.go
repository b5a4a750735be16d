// Package engine runs a plan over the heads and sections that one node holds.
//
// The data is cut into pieces: chunks, and stretches of heads. Workers take one
// piece at a time, so a query uses every core and yields to other tenants
// between pieces. For a chunk a worker asks, cheapest first:
//
//  1. its time range, streams and id filter: can any row be in the result?
//  2. its stored counts and the cache of partial aggregates: is the answer known?
//  3. the column path (packages probe and sieve): which rows pass, judging by
//     their form and a few of their columns?
//  4. the plain path (package plain), for the rows that are left in doubt.
//
// Heads always take the plain path, and so do the rows that a log query returns.
package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/fair"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
)

// Config sizes an engine. The zero value uses every core and caches nothing.
type Config struct {
	Threads         int   `name:"threads" default:"0" help:"Cores that queries share; 0 means all. Further work waits its tenant's turn."`
	PartialCacheMiB int64 `name:"partial-cache-mib" default:"32" help:"Memory for partial aggregates of stored chunks, which let a dashboard read only what is new; 0 turns the cache off."`
	// PlainOnly turns off indexes, stored counts and the column path, for tests that hold them to the plain path's answers.
	PlainOnly bool `kong:"-"`
}

// Validate refuses negative sizes.
func (c Config) Validate() error {
	if c.Threads < 0 || c.PartialCacheMiB < 0 {
		return errors.New("query threads and the partial cache size cannot be negative")
	}
	return nil
}

// An Engine is safe for concurrent use. A process needs only one.
type Engine struct {
	plainOnly bool
	queue     *fair.Queue
	partials  *partialCache
}

// New returns an engine.
func New(cfg Config) *Engine {
	return &Engine{
		plainOnly: cfg.PlainOnly,
		queue:     fair.NewQueue(cmp.Or(cfg.Threads, runtime.GOMAXPROCS(0))),
		partials:  newPartialCache(cfg.PartialCacheMiB << 20),
	}
}

// ClearCache drops the cached partial aggregates.
func (e *Engine) ClearCache() {
	if e.partials != nil {
		e.partials.entries.InvalidateAll()
	}
}

// Input is one tenant's data, each row once.
type Input struct {
	Heads    []*chunk.Rows
	Sections []*stripe.Section
	// Versions has the catalog version that each section reflects, which says
	// which of the request's edits it lacks. It is nil for uncommitted data.
	Versions []int64
	// Datacenter goes in the place of each row.
	Datacenter string
}

// Run streams the result of the request's plan to emit, ending with its statistics.
func (e *Engine) Run(ctx context.Context, req *scanv1.ScanRequest, in Input, emit scan.Emit) error {
	j, err := newJob(e, req, in)
	if err != nil {
		return err
	}
	defer j.close()
	switch output := req.GetPlan().GetOutput().(type) {
	case *planv1.Plan_Rows:
		err = j.rows(ctx, output.Rows, emit)
	case *planv1.Plan_Aggregate:
		err = j.aggregate(ctx, output.Aggregate, emit)
	case *planv1.Plan_Streams:
		err = j.streams(ctx, emit)
	case *planv1.Plan_Patterns:
		err = j.patterns(ctx, output.Patterns, emit)
	default:
		err = fault.Invalid.Errorf("the plan asks for no output that this version knows")
	}
	if err != nil {
		return err
	}
	return emit(&scanv1.ScanResponse{Stats: j.stats()})
}
