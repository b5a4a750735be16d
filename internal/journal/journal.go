// Package journal is the durable, partitioned log between the gateway and
// realtime. A push is acknowledged once it is in the journal.
//
// The model is Kafka's. A partition is a sequence of records with rising
// offsets, which may have gaps. The journal does not know how far its consumer
// has got: that position lives in the catalog alone, and moves in the
// transaction that publishes the records' rows.
package journal

import (
	"context"
	"errors"
	"time"
)

// ErrLost ends a Reader when the journal no longer has what came before: the
// topic was created anew, or cut short. What was read cannot be read again.
var ErrLost = errors.New("the journal has lost records")

// A Layout is the partitions over which producers spread the entries dated from
// its start to that of the next layout. Going by an entry's time, not the clock,
// sends a retry where its first attempt went.
type Layout struct {
	Start      int64 // nanoseconds since the Unix epoch
	Partitions []uint32
}

// A Record is a value on its way to a partition.
type Record struct {
	Partition uint32
	Value     []byte
}

// A Position is the place before a record. Offsets compare only within a topic.
type Position struct {
	Topic  string // the topic's id, which changes when it is created anew; "" before the first commit
	Offset int64  // of the next record
	Epoch  int32  // the leader epoch of the record before, where the journal has leaders
}

// Same reports whether both name one place. Not every source of a position knows its epoch.
func (p Position) Same(q Position) bool { return p.Topic == q.Topic && p.Offset == q.Offset }

// Reached reports whether a reader at p has seen every record before end.
func (p Position) Reached(end Position) bool {
	return end.Offset == 0 || p.Topic == end.Topic && p.Offset >= end.Offset
}

// A Message is a record as it is read back.
type Message struct {
	Offset int64
	Time   time.Time // when it was appended
	Value  []byte    // read-only, and valid for as long as the caller keeps it
}

// A Fetch is the next stretch of a partition.
type Fetch struct {
	Messages []Message // may be empty, where offsets hold no records
	Next     Position  // past the messages
	Complete time.Time // records appended before this time lie before Next
}

// A Producer appends records. It is safe for concurrent use.
type Producer interface {
	// Partitions returns the number of partitions, which never falls.
	Partitions() int
	// Append returns each record's offset once all are durable. Records of one
	// partition keep their order, and their values are not retained. After an
	// error any of them may still have been written. An error that a retry can
	// cure is fault.Unavailable or fault.Throttled.
	Append(ctx context.Context, records []Record) ([]int64, error)
}

// A Watcher follows the ends of the partitions. It is safe for concurrent use.
type Watcher interface {
	Partitions() int
	// Ends returns, by partition, a position past every acknowledged record.
	Ends(ctx context.Context) ([]Position, error)
	// Wait returns the ends once they differ from the given ones.
	Wait(ctx context.Context, ends []Position) ([]Position, error)
}

// A Consumer reads partitions. It is safe for concurrent use.
type Consumer interface {
	Watcher
	// Assign calls own, on a goroutine of its own, for each partition that this
	// process is given, and ends own's context when the partition is taken away.
	// It returns when ctx has ended and every call has returned. Assignment is no
	// fence: two processes may both believe that they own a partition.
	Assign(ctx context.Context, own func(ctx context.Context, partition uint32)) error
	// Read opens a partition at from. If the journal has no such position, the
	// reader starts at the first record that cannot have been read before.
	Read(ctx context.Context, partition uint32, from Position) (Reader, error)
	// Trim allows the journal to drop the records before a committed position.
	Trim(ctx context.Context, partition uint32, before Position) error
}

// A Reader returns a partition's durable records in order, to one goroutine.
type Reader interface {
	// Start returns where the reader began. If that is not where it was asked
	// to, the topic is new or has lost records.
	Start() Position
	// Next waits for more. After an error the reader must be closed.
	Next(ctx context.Context) (Fetch, error)
	Close() error
}

// A Journal is both ends of the log.
type Journal interface {
	Producer
	Consumer
}
