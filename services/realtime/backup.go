package realtime

import (
	"context"
	"log/slog"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/realtime/internal/backup"
)

// BackupDeps is what a backup works with.
type BackupDeps struct {
	Logger *slog.Logger
	// Journal shares the partitions among the backups, apart from the primaries.
	Journal journal.Consumer
	Catalog *catalog.Catalog
	Engine  *engine.Engine
	// Dir is for the files of uncommitted records. They have no names, and vanish with the process.
	Dir string
}

// A Backup answers for partitions while their primaries cannot. It never encodes or commits.
type Backup struct {
	owner[*backup.Partition]
	cfg    Config
	engine *engine.Engine
}

// NewBackup returns a backup, which does nothing until Run. It must have the primaries' dedupe settings.
func NewBackup(cfg Config, deps BackupDeps) *Backup {
	opts := backup.Options{Journal: deps.Journal, Catalog: deps.Catalog, Dir: deps.Dir, DedupeWindow: cfg.DedupeWindow, DedupeIDs: cfg.DedupeBatches}
	return &Backup{cfg: cfg, engine: deps.Engine, owner: owner[*backup.Partition]{
		journal: deps.Journal, logger: deps.Logger, shared: true,
		open: func(ctx context.Context, id uint32) (*backup.Partition, error) { return backup.Open(ctx, id, opts) },
	}}
}

// Replicas describes the backup's partitions, in order.
func (b *Backup) Replicas() []*clusterv1.Replica {
	replicas := b.owner.Replicas()
	for _, r := range replicas {
		r.Backup = true
	}
	return replicas
}

// Scan implements scan.Scanner, as Node.Scan does.
func (b *Backup) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	var view backup.View
	defer view.Close()
	tails, err := pinTails(ctx, &b.owner, b.cfg, req, func(ctx context.Context, p *backup.Partition, want *scanv1.TailRequest, scope scan.Scope) (*scanv1.Tail, error) {
		return p.Pin(ctx, want, req.GetTenant(), scope, &view)
	})
	if err != nil {
		return err
	}
	gap := scan.HasGap(tails)
	if err := emit(&scanv1.ScanResponse{Tails: tails}); err != nil || gap {
		return err
	}
	return view.Run(ctx, b.engine, req, emit)
}
