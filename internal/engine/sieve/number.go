package sieve

import (
	"math"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/stage"
)

// Integers and powers of ten up to these are exact as floats, so that dividing
// one by the other rounds once, as parsing the decimal does.
const (
	maxExactInt   = 1 << 53
	maxExactScale = 22
)

// isPlainNumber reports whether each of a ref's values in this page parses as its integer over 10^Scale.
func (s *Sieve) isPlainNumber(ref probe.Ref) bool {
	col := s.columnOf(ref)
	if col == nil || col.Kind != chunk.Number || col.Prefix != "" || col.Suffix != "" || col.Scale > maxExactScale {
		return false
	}
	if col.Dict {
		return col.Scale == 0 || col.MaxLen+col.Scale < len("9007199254740992")
	}
	run, _ := s.runOf(ref)
	return col.Scale == 0 || -maxExactInt <= run.Min && run.Max <= maxExactInt
}

// compare tests a run of plain numbers as integers.
func (s *Sieve) compare(ref probe.Ref, test *planv1.NumberTest, rows []uint16) (verdicts, error) {
	run, _ := s.runOf(ref)
	unit, limit := math.Pow10(s.columnOf(ref).Scale), test.GetValue()
	zoneOf := func(v int64) int {
		switch x := float64(v) / unit; {
		case x < limit:
			return 0
		case x == limit:
			return 1
		}
		return 2
	}
	var zones [3]stage.Verdict
	for zone := range zones {
		if stage.Compare(test.GetOp(), float64(zone), 1) && !math.IsNaN(limit) || math.IsNaN(limit) && stage.Compare(test.GetOp(), 0, limit) {
			zones[zone] = stage.Yes
		}
	}
	low, high := zoneOf(run.Min), zoneOf(run.Max)
	if slices.Min(zones[low:high+1]) == slices.Max(zones[low:high+1]) {
		return verdicts{all: zones[low]}, nil
	}
	if isSmall(run) {
		table := s.lists.verdicts.take(int(width(run)) + 1)
		for i := range table {
			table[i] = zones[zoneOf(run.Min+int64(i))]
		}
		return s.lookUp(ref, table, rows)
	}
	keys, err := s.keysOf(ref, rows)
	each := s.lists.verdicts.take(len(keys))
	// A key's zone is the lowest one, raised by each of the next two zones that it has reached.
	second, third := lastBelow(run, func(v int64) bool { return zoneOf(v) > low }), lastBelow(run, func(v int64) bool { return zoneOf(v) > low+1 })
	for i, key := range keys {
		zone := low
		if key > second {
			zone++
		}
		if key > third {
			zone++
		}
		each[i] = zones[zone]
	}
	return verdicts{each: each}, err
}

// lastBelow returns the highest key in a run's range that has not reached something, which Min has not.
func lastBelow(run *chunk.Run, reached func(int64) bool) int64 {
	low, high := run.Min, run.Max
	for low < high {
		if middle := high - int64(uint64(high-low)/2); reached(middle) {
			high = middle - 1
		} else {
			low = middle
		}
	}
	return low
}

// samples returns the value of each row.
func (s *Sieve) samples(out *probe.Output, rows []uint16) ([]float64, error) {
	s.numbers = sized(s.numbers, len(rows))
	switch out.Sample {
	case probe.Length:
		return s.numbers, s.lengths(out.Text, rows, s.numbers)
	case probe.Converted:
		return s.numbers, s.convert(out.Text, rows, s.numbers)
	default:
		for i := range s.numbers {
			s.numbers[i] = out.Number
		}
		return s.numbers, nil
	}
}

func (s *Sieve) convert(e probe.Expr, rows []uint16, dst []float64) error {
	conversion := s.options.Aggregate.GetSample().GetUnwrap().GetConversion()
	if conversion != planv1.Conversion_CONVERSION_UNSPECIFIED || !e.IsRef() || !s.isPlainNumber(e.Refs[0]) {
		return function[float64]{conversion, func(text string) float64 {
			value, _ := stage.Convert(conversion, text)
			return value
		}, &s.numberMemos}.ofRows(s, e, rows, dst)
	}
	p, err := s.printerOf(e.Refs[0])
	if err != nil {
		return err
	}
	keys, err := s.keysOf(e.Refs[0], rows)
	unit := math.Pow10(p.column.Scale)
	if p.values != nil {
		ints := p.values.Ints()
		for i, key := range keys {
			dst[i] = float64(ints[key]) / unit
		}
		return err
	}
	for i, key := range keys {
		dst[i] = float64(key) / unit
	}
	return err
}

var bare = []string{"", ""}

func (s *Sieve) lengths(e probe.Expr, rows []uint16, dst []float64) error {
	fixed := 0
	for _, text := range e.Text {
		fixed += len(text)
	}
	clear(dst)
	length := function[float64]{probe.Length, func(text string) float64 { return float64(len(text)) }, &s.numberMemos}
	s.ordered = sized(s.ordered, len(rows))
	for i, ref := range e.Refs {
		if col := s.columnOf(ref); col != nil && col.MinLen == col.MaxLen {
			fixed += col.MinLen
			continue
		}
		if err := length.ofRows(s, probe.Expr{Text: bare, Refs: e.Refs[i : i+1]}, rows, s.ordered); err != nil {
			return err
		}
		for i, n := range s.ordered {
			dst[i] += n
		}
	}
	for i := range dst {
		dst[i] += float64(fixed)
	}
	return nil
}
