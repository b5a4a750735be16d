// Package edit defines what an edit and a retention policy do to a row.
//
// Stripes never change, so an edit first exists only as a planv1.Edit in the
// catalog. Each section records the catalog version that its bytes reflect, and
// whoever reads it applies the newer edits, in order. The engine does that for a
// query and rollup does it for good, both through this package, so the answer is
// the same before and after.
//
// Retention is a list of deletes whose ends follow the clock.
package edit

import (
	"math"
	"regexp"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

const (
	// Always is the version of an edit that applies to every row.
	Always = math.MaxInt64
	// Uncommitted is the version of rows that are not yet in the catalog. They
	// came after every edit, since an edit first flushes.
	Uncommitted = Always - 1
)

// A List is compiled edits in the order in which they apply. It is safe for
// concurrent use, and nil is the empty list.
type List struct{ edits []compiled }

type compiled struct {
	*planv1.Edit
	selector stage.Selector
	unless   []stage.Selector
	pattern  *regexp.Regexp // of a redaction
}

// Compile returns the list of the given edits.
func Compile(edits []*planv1.Edit) (*List, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	l := &List{make([]compiled, len(edits))}
	for i, e := range edits {
		if err := l.edits[i].compile(e); err != nil {
			return nil, fault.Invalid.Wrap(err)
		}
	}
	return l, nil
}

func (c *compiled) compile(e *planv1.Edit) (err error) {
	c.Edit, c.unless = e, make([]stage.Selector, len(e.GetUnless()))
	if c.selector, err = stage.CompileSelector(e.GetSelector()); err != nil {
		return err
	}
	for i, s := range e.GetUnless() {
		if c.unless[i], err = stage.CompileSelector(s.GetMatchers()); err != nil {
			return err
		}
	}
	switch action := e.GetAction().(type) {
	case nil:
		return fault.Invalid.Errorf("an edit has no action that this version knows")
	case *planv1.Edit_Redact:
		c.pattern, err = regexp.Compile(action.Redact.GetRegexp())
	}
	return err
}

func (c *compiled) selects(stream labels.Set) bool {
	return c.selector.Matches(stream) && !slices.ContainsFunc(c.unless, func(s stage.Selector) bool { return s.Matches(stream) })
}

// Overlaps reports whether an edit's range holds any time from first to last.
func Overlaps(e *planv1.Edit, first, last int64) bool {
	return e.GetStart() <= last && first < e.GetEnd()
}

// Pending is the edits that one section's bytes lack. Streams are named by their
// index in the section. Nil means that it lacks none.
type Pending struct {
	list     *List
	streams  []labels.Set
	byStream [][]int
}

// Pending returns the edits for streams whose bytes reflect the given version.
func (l *List) Pending(version int64, streams []labels.Set) (p *Pending) {
	if l == nil {
		return nil
	}
	for i := range l.edits {
		if l.edits[i].GetVersion() <= version {
			continue
		}
		for s, stream := range streams {
			if !l.edits[i].selects(stream) {
				continue
			}
			if p == nil {
				p = &Pending{list: l, streams: streams, byStream: make([][]int, len(streams))}
			}
			p.byStream[s] = append(p.byStream[s], i)
		}
	}
	return p
}

// Touches reports whether an edit may change a row of these streams and times.
func (p *Pending) Touches(streams []int32, first, last int64) bool {
	return p != nil && slices.ContainsFunc(streams, func(s int32) bool {
		return p.any(s, func(e *planv1.Edit) bool { return Overlaps(e, first, last) })
	})
}

// Erases reports whether every row of these streams and times is certain to be deleted.
func (p *Pending) Erases(streams []int32, first, last int64) bool {
	return p != nil && !slices.ContainsFunc(streams, func(s int32) bool {
		return !p.any(s, func(e *planv1.Edit) bool {
			return e.GetDelete() && len(e.GetStages()) == 0 && e.GetStart() <= first && last < e.GetEnd()
		})
	})
}

func (p *Pending) any(stream int32, test func(*planv1.Edit) bool) bool {
	return slices.ContainsFunc(p.byStream[stream], func(i int) bool { return test(p.list.edits[i].Edit) })
}
