// Package entry defines a log entry and the total order in which entries come back.
package entry

import (
	"cmp"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
)

// An Entry is one line of a stream. Its strings often alias a buffer; whoever
// hands one out says for how long it is valid.
type Entry struct {
	Time     int64 // nanoseconds since the Unix epoch
	Line     string
	Metadata labels.Set
}

// An Arrival says where in the journal an entry came in. It never changes, and
// it orders the entries that share a time and a stream.
type Arrival struct {
	Offset    int64 // of the batch
	Partition uint32
	Rank      uint32 // how many earlier entries of the batch have the same stream and time
}

// Compare orders arrivals.
func (a Arrival) Compare(b Arrival) int {
	return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Rank, b.Rank))
}

// A Place is a position in the total order of a tenant's entries.
type Place struct {
	Time       int64
	Stream     labels.Set
	Datacenter string
	Arrival
}

// Compare orders places by time, stream labels, datacenter and arrival.
func (p Place) Compare(q Place) int {
	if p.Time != q.Time {
		return cmp.Compare(p.Time, q.Time)
	}
	return cmp.Or(labels.Compare(p.Stream, q.Stream), strings.Compare(p.Datacenter, q.Datacenter), p.Arrival.Compare(q.Arrival))
}

// PlaceOf reads a place from its message, sharing its memory.
func PlaceOf(m *planv1.Place) Place {
	return Place{
		Time: m.GetTime(), Stream: labels.View(m.GetStream()), Datacenter: m.GetDatacenter(),
		Arrival: Arrival{Offset: m.GetOffset(), Partition: m.GetPartition(), Rank: m.GetRank()},
	}
}

// Fill writes the place into m and returns m.
func (p Place) Fill(m *planv1.Place) *planv1.Place {
	m.Time, m.Stream, m.Datacenter = p.Time, p.Stream.Bytes(), p.Datacenter
	m.Offset, m.Partition, m.Rank = p.Offset, p.Partition, p.Rank
	return m
}
