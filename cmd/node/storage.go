package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/blob/cloud"
	"github.com/kerflog/kerf/internal/blob/diskcache"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/postgres"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/kafka"
	"github.com/kerflog/kerf/internal/journal/local"
	"github.com/kerflog/kerf/internal/journal/source"
	"github.com/kerflog/kerf/internal/vfs"
)

// sweepEvery is how long the disk cache may keep a stripe that another process deleted.
const sweepEvery = time.Minute

// Backends says where the journal, the catalog and the stripes are. By default all are in the data folder.
type Backends struct {
	Catalog      string       `name:"catalog" placeholder:"URL" help:"Keep the catalog in PostgreSQL (postgres://USER@HOST/DATABASE), or in this SQLite file, which the processes of one machine may share."`
	Store        string       `name:"store" placeholder:"URL" help:"Keep the stripes in a bucket (s3://BUCKET/PREFIX?region=REGION, azblob://CONTAINER or gs://BUCKET), or in this folder."`
	DiskCacheMiB int64        `name:"disk-cache-mib" default:"10240" help:"Space in the data folder for the bytes of a bucket's stripes."`
	Kafka        kafka.Config `embed:""`
	Sources      []string     `name:"kafka-sources" placeholder:"TOPIC:FORMAT[:TENANT]" help:"Also read these topics, which others write as otlp_proto, otlp_json or jsonl."`
}

// Validate checks the settings. It never quotes a URL, which may hold a password.
func (b Backends) Validate() error {
	scheme, _, _ := strings.Cut(b.Catalog, "://")
	switch {
	case isURL(b.Catalog) && scheme != "postgres" && scheme != "postgresql", !isURL(b.Catalog) && strings.Contains(b.Catalog, "="):
		return errors.New("--catalog must be a postgres:// URL or the path of an SQLite file")
	case b.DiskCacheMiB < 1 || b.DiskCacheMiB > 16<<20:
		return errors.New("--disk-cache-mib must be from 1 to 16777216")
	case len(b.Sources) > 0 && len(b.Kafka.Brokers) == 0:
		return errors.New("--kafka-sources needs --kafka-brokers")
	case isURL(b.Catalog) && (b.Store == "" || len(b.Kafka.Brokers) == 0):
		return errors.New("a catalog in PostgreSQL needs --kafka-brokers and --store, since all who share it must see the same journal and stripes")
	}
	_, err := b.sources()
	return errors.Join(err, b.Kafka.Validate())
}

func isURL(place string) bool { return strings.Contains(place, "://") }

func (b Backends) sources() (list []source.Source, err error) {
	for _, text := range b.Sources {
		s, err := source.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("--kafka-sources: %w", err)
		}
		if s.Topic == b.Kafka.Topic || slices.ContainsFunc(list, func(o source.Source) bool { return o.Topic == s.Topic }) {
			return nil, fmt.Errorf("--kafka-sources: topic %s is read already", s.Topic)
		}
		list = append(list, s)
	}
	return list, nil
}

// storage is the three places where a node's state lives.
type storage struct {
	journal journal.Journal
	catalog *catalog.Catalog
	store   blob.Store

	// With Kafka only: the journal in the backups' consumer group, and where gateways send entries.
	backups journal.Consumer
	layouts func() []journal.Layout
	// With a bucket only: the store.
	diskCache *diskcache.Cache

	logger *slog.Logger
	meter  metric.Meter
	opened []io.Closer
}

// open opens the storage, with its local parts in dir. Call close also after an error.
func (s *storage) open(ctx context.Context, dir string, cfg Backends, logger *slog.Logger, meter metric.Meter) error {
	s.logger, s.meter = logger, meter
	// Logs hold secrets, so other users of the machine stay out.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// This comes first, since its lock keeps a second process out of the folder.
	if err := s.openFolder(dir, cfg); err != nil {
		return err
	}
	if err := s.openCatalog(ctx, dir, cfg.Catalog); err != nil {
		return err
	}
	if err := s.openStore(ctx, dir, cfg); err != nil {
		return err
	}
	if j, ok := s.journal.(*local.Journal); ok {
		return s.continueOffsets(ctx, j)
	}
	return s.openKafka(ctx, cfg)
}

// continueOffsets has a new journal go on where the catalog's last one ended, as
// after a restore. Live tail tells new rows from old by their offsets.
func (s *storage) continueOffsets(ctx context.Context, j *local.Journal) error {
	checkpoint, err := s.catalog.Checkpoint(ctx, 0)
	if err != nil {
		return err
	}
	return j.StartAt(ctx, 0, checkpoint.Position.Offset)
}

// openFolder opens the local journal or, with Kafka, only takes its lock.
func (s *storage) openFolder(dir string, cfg Backends) error {
	dir = filepath.Join(dir, "journal")
	if len(cfg.Kafka.Brokers) == 0 {
		j, err := local.Open(vfs.OS{}, dir, local.Options{Logger: s.logger})
		if err != nil {
			return fmt.Errorf("open the journal: %w", err)
		}
		s.journal, s.opened = j, append(s.opened, j)
		return nil
	}
	lock, err := local.Retire(vfs.OS{}, dir)
	if err == nil {
		s.opened = append(s.opened, lock)
	}
	return err
}

func (s *storage) openCatalog(ctx context.Context, dir, place string) (err error) {
	if isURL(place) {
		s.catalog, err = postgres.Open(ctx, place, catalog.Options{})
	} else {
		s.catalog, err = sqlite.Open(ctx, cmp.Or(place, filepath.Join(dir, "catalog.db")), catalog.Options{Exclusive: place == ""})
	}
	if err == nil {
		s.opened = append(s.opened, s.catalog)
	}
	return err
}

func (s *storage) openStore(ctx context.Context, dir string, cfg Backends) error {
	if !isURL(cfg.Store) {
		store, err := blob.OpenDir(vfs.OS{}, cmp.Or(cfg.Store, filepath.Join(dir, "stripes")))
		if err == nil {
			s.store, s.opened = store, append(s.opened, store)
		}
		return err
	}
	bucket, err := cloud.Open(ctx, cfg.Store, filepath.Join(dir, "uploads"))
	if err != nil {
		return err
	}
	s.opened = append(s.opened, bucket)
	if s.diskCache, err = diskcache.Open(bucket, diskcache.Options{
		FS: vfs.OS{}, Dir: filepath.Join(dir, "cache"), MaxBytes: cfg.DiskCacheMiB << 20, Meter: s.meter,
	}); err == nil {
		s.store, s.opened = s.diskCache, append(s.opened, s.diskCache)
	}
	return err
}

func (s *storage) openKafka(ctx context.Context, cfg Backends) error {
	sources, err := cfg.sources()
	if err != nil {
		return err
	}
	rejected, err := source.NewCounter(s.meter)
	if err != nil {
		return err
	}
	deps := kafka.Deps{Logger: s.logger, Catalog: s.catalog}
	for _, src := range sources {
		deps.Sources = append(deps.Sources, kafka.Source{Topic: src.Topic, NewConverter: func(partition int32) kafka.Converter {
			return src.NewConverter(partition, rejected).Convert
		}})
	}
	j, err := kafka.Open(ctx, cfg.Kafka, deps)
	if err == nil {
		s.journal, s.backups, s.layouts, s.opened = j, j.InGroup(cfg.Kafka.Group+"-backup"), j.Layouts, append(s.opened, j)
	}
	return err
}

// sweep erases deleted stripes from the disk cache, if there is one, until ctx ends.
func (s *storage) sweep(ctx context.Context) error {
	for s.diskCache != nil && ctx.Err() == nil {
		if err := s.diskCache.Sweep(ctx, s.catalog.Keys); err != nil && ctx.Err() == nil {
			s.logger.Warn("cannot erase deleted stripes from the disk cache", "error", err)
		}
		select {
		case <-time.After(sweepEvery):
		case <-ctx.Done():
		}
	}
	return nil
}

func (s *storage) close() (err error) {
	for _, part := range slices.Backward(s.opened) {
		err = errors.Join(err, part.Close())
	}
	return err
}
