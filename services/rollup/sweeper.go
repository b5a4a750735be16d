package rollup

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/kerflog/kerf/internal/catalog"
)

const (
	sweeperKind = "sweeper"
	// A process that is silent for this long is taken for gone. It sweeps when it returns.
	sweeperLease = time.Minute
	sweeperTick  = 500 * time.Millisecond
)

// A Sweeper empties a process's caches when an edit is about to be done. Every
// process runs one, whatever its roles. In a cluster each tells in a lease how
// far it has swept, and an edit waits for them all.
type Sweeper struct {
	Logger  *slog.Logger
	Catalog *catalog.Catalog
	// Sweep drops whatever the process has cached of objects that are gone.
	Sweep func(context.Context) error
}

// Run follows the catalog until ctx ends. A process that has the catalog to
// itself needs none of that: its rollup sweeps directly.
func (s *Sweeper) Run(ctx context.Context) error {
	if s.Catalog.Exclusive() {
		return nil
	}
	id := rand.Text()
	f := follower{Sweeper: s, lease: catalog.Lease{Kind: sweeperKind, Name: id, Holder: id}}
	for failing := false; ctx.Err() == nil; {
		err := f.step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.Logger.Warn("cannot follow edits and retention, and will keep trying", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(sweeperTick):
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.Catalog.Release(ctx, f.lease) // else it expires
	return nil
}

type follower struct {
	*Sweeper
	lease   catalog.Lease
	swept   int64 // the version at which the last sweep began
	renewed time.Time
}

func (f *follower) step(ctx context.Context) error {
	snapshot, err := f.Catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	lapsed := time.Since(f.renewed) > sweeperLease
	if lapsed || slices.ContainsFunc(snapshot.OpenEdits(), func(e catalog.Edit) bool { return e.GetSweepVersion() > f.swept }) {
		if err := f.Sweep(ctx); err != nil {
			return err
		}
		f.swept = snapshot.Version
	} else if time.Since(f.renewed) < sweeperLease/3 {
		return nil
	}
	f.lease.Body, f.renewed = strconv.AppendInt(nil, f.swept, 10), time.Now()
	if _, err = f.Catalog.Hold(ctx, f.lease, sweeperLease); err != nil {
		f.renewed = time.Time{}
	}
	return err
}

// sweptSince reports whether every live process has swept at or after a version.
func (s *Sweeper) sweptSince(ctx context.Context, version int64) (bool, error) {
	if s.Catalog.Exclusive() {
		err := s.Sweep(ctx)
		return err == nil, err
	}
	leases, err := s.Catalog.Leases(ctx, sweeperKind)
	return err == nil && !slices.ContainsFunc(leases, func(l catalog.Lease) bool {
		swept, err := strconv.ParseInt(string(l.Body), 10, 64)
		return err != nil || swept < version
	}), err
}
