package sieve

import (
	"math/bits"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	// A column with fewer values than this is cheap to name chunk by chunk.
	minCensusValues = 2048
	// maxCensusSlots bounds the counts that a sieve holds back.
	maxCensusSlots = 1 << 20
	// namingBatch is how many series are looked up at once.
	namingBatch = 1024
)

// A census counts the rows of one bucket by an integer with many values, such
// as a user's number or address. The values recur from chunk to chunk, so
// counting them as integers and naming their series once saves most of the work.
type census struct {
	out   *probe.Output
	slots []censusSlot // open-addressed
	used  int
}

type censusSlot struct{ value, count int64 }

type censusKey struct {
	output string
	format chunk.Format
	bucket int64
}

// suitsCensus reports whether an output is a count by one such integer.
func (s *Sieve) suitsCensus(out *probe.Output) bool {
	if len(out.Refs) != 1 || s.options.Aggregate.GetReduction() != planv1.Reduction_REDUCTION_COUNT {
		return false
	}
	col := s.columnOf(out.Refs[0])
	run, _ := s.runOf(out.Refs[0])
	return col != nil && col.Kind.IsInteger() && (col.Count >= minCensusValues || !col.Dict && width(run) >= minCensusValues)
}

func (s *Sieve) takeCensus(t *agg.Table, out *probe.Output, rows []uint16) error {
	p, err := s.printerOf(out.Refs[0])
	if err != nil {
		return err
	}
	values, err := s.keysOf(out.Refs[0], rows)
	if err != nil {
		return err
	}
	if p.values != nil {
		s.decoded = sized(s.decoded, len(values))
		for i, ints := 0, p.values.Ints(); i < len(values); i++ {
			s.decoded[i] = ints[values[i]]
		}
		values = s.decoded
	}
	err = s.eachSegment(rows, func(bucket int64, lo, hi int) {
		key := censusKey{out.Key, p.column.Format, bucket}
		c := s.censuses[key]
		if c == nil {
			c = &census{out: out}
			s.censuses[key] = c
		}
		s.censusSlots += c.add(values[lo:hi])
	})
	if s.censusSlots > maxCensusSlots {
		s.Settle(t)
	}
	return err
}

// add returns by how many slots the census grew.
func (c *census) add(values []int64) (grown int) {
	if needed := (c.used + len(values)) * 3 / 2; needed >= len(c.slots) {
		old := c.slots
		c.slots = make([]censusSlot, 2<<bits.Len(uint(needed)))
		for _, slot := range old {
			if slot.count > 0 {
				*c.find(slot.value) = slot
			}
		}
		grown = len(c.slots) - len(old)
	}
	for _, value := range values {
		slot := c.find(value)
		if slot.count == 0 {
			c.used++
		}
		slot.value, slot.count = value, slot.count+1
	}
	return grown
}

func (c *census) find(value int64) *censusSlot {
	for at, mask := mix(0, value), uint64(len(c.slots)-1); ; at++ {
		if slot := &c.slots[at&mask]; slot.value == value || slot.count == 0 {
			return slot
		}
	}
}

// Settle adds to t the counts that Accumulate has held back. It must be called
// before t is read, and before Accumulate is given another table.
func (s *Sieve) Settle(t *agg.Table) {
	for key, c := range s.censuses {
		counted := slices.DeleteFunc(c.slots, func(slot censusSlot) bool { return slot.count == 0 })
		t.Reserve(len(counted))
		for batch := range slices.Chunk(counted, namingBatch) {
			s.key, s.keys = s.key[:0], s.keys[:0]
			for _, slot := range batch {
				start := len(s.key)
				s.text = key.format.AppendText(s.text[:0], slot.value)
				s.key = appendSeries(s.key, c.out, []string{alias.String(s.text)})
				s.keys = append(s.keys, labels.View(s.key[start:]))
			}
			s.named = t.AppendSeries(s.named[:0], s.keys)
			for i, slot := range batch {
				t.Count(s.named[i], key.bucket, slot.count)
			}
		}
	}
	clear(s.censuses)
	s.censusSlots = 0
}
