// Package sieve runs a pipeline on a chunk's columns.
//
// Package probe reduces the pipeline, for each form, to a few tests of its
// slots. A Sieve applies them to a page: a test is made once per dictionary
// entry or distinct number, a page whose range of values decides it is not
// decoded, and each test sees only the rows that passed the one before. The
// rows that survive can then be aggregated by their codes.
package sieve

import (
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// Options says what a Sieve runs.
type Options struct {
	Stages    []*planv1.Stage
	Aggregate *planv1.Aggregate // nil in a log query
	ID        ID                // if the stages need one
	// PlainOnly leaves every row in doubt.
	PlainOnly bool
	// Explain records which columns are read.
	Explain bool
}

// A Sieve belongs to one goroutine.
type Sieve struct {
	*Buffers
	options  Options
	reader   *chunk.Reader
	grid     agg.Grid
	programs programs
	words    wordIndex
	idTests  []*probe.Predicate
	needsID  bool // in this chunk

	chunk    *chunk.Chunk
	streams  []labels.Set
	selected []bool
	schemas  schemas
	page     *chunk.Page
	form     *chunk.Form
	names    []string // of the labels of the streams being sifted

	censuses    map[censusKey]*census
	censusSlots int

	sure     Sure
	doubtful []uint16
	// decided counts, per stage, the rows whose fate the column path settled there.
	decided []int64
	columns map[string]bool
}

// Sure receives rising rows of a page that pass every stage, and their output in a metric query.
type Sure func(out *probe.Output, rows []uint16) error

// New returns a sieve that reads through reader and takes over buffers.
func New(o Options, reader *chunk.Reader, buffers *Buffers) (*Sieve, error) {
	compiler, err := probe.NewCompiler(o.Stages, o.Aggregate)
	if err != nil {
		return nil, err
	}
	s := &Sieve{Buffers: buffers, options: o, reader: reader, grid: agg.NewGrid(o.Aggregate.GetGrid()), decided: make([]int64, len(o.Stages)+1)}
	s.programs.compiler, s.censuses = compiler, map[censusKey]*census{}
	if buffers.finds == nil {
		buffers.finds, buffers.groupings = map[findKey]*find{}, map[string]*grouping{}
	}
	clear(buffers.counts) // a query that failed may have left some
	if o.ID.Word != "" {
		s.idTests = []*probe.Predicate{holding(o.ID.Word), holding(unicodeEscape)}
	}
	if o.Explain {
		s.columns = map[string]bool{}
	}
	if !o.PlainOnly {
		s.words = newWordIndex(o.Stages)
	}
	return s, nil
}

// Enter moves to the chunk that the reader is on. Its streams are given by code.
func (s *Sieve) Enter(c *chunk.Chunk, streams []labels.Set, selected []bool) {
	s.chunk, s.streams, s.selected, s.page = c, streams, selected, nil
	s.schemas.known = false
	s.needsID = s.idTests != nil && !slices.ContainsFunc(streams, func(stream labels.Set) bool { return strings.Contains(string(stream), s.options.ID.Word) })
	s.words.enter(c)
	s.forgetChunk()
}

// Sift takes rising rows of a page. It passes to sure, in one or more parts,
// those that are certainly in the result, and returns those that only the plain
// path can judge. They rise, and are valid until the next call.
func (s *Sieve) Sift(page *chunk.Page, rows []uint16, sure Sure) ([]uint16, error) {
	if s.page != page {
		s.page, s.form = page, &s.chunk.Forms[page.Form]
		s.forgetPage(len(page.Slots) + 1)
	}
	s.sure, s.doubtful = sure, s.doubtful[:0]
	s.lists.reset()
	if s.needsID {
		if held, err := s.mayHoldID(rows); !held || err != nil {
			s.decided[s.options.ID.Stage] += int64(len(rows))
			return nil, err
		}
	}
	s.schemas.find(s.streams, s.selected)
	for _, schema := range s.schemas.list {
		s.names = schema.names
		p := s.programs.of(s.chunk, s.form, schema, s.options.PlainOnly || schema.mixed)
		if p.End == probe.Drop && len(p.Steps) == 0 {
			s.decided[p.Stage] += int64(len(rows) / len(s.schemas.list))
			continue
		}
		part, err := s.inSchema(schema, rows)
		if err != nil {
			return nil, err
		}
		if err := s.run(p, part); err != nil {
			return nil, err
		}
	}
	slices.Sort(s.doubtful)
	return s.doubtful, nil
}

func (s *Sieve) run(p *program, rows []uint16) error {
	for i := 0; i < len(p.Steps) && len(rows) > 0; i++ {
		step := &p.Steps[i]
		verdicts, err := s.judge(step.Cond, rows)
		if err != nil {
			return err
		}
		passed := s.pick(rows, verdicts, stage.Yes)
		if len(passed) == len(rows) {
			continue
		}
		if step.Guard {
			err = s.split(p, step.Cond.Value.Refs, s.pick(rows, verdicts, stage.No))
		} else {
			failed := s.pick(rows, verdicts, stage.Fails)
			s.doubtful = append(s.doubtful, failed...)
			s.decided[step.Stage] += int64(len(rows) - len(passed) - len(failed))
		}
		if rows = passed; err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		return nil
	}
	switch p.End {
	case probe.Split:
		return s.split(p, p.Split, rows)
	case probe.Plain:
		s.doubtful = append(s.doubtful, rows...)
	case probe.Drop:
		s.decided[p.Stage] += int64(len(rows))
	case probe.Keep:
		s.decided[len(s.options.Stages)] += int64(len(rows))
		return s.sure(p.Output, rows)
	}
	return nil
}

const (
	// A value earns a program of its own at this many rows, or if few values do not.
	minRowsPerValue = 6
	freeValues      = 16
)

// split runs the rows that share the values of some refs under a program for just those values.
func (s *Sieve) split(p *program, refs []probe.Ref, rows []uint16) error {
	if len(rows) == 0 {
		return nil
	}
	_, ids, err := s.groupBy(refs, "", rows)
	if err != nil {
		return err
	}
	parts := s.partition(ids, rows)
	if len(parts) > len(rows)/minRowsPerValue+freeValues {
		s.doubtful = append(s.doubtful, rows...)
		return nil
	}
	for _, part := range parts {
		if err := s.spell(refs, part[:1]); err != nil {
			return err
		}
		values, err := s.speller.at(0)
		if err != nil {
			return err
		}
		if err := s.run(s.programs.fixing(p, refs, values), part); err != nil {
			return err
		}
	}
	return nil
}

// Explain adds to a scan's statistics what the column path has done.
func (s *Sieve) Explain(stats *scanv1.Stats) {
	var reached int64
	for i, n := range slices.Backward(s.decided) {
		if reached += n; i < len(s.options.Stages) {
			stats.Stages[i].ColumnRows += reached
		}
	}
	for name := range s.columns {
		if !slices.ContainsFunc(stats.GetColumns(), func(known []byte) bool { return string(known) == name }) {
			stats.Columns = append(stats.Columns, []byte(name))
		}
	}
}
