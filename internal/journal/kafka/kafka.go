// Package kafka keeps the journal in Kafka.
//
// The journal is Kerf's own topic and any sources, which are topics that others
// write. The rest of Kerf sees one list of partitions, whose offsets only rise.
// A ledger in the catalog makes that so for every process alike:
//
//   - It numbers the partitions of all topics in the order in which they appeared.
//   - It gives each topic id a range of offsets above all earlier ones. Offsets
//     order rows and bound the rounds of a live tail, so those of a topic that is
//     created anew must not start over.
//   - It says from which entry time gateways use added partitions.
//
// A partition whose topic is gone is dormant: it is empty, and goes to whoever
// has the first partition of Kerf's own topic.
//
// Consumer groups only share out partitions. No offset is committed to Kafka.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	journalv1 "github.com/kerflog/kerf/gen/kerf/journal/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/notify"
)

const (
	// requestTimeout is how long a caller waits for brokers that are away.
	requestTimeout = 10 * time.Second
	// refreshEvery is how soon an idle process notices a change of topics.
	refreshEvery = 2 * time.Second
)

// A Source is a topic that others write.
type Source struct {
	Topic string
	// NewConverter is called for each reader of one of its partitions.
	NewConverter func(partition int32) Converter
}

// A Converter turns a source's message, with Kafka's own offset, into one of
// Kerf's records. It must give the same rows each time. Nil skips the message.
type Converter func(journal.Message) []byte

// Deps is what a journal works with.
type Deps struct {
	Logger  *slog.Logger
	Catalog *catalog.Catalog
	Sources []Source
}

// A Journal is a journal.Journal.
type Journal struct {
	cfg     Config
	deps    Deps
	options []kgo.Opt
	client  *kgo.Client // asks about topics and offsets
	ledger  catalog.Collection[*journalv1.Ledger]

	life    context.Context // ends with Close
	stop    context.CancelFunc
	running sync.WaitGroup

	topology atomic.Pointer[topology]
	reshaped notify.Signal // the topology has changed
	watcher  watcher
	producer producer
}

// Open connects to the brokers, and creates the topic if it is missing.
func Open(ctx context.Context, cfg Config, deps Deps) (*Journal, error) {
	deps.Logger = cmp.Or(deps.Logger, slog.New(slog.DiscardHandler))
	j := &Journal{cfg: cfg, deps: deps, ledger: catalog.NewCollection[*journalv1.Ledger](deps.Catalog, "journal")}
	if err := j.connect(ctx); err != nil {
		return nil, fmt.Errorf("open topic %s at %s: %w", cfg.Topic, strings.Join(cfg.Brokers, ","), err)
	}
	j.life, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	j.running.Go(func() { j.followTopics(j.life) })
	return j, nil
}

func (j *Journal) connect(ctx context.Context) (err error) {
	if j.options, err = j.cfg.clientOptions(); err != nil {
		return err
	}
	if j.client, err = j.newClient(); err != nil {
		return err
	}
	if err = j.ensureTopic(ctx); err != nil {
		j.client.Close()
	}
	return err
}

func (j *Journal) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(j.options, opts)...)
}

// Close disconnects. Every other call must have returned.
func (j *Journal) Close() error {
	j.stop()
	j.running.Wait()
	j.producer.close()
	j.client.Close()
	return nil
}

// Partitions implements journal.Watcher. It counts those of sources too, so a
// producer must go by Layouts.
func (j *Journal) Partitions() int { return len(j.topology.Load().slots) }

// Layouts returns the partitions that take appends, oldest layout first.
func (j *Journal) Layouts() []journal.Layout { return j.topology.Load().layouts }

// Trim implements journal.Consumer, and leaves the work to the topic's
// retention: a catalog that fails over may forget its last commits, and other
// consumers may still want the records.
func (j *Journal) Trim(context.Context, uint32, journal.Position) error { return nil }

// pause waits, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
