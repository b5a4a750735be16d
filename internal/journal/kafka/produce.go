package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
)

// maxUnsentBytes bounds the records that wait for the brokers, those of callers who gave up included.
const maxUnsentBytes = 256 << 20

var errBacklog = errors.New("too much is waiting for the brokers")

// A producer has a client for one state of Kerf's own topic, since a client
// refuses a topic that was created anew, and is slow to see added partitions.
type producer struct {
	unsent atomic.Int64

	mu     sync.Mutex
	topic  topic
	limit  int32 // of a batch's bytes
	client *kgo.Client
}

func (p *producer) close() {
	if p.client != nil {
		p.client.Close()
	}
}

// Append implements journal.Producer.
func (j *Journal) Append(ctx context.Context, records []journal.Record) ([]int64, error) {
	t := j.topology.Load()
	var size int64
	for _, r := range records {
		if int(r.Partition) >= len(t.slots) || t.slots[r.Partition].topic != j.cfg.Topic {
			return nil, j.unavailable("append to", fmt.Errorf("it has no partition %d", r.Partition))
		}
		size += int64(len(r.Value))
	}
	attempt, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, limit, err := j.producerFor(attempt, t)
	var offsets []int64
	if err == nil {
		offsets, err = j.producer.send(attempt, client, t, records, size)
	}
	switch {
	case err == nil:
		return offsets, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, kerr.MessageTooLarge) && size > int64(limit)-batchOverhead:
		return nil, fault.TooLarge.Errorf("an entry is larger than the %d bytes that Kafka topic %s allows (%s)", limit, j.cfg.Topic, sizeSetting)
	}
	return nil, j.unavailable("append to", err)
}

// batchOverhead bounds what Kafka adds to a record that is alone in its batch.
const batchOverhead = 512

func (j *Journal) producerFor(ctx context.Context, t *topology) (*kgo.Client, int32, error) {
	p, now := &j.producer, t.topics[j.cfg.Topic]
	p.mu.Lock()
	client, limit, current := p.client, p.limit, p.topic == now
	p.mu.Unlock()
	if current {
		return client, limit, nil
	}
	limit, err := j.batchLimit(ctx)
	if err != nil {
		return nil, 0, err
	}
	client, err = j.newClient(
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(limit),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // records are compressed already
		kgo.ProducerLinger(0),                             // they gather while a request is in flight
		kgo.MaxBufferedRecords(1<<20),
		// A record must not land long after its retry, when the dedupe window has forgotten that.
		kgo.RecordDeliveryTimeout(requestTimeout), kgo.AllowIdempotentProduceCancellation(),
	)
	if err != nil {
		return nil, 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.topic != now {
		p.topic, p.limit, p.client, client = now, limit, client, p.client
	}
	if client != nil { // the old one, or ours if another call came first
		j.running.Go(func() {
			_ = pause(j.life, requestTimeout) // by then its callers have left
			client.Close()
		})
	}
	return p.client, p.limit, nil
}

// send produces the records and waits for them all.
func (p *producer) send(ctx context.Context, client *kgo.Client, t *topology, records []journal.Record, size int64) ([]int64, error) {
	if all := p.unsent.Add(size); all > maxUnsentBytes && all > size {
		p.unsent.Add(-size)
		return nil, errBacklog
	}
	// A record whose context ends fails the others in its partition's buffer, which are not this caller's.
	detached := context.WithoutCancel(ctx)
	offsets, results := make([]int64, len(records)), make(chan error, len(records))
	for i, r := range records {
		s := t.slots[r.Partition]
		client.TryProduce(detached, &kgo.Record{Topic: s.topic, Partition: s.partition, Value: bytes.Clone(r.Value)}, func(sent *kgo.Record, err error) {
			p.unsent.Add(-int64(len(sent.Value)))
			offsets[i] = s.base + sent.Offset
			results <- err
		})
	}
	for range records {
		select {
		case err := <-results:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, errors.New("the brokers did not answer in time")
		}
	}
	return offsets, nil
}
