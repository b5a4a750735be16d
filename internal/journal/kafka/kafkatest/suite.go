package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/journaltest"
	"github.com/kerflog/kerf/internal/journal/kafka"
)

// Run runs the journal suite on a broker, and the cases that only Kafka has.
func Run(t *testing.T, brokers ...string) {
	journaltest.Run(t, func(t *testing.T) journal.Journal { return newRig(t, brokers).open() })
	for name, test := range map[string]func(*testing.T, *rig){
		"the largest entry fits a topic made by others": testLargestEntry,
		"offsets rise over a topic made anew":           testRecreated,
		"a reader says where lost records end":          testOutOfRange,
		"added partitions are used from a later time":   testAddedPartitions,
		"groups share partitions independently":         testGroups,
		"a source is read up to its end":                testSource,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, brokers))
		})
	}
}

// A rig is one topic and its catalog.
type rig struct {
	t    *testing.T
	cfg  kafka.Config
	deps kafka.Deps
}

func newRig(t *testing.T, brokers []string) *rig {
	return &rig{t, Config(brokers...), kafka.Deps{Catalog: Catalog(t)}}
}

func (r *rig) open() *kafka.Journal { return Open(r.t, r.cfg, r.deps) }

// Client returns a client that produces to the partition that a record names.
func Client(t testing.TB, brokers []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// CreateTopic creates a topic with the broker's defaults, in place of any of that name.
func CreateTopic(t testing.TB, brokers []string, name string, partitions int32) {
	t.Helper()
	admin := kadm.NewClient(Client(t, brokers))
	if _, err := admin.DeleteTopic(t.Context(), name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		check(t, err)
	}
	created, err := admin.CreateTopic(t.Context(), partitions, 1, nil, name)
	check(t, err)
	eventually(t, "the broker knows the topic", func() bool {
		topics, err := admin.ListTopics(t.Context(), name)
		return err == nil && topics[name].ID == created.ID
	})
}

// AddPartitions adds partitions to a topic.
func AddPartitions(t testing.TB, brokers []string, name string, count int) {
	t.Helper()
	answers, err := kadm.NewClient(Client(t, brokers)).CreatePartitions(t.Context(), count, name)
	check(t, errors.Join(err, answers.Error()))
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func ends(t *testing.T, j journal.Watcher) []journal.Position {
	t.Helper()
	ends, err := j.Ends(t.Context())
	check(t, err)
	return ends
}

// owned follows which partitions a consumer has, until stop.
func owned(t *testing.T, c journal.Consumer) (count func() int, stop func()) {
	var mu sync.Mutex
	var running sync.WaitGroup
	have := map[uint32]bool{}
	note := func(change func()) int {
		mu.Lock()
		defer mu.Unlock()
		change()
		return len(have)
	}
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() {
		if err := c.Assign(ctx, func(ctx context.Context, p uint32) {
			note(func() { have[p] = true })
			<-ctx.Done()
			note(func() { delete(have, p) })
		}); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return func() int { return note(func() {}) }, stop
}

func testLargestEntry(t *testing.T, r *rig) {
	CreateTopic(t, r.cfg.Brokers, r.cfg.Topic, 1)
	j, value := r.open(), make([]byte, 16<<20+128<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	eventually(t, "the broker applies the new limit", func() bool {
		_, err := j.Append(t.Context(), []journal.Record{{Value: value}})
		return err == nil
	})
	journaltest.WantValues(t, j, 0, journal.Position{}, string(value))
}

func testRecreated(t *testing.T, r *rig) {
	j := r.open()
	count, _ := owned(t, j)
	journaltest.Append(t, j, 0, "a", "b", "c")
	before := ends(t, j)[0]
	reader, err := j.Read(t.Context(), 0, before)
	check(t, err)
	defer reader.Close()

	CreateTopic(t, r.cfg.Brokers, r.cfg.Topic, 2)
	for err == nil {
		_, err = reader.Next(t.Context())
	}
	if !errors.Is(err, journal.ErrLost) {
		t.Fatalf("the reader ended with %v", err)
	}
	eventually(t, "the new topic is seen", func() bool {
		now, err := j.Ends(t.Context())
		return err == nil && now[0].Topic != before.Topic
	})
	offsets := journaltest.Append(t, j, 0, "d", "e", "f", "g")
	for _, j := range []*kafka.Journal{j, r.open()} {
		values, read := journaltest.Read(t, j, 0, before)
		if !slices.Equal(values, []string{"d", "e", "f", "g"}) || !slices.Equal(read, offsets) || read[0] < before.Offset {
			t.Errorf("read %q at %v, appended at %v, after an end of %d", values, read, offsets, before.Offset)
		}
		if layouts := j.Layouts(); len(layouts) != 1 || len(layouts[0].Partitions) != 2 {
			t.Errorf("the layouts are %v", layouts)
		}
		journaltest.WantValues(t, j, 2, journal.Position{})
	}
	eventually(t, "the dormant partition has an owner too", func() bool { return count() == 3 })
}

func testOutOfRange(t *testing.T, r *rig) {
	j := r.open()
	journaltest.Append(t, j, 0, "a", "b", "c", "d")
	var cut kadm.Offsets
	cut.AddOffset(r.cfg.Topic, 0, 3, -1)
	_, err := kadm.NewClient(Client(t, r.cfg.Brokers)).DeleteRecords(t.Context(), cut)
	check(t, err)
	id := ends(t, j)[0].Topic
	for from, want := range map[journal.Position]int64{
		{Topic: id, Offset: 1}: 3, {Topic: id, Offset: 4, Epoch: 1}: 4, {Topic: id, Offset: 50}: 4, {Topic: id, Offset: 50, Epoch: 1}: 4,
	} {
		reader, err := j.Read(t.Context(), 0, from)
		check(t, err)
		if got := reader.Start().Offset; got != want {
			t.Errorf("a reader from %v starts at %d, want %d", from, got, want)
		}
		check(t, reader.Close())
	}
}

func testAddedPartitions(t *testing.T, r *rig) {
	j := r.open()
	count, _ := owned(t, j)
	journaltest.Append(t, j, 0, "a")
	eventually(t, "all partitions are assigned", func() bool { return count() == 3 })
	added := time.Now()
	AddPartitions(t, r.cfg.Brokers, r.cfg.Topic, 2)
	eventually(t, "the new ones are too", func() bool { return count() == 5 })
	layouts, others := j.Layouts(), r.open().Layouts()
	if len(layouts) != 2 || len(layouts[1].Partitions) != 5 || layouts[1].Start < added.Add(r.cfg.RoutingDelay).UnixNano() ||
		fmt.Sprint(layouts) != fmt.Sprint(others) {
		t.Errorf("two processes have the layouts %v and %v", layouts, others)
	}
	journaltest.Append(t, j, 4, "b")
	journaltest.WantValues(t, j, 4, journal.Position{}, "b")
}

func testGroups(t *testing.T, r *rig) {
	j := r.open()
	first, _ := owned(t, j)
	second, stop := owned(t, r.open())
	backup, _ := owned(t, j.InGroup(r.cfg.Group+"-backup"))
	eventually(t, "both groups have shared all out", func() bool { return first()*second() == 2 && backup() == 3 })
	stop()
	eventually(t, "the member that stays has all", func() bool { return first() == 3 })
}

func testSource(t *testing.T, r *rig) {
	source := r.cfg.Topic + "-source"
	r.deps.Sources = []kafka.Source{{Topic: source, NewConverter: func(partition int32) kafka.Converter {
		return func(m journal.Message) []byte { return fmt.Appendf(nil, "%s at %d/%d", m.Value, partition, m.Offset) }
	}}}
	j := r.open()
	count, _ := owned(t, j)
	CreateTopic(t, r.cfg.Brokers, source, 2)
	client := Client(t, r.cfg.Brokers, kgo.TransactionalID(source))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(t, client.BeginTransaction())
		check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: source, Partition: 1, Value: fmt.Append(nil, outcome)}).FirstErr())
		check(t, client.EndTransaction(t.Context(), outcome))
	}
	eventually(t, "both transactions have ended", func() bool {
		now := ends(t, j)
		return count() == 5 && len(now) == 5 && now[4].Offset&0xff == 4
	})
	journaltest.WantValues(t, j, 4, journal.Position{}, "true at 1/2")
	if _, err := j.Append(t.Context(), []journal.Record{{Partition: 4}}); err == nil || len(j.Layouts()[0].Partitions) != 3 {
		t.Errorf("a source takes appends: %v, %v", err, j.Layouts())
	}
}
