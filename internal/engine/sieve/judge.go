package sieve

import (
	"slices"

	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/stage"
)

// verdicts holds one verdict per row of a list or, if each is nil, one for all.
type verdicts struct {
	all  stage.Verdict
	each []stage.Verdict
}

// pick returns the rows that have the wanted verdict.
func (s *Sieve) pick(rows []uint16, v verdicts, wanted stage.Verdict) []uint16 {
	if v.each == nil {
		if v.all == wanted {
			return rows
		}
		return nil
	}
	if wanted == stage.Fails && !slices.Contains(v.each, wanted) {
		return nil
	}
	picked, each, n := s.lists.rows.take(len(rows)), v.each[:len(rows)], 0
	for i, row := range rows {
		picked[n] = row // written always and kept by counting, since a branch here would be a coin toss
		if each[i] == wanted {
			n++
		}
	}
	s.lists.rows.giveBack(len(rows) - n)
	return picked[:n]
}

func (s *Sieve) judge(c *probe.Cond, rows []uint16) (verdicts, error) {
	switch c.Op {
	case probe.Leaf:
		return s.judgeLeaf(c, rows)
	case probe.And:
		return s.judgePair(c, stage.Yes, rows)
	case probe.Or:
		return s.judgePair(c, stage.No, rows)
	case probe.Not:
		v, err := s.judge(c.Left, rows)
		opposite := [...]stage.Verdict{stage.No: stage.Yes, stage.Yes: stage.No, stage.Fails: stage.Fails}
		for i, verdict := range v.each {
			v.each[i] = opposite[verdict]
		}
		return verdicts{opposite[v.all], v.each}, err
	default:
		return verdicts{all: c.Verdict}, nil
	}
}

// judgePair lets the right side decide the rows to which the left gives the open verdict.
func (s *Sieve) judgePair(c *probe.Cond, open stage.Verdict, rows []uint16) (verdicts, error) {
	left, err := s.judge(c.Left, rows)
	if err != nil {
		return left, err
	}
	rest := s.pick(rows, left, open)
	if len(rest) == 0 {
		return left, nil
	}
	right, err := s.judge(c.Right, rest)
	if len(rest) == len(rows) || err != nil {
		return right, err
	}
	n := 0
	for i, verdict := range left.each {
		if verdict != open {
			continue
		}
		if left.each[i] = right.all; right.each != nil {
			left.each[i] = right.each[n]
		}
		n++
	}
	return left, nil
}

func (s *Sieve) judgeLeaf(c *probe.Cond, rows []uint16) (verdicts, error) {
	if c.Value.IsRef() {
		ref := c.Value.Refs[0]
		if c.Number != nil && s.isPlainNumber(ref) && !s.columnOf(ref).Dict {
			return s.compare(ref, c.Number, rows)
		}
		if c.Needle != "" {
			if v, searched, err := s.search(ref, c.Predicate, rows); searched || err != nil {
				return v, err
			}
		}
	}
	if c.Check == nil {
		return verdicts{all: stage.Yes}, nil
	}
	check := function[stage.Verdict]{c.Predicate, c.Check, &s.verdictMemos}
	if run, _ := s.runOf(c.Value.Refs[0]); len(c.Value.Refs) == 1 && isSmall(run) && int(width(run)) <= len(rows) {
		// Judging every key in the run's range may settle the page without decoding it.
		s.ints = sized(s.ints, int(width(run))+1)
		for i := range s.ints {
			s.ints[i] = run.Min + int64(i)
		}
		table := s.lists.verdicts.take(len(s.ints))
		if err := check.ofKeys(s, c.Value, s.ints, table); err != nil {
			return verdicts{}, err
		}
		return s.lookUp(c.Value.Refs[0], table, rows)
	}
	each := s.lists.verdicts.take(len(rows))
	return verdicts{each: each}, check.ofRows(s, c.Value, rows, each)
}

// lookUp judges rows by a table with a verdict for every key from their run's Min to its Max.
func (s *Sieve) lookUp(ref probe.Ref, table []stage.Verdict, rows []uint16) (verdicts, error) {
	if len(table) <= max(len(rows), 256) && !slices.ContainsFunc(table, func(v stage.Verdict) bool { return v != table[0] }) {
		return verdicts{all: table[0]}, nil
	}
	run, _ := s.runOf(ref)
	each := s.lists.verdicts.take(len(rows))
	if !isSmall(run) {
		keys, err := s.keysOf(ref, rows)
		for i, key := range keys {
			each[i] = table[key-run.Min]
		}
		return verdicts{each: each}, err
	}
	small, err := s.smallKeys(ref)
	if err != nil {
		return verdicts{}, err
	}
	var byByte [256]stage.Verdict
	copy(byByte[:], table)
	if isSpan(rows) {
		for i, key := range small[rows[0]:][:len(each)] {
			each[i] = byByte[key]
		}
		return verdicts{each: each}, nil
	}
	for i, row := range rows {
		each[i] = byByte[small[row]]
	}
	return verdicts{each: each}, nil
}
