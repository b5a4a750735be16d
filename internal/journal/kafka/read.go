package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kerflog/kerf/internal/journal"
)

const (
	// fetchBytes is what a reader asks for at a time. A larger batch comes all the same.
	fetchBytes = 2 << 20
	// maxInflatedBytes bounds a source's compressed batch.
	maxInflatedBytes = 256 << 20
	// idleBeat is how often a reader without records says how complete it is.
	idleBeat = time.Second
)

// A reader has a client of its own, so that a partition that is held up holds up no other.
type reader struct {
	journal   *Journal
	partition uint32
	slot      slot
	client    *kgo.Client // nil if the slot is dormant
	convert   Converter   // nil for Kerf's own topic

	start, next journal.Position
	complete    time.Time
	pending     []*kgo.Record
}

// Read implements journal.Consumer.
func (j *Journal) Read(ctx context.Context, partition uint32, from journal.Position) (journal.Reader, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r := &reader{journal: j, partition: partition, start: from, next: from}
	if err := r.open(ctx); err != nil {
		return nil, j.unavailable(fmt.Sprintf("open partition %d of", partition), err)
	}
	return r, nil
}

func (r *reader) open(ctx context.Context) error {
	j := r.journal
	t, err := j.refresh(ctx)
	if err != nil {
		return err
	}
	if int(r.partition) >= len(t.slots) {
		return errors.New("there is no such partition")
	}
	if r.slot = t.slots[r.partition]; r.slot.dormant() {
		return nil
	}
	if r.start, err = j.resume(ctx, r.slot, r.start); err != nil {
		return err
	}
	for _, source := range j.deps.Sources {
		if source.Topic == r.slot.topic {
			r.convert = source.NewConverter(r.slot.partition)
		}
	}
	r.next = r.start
	r.client, err = j.newClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.slot.topic: {
			r.slot.partition: kgo.NewOffset().At(r.start.Offset - r.slot.base).WithEpoch(r.start.Epoch - 1),
		}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // or the client would jump in silence
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // an end may lie past a transaction's marker
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes), kgo.MaxDecompressBatchBytes(maxInflatedBytes),
	)
	return err
}

// resume returns the position of the first record that a reader at from has not seen.
func (j *Journal) resume(ctx context.Context, s slot, from journal.Position) (journal.Position, error) {
	first, err := j.listOffsets(ctx, []slot{s}, earliest)
	if err != nil {
		return from, err
	}
	if from.Topic != s.id || from.Offset < first[0].Offset {
		return first[0], nil
	}
	if from.Epoch == 0 {
		last, err := j.listOffsets(ctx, []slot{s}, latest)
		if err != nil || from.Offset <= last[0].Offset {
			return from, err
		}
		return last[0], nil
	}
	// After an unclean election, the offsets past the end of from's epoch hold other records.
	var req kadm.OffsetForLeaderEpochRequest
	req.Add(s.topic, s.partition, from.Epoch-1)
	answers, err := kadm.NewClient(j.client).OffsetForLeaderEpoch(ctx, req)
	end, answered := answers[s.topic][s.partition]
	switch {
	case err != nil || end.Err != nil:
		return from, errors.Join(err, end.Err)
	case !answered || end.EndOffset < 0: // the brokers no longer know the epoch
		from.Epoch = 0
		return j.resume(ctx, s, from)
	case s.base+end.EndOffset < from.Offset:
		return s.position(max(end.EndOffset, first[0].Offset-s.base), -1), nil
	}
	return from, nil
}

func (r *reader) Start() journal.Position { return r.start }

func (r *reader) Next(ctx context.Context) (journal.Fetch, error) {
	if len(r.pending) == 0 {
		if err := r.poll(ctx); err != nil {
			return journal.Fetch{}, err
		}
	}
	var messages []journal.Message
	// A fetch stays within one epoch, so that any position inside it has the right one.
	for first := true; len(r.pending) > 0 && (first || r.pending[0].LeaderEpoch+1 == r.next.Epoch); first = false {
		record := r.pending[0]
		r.pending[0], r.pending = nil, r.pending[1:]
		r.next = r.slot.position(record.Offset+1, record.LeaderEpoch)
		if m, ok := r.message(record); ok {
			messages = append(messages, m)
		}
	}
	return journal.Fetch{Messages: messages, Next: r.next, Complete: r.complete}, nil
}

func (r *reader) message(record *kgo.Record) (m journal.Message, ok bool) {
	if record.Attrs.IsControl() {
		return m, false
	}
	m = journal.Message{Offset: record.Offset, Time: record.Timestamp, Value: record.Value}
	if r.convert != nil {
		// A source's producers set the time, and one from the future would empty the dedupe window.
		if now := time.Now(); m.Time.Unix() <= 0 || m.Time.After(now.Add(time.Minute)) {
			m.Time = now
		}
		if m.Value = r.convert(m); m.Value == nil {
			return m, false
		}
	} else if m.Time.After(r.complete) {
		r.complete = m.Time
	}
	m.Offset += r.slot.base
	return m, true
}

// poll waits for records, for at most idleBeat.
func (r *reader) poll(ctx context.Context) error {
	beat, cancel := context.WithTimeout(ctx, idleBeat)
	defer cancel()
	var fetches kgo.Fetches
	if r.client != nil {
		fetches = r.client.PollFetches(beat)
	} else {
		<-beat.Done()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var err error
	fetches.EachTopic(func(t kgo.FetchTopic) {
		if t.TopicID != [16]byte{} && topicID(t.TopicID) != r.slot.id {
			err = kerr.UnknownTopicID
		}
	})
	if err == nil {
		err = fetches.Err()
	}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return r.failure(err)
	}
	if r.pending = fetches.Records(); len(r.pending) == 0 || r.convert != nil {
		r.noteComplete(ctx)
	}
	if r.journal.topology.Load().slots[r.partition] != r.slot {
		return r.failure(kerr.UnknownTopicID)
	}
	return nil
}

// noteComplete moves complete up to a recent time at which the reader had every
// record. Brokers that are away only keep it from moving.
func (r *reader) noteComplete(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pollEvery)
	defer cancel()
	p, err := r.journal.look(ctx, idleBeat)
	if err == nil && int(r.partition) < len(p.ends) && r.next.Reached(p.ends[r.partition]) && p.began.After(r.complete) {
		r.complete = p.began
	}
}

func (r *reader) failure(err error) error {
	_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	if truncated || errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = fmt.Errorf("%w: %w", journal.ErrLost, err)
	}
	return r.journal.unavailable(fmt.Sprintf("read partition %d of", r.partition), err)
}

func (r *reader) Close() error {
	if r.client != nil {
		r.client.Close()
	}
	return nil
}
