package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	journalv1 "github.com/kerflog/kerf/gen/kerf/journal/v1"
	"github.com/kerflog/kerf/internal/journal"
)

const (
	// offsetBits is the width of Kafka's own offset within the journal's. The
	// bits above it hold the topic's place in the ledger.
	offsetBits = 48
	ledgerName = "kafka"
)

var errNoTopic = errors.New("the topic does not exist: create it, or restart Kerf, which does")

// A topic is what the brokers say of one.
type topic struct {
	id         string
	partitions int32
}

// An address names a partition in Kafka.
type address struct {
	topic     string
	partition int32
}

// A slot is a partition of the journal. A dormant one is the zero value.
type slot struct {
	address
	id   string // of the topic
	base int64  // added to Kafka's offsets
}

func (s slot) dormant() bool { return s.id == "" }

// position converts Kafka's offset and leader epoch. Epochs are kept one higher,
// so that the zero value means what Kafka's -1 does: unknown.
func (s slot) position(offset int64, epoch int32) journal.Position {
	return journal.Position{Topic: s.id, Offset: s.base + offset, Epoch: epoch + 1}
}

// A topology is the ledger applied to the topics that exist. It never changes.
type topology struct {
	topics  map[string]topic // by name
	slots   []slot
	layouts []journal.Layout
}

// followTopics keeps the topology current until ctx ends.
func (j *Journal) followTopics(ctx context.Context) {
	for failing := false; pause(ctx, refreshEvery) == nil; {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		_, err := j.refresh(attempt)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			j.deps.Logger.Error("cannot look up the journal's topics, and will keep trying", "error", err)
		}
		failing = err != nil
	}
}

// refresh returns the present topology. It needs the catalog only after a change.
func (j *Journal) refresh(ctx context.Context) (*topology, error) {
	old := j.topology.Load()
	topics, err := j.lookUp(ctx)
	if err != nil || old != nil && maps.Equal(topics, old.topics) {
		return old, err
	}
	doc, err := j.ledger.Update(ctx, "", ledgerName, func(l *journalv1.Ledger) error { return j.enter(ctx, l, topics) })
	if err != nil {
		return nil, err
	}
	next := j.apply(doc.Body, topics)
	if j.topology.CompareAndSwap(old, next) {
		j.report(old, next)
		j.reshaped.Broadcast()
	}
	return next, nil
}

// topicNames returns Kerf's own topic, then the sources.
func (j *Journal) topicNames() []string {
	names := []string{j.cfg.Topic}
	for _, s := range j.deps.Sources {
		names = append(names, s.Topic)
	}
	return names
}

// lookUp asks a broker, not the client's cache. A source may be missing.
func (j *Journal) lookUp(ctx context.Context) (map[string]topic, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range j.topicNames() {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, j.client)
	if err != nil {
		return nil, err
	}
	topics := map[string]topic{}
	for _, t := range resp.Topics {
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case t.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			return nil, fmt.Errorf("topic %s: %w", *t.Topic, err)
		case t.TopicID == [16]byte{}:
			return nil, errors.New("the brokers give no topic ids: Kerf needs Kafka 2.8 or later")
		default:
			topics[*t.Topic] = topic{topicID(t.TopicID), int32(len(t.Partitions))}
		}
	}
	if topics[j.cfg.Topic].partitions == 0 {
		return nil, errNoTopic
	}
	return topics, nil
}

// topicID spells an id as Kafka's tools do.
func topicID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// enter adds to the ledger what is new among the topics.
func (j *Journal) enter(ctx context.Context, l *journalv1.Ledger, topics map[string]topic) error {
	if len(l.GetTopics()) == 0 {
		snapshot, err := j.deps.Catalog.Snapshot(ctx)
		if err != nil {
			return err
		}
		// Rows from a local journal keep the lowest offsets.
		if id := snapshot.Position(0).Topic; id != "" {
			l.Topics = append(l.Topics, &journalv1.LedgerTopic{Id: id})
		}
	}
	for i, name := range j.topicNames() {
		t, exists := topics[name]
		if exists && topicIndex(l, t.id) < 0 {
			l.Topics = append(l.Topics, &journalv1.LedgerTopic{Id: t.id})
		}
		if !exists || l.GetTopics()[topicIndex(l, t.id)].GetPartitions() >= t.partitions {
			continue
		}
		l.Topics[topicIndex(l, t.id)].Partitions = t.partitions
		if i == 0 {
			name = ""
			l.Layouts = planLayouts(l.GetLayouts(), t.partitions, time.Now().Add(j.cfg.RoutingDelay))
		}
		for p := range t.partitions {
			if slotIndex(l, name, p) < 0 {
				l.Partitions = append(l.Partitions, &journalv1.LedgerPartition{Source: name, Partition: p})
			}
		}
	}
	return nil
}

// planLayouts makes the layouts end with one of so many partitions.
func planLayouts(layouts []*journalv1.LedgerLayout, partitions int32, start time.Time) []*journalv1.LedgerLayout {
	switch last := len(layouts) - 1; {
	case last < 0 || layouts[last].GetPartitions() > partitions: // the old layouts name partitions that are gone
		return []*journalv1.LedgerLayout{{Start: math.MinInt64, Partitions: partitions}}
	case layouts[last].GetPartitions() < partitions:
		return append(layouts, &journalv1.LedgerLayout{Start: max(start.UnixNano(), layouts[last].GetStart()), Partitions: partitions})
	}
	return layouts
}

func topicIndex(l *journalv1.Ledger, id string) int {
	return slices.IndexFunc(l.GetTopics(), func(t *journalv1.LedgerTopic) bool { return t.GetId() == id })
}

func slotIndex(l *journalv1.Ledger, source string, partition int32) int {
	return slices.IndexFunc(l.GetPartitions(), func(p *journalv1.LedgerPartition) bool {
		return p.GetPartition() == partition && p.GetSource() == source
	})
}

func (j *Journal) apply(l *journalv1.Ledger, topics map[string]topic) *topology {
	t := &topology{topics: topics, slots: make([]slot, len(l.GetPartitions()))}
	var own []uint32
	for i, p := range l.GetPartitions() {
		name := p.GetSource()
		if name == "" {
			name, own = j.cfg.Topic, append(own, uint32(i))
		}
		// The ledger's count, since the broker that answered may be behind another.
		if n := topicIndex(l, topics[name].id); n >= 0 && p.GetPartition() < l.GetTopics()[n].GetPartitions() {
			t.slots[i] = slot{address{name, p.GetPartition()}, topics[name].id, int64(n) << offsetBits}
		}
	}
	for _, layout := range l.GetLayouts() {
		t.layouts = append(t.layouts, journal.Layout{Start: layout.GetStart(), Partitions: own[:layout.GetPartitions()]})
	}
	return t
}

// report logs how the topics have changed. Old may be nil.
func (j *Journal) report(old, next *topology) {
	for _, name := range j.topicNames() {
		var was topic
		if old != nil {
			was = old.topics[name]
		}
		switch is, logger := next.topics[name], j.deps.Logger.With("topic", name); {
		case is.id == "" && (old == nil || was.id != ""):
			logger.Warn("a source topic does not exist, and will be read once it does")
		case was.id != "" && was.id != is.id:
			logger.Error("the topic was created anew", "old_id", was.id, "id", is.id)
		case old != nil && is.partitions > was.partitions:
			logger.Info("the topic has new partitions", "partitions", is.partitions)
		}
	}
}
