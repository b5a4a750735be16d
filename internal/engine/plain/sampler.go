package plain

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A Sampler turns a row that passed the stages into a value and a series. It
// belongs to one goroutine.
type Sampler struct {
	spec      *planv1.Aggregate
	unwrapper *stage.Unwrapper
	names     []string // sorted: the labels to keep if by is set, else those to drop
	by        bool
	strict    bool // a sample with an error fails the query
	key, all  []byte
}

// NewSampler compiles an aggregate's sample and grouping.
func NewSampler(a *planv1.Aggregate) (*Sampler, error) {
	s := &Sampler{spec: a, names: slices.Clone(a.GetGrouping().GetLabels())}
	s.by = a.GetGrouping() != nil && !a.GetGrouping().GetWithout()
	if unwrap := a.GetSample().GetUnwrap(); unwrap != nil {
		var err error
		if s.unwrapper, err = stage.CompileUnwrap(unwrap); err != nil {
			return nil, err
		}
		if !s.by {
			s.names = append(s.names, unwrap.GetLabel())
		}
	}
	slices.Sort(s.names)
	s.names = slices.Compact(s.names)
	s.strict = !a.GetAllowErrors() && (!s.by || !slices.Contains(s.names, labels.Error))
	return s, nil
}

// Needs returns what the sampler reads of a row.
func (s *Sampler) Needs() stage.Needs {
	needs := stage.Needs{All: !s.by, Line: s.spec.GetSample().GetLineBytes(), Labels: slices.Clone(s.names)}
	if s.strict {
		needs.Labels = append(needs.Labels, labels.Error, labels.ErrorDetails)
	}
	if unwrap := s.spec.GetSample().GetUnwrap(); unwrap != nil {
		needs = needs.Union(stage.UnwrapReads(unwrap))
	}
	return needs
}

// Value returns the row's sample, if it has one.
func (s *Sampler) Value(r *stage.Row) (float64, bool) {
	switch {
	case s.unwrapper != nil:
		return s.unwrapper.Sample(r)
	case s.spec.GetSample().GetLineBytes():
		return float64(len(r.Line)), true
	}
	return 1, true
}

// Series returns the labels of the row's series, valid until the next call. It
// fails if the row carries an error that the query has not dealt with.
func (s *Sampler) Series(r *stage.Row) (labels.Set, error) {
	if s.strict {
		if cause, _ := r.Lookup(labels.Error); cause != "" {
			details, _ := r.Lookup(labels.ErrorDetails)
			return "", fault.Invalid.Errorf("a line in the range has the pipeline error %s (%s): "+
				`skip such lines with | __error__="" after the stage that fails, or list them with | __error__!=""`, cause, details)
		}
	}
	s.key = s.key[:0]
	if s.by {
		for _, name := range s.names {
			if value, ok := r.Lookup(name); ok {
				s.key = labels.Append(s.key, name, value)
			}
		}
		return labels.View(s.key), nil
	}
	s.all = r.AppendLabels(s.all[:0])
	for name, value := range labels.View(s.all).All() {
		if !slices.Contains(s.names, name) {
			s.key = labels.Append(s.key, name, value)
		}
	}
	return labels.View(s.key), nil
}
