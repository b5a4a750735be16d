package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// A matcher pairs the series of two vectors, step by step, by Prometheus's
// rules. Series belong together if they have the same signature: the labels
// that "on" or "ignoring" leaves.
type matcher struct {
	lease
	*logql.Binary
	matching  logql.Matching
	signature *projection
	// partners holds the points of one operand by signature, in order of step.
	partners map[labels.Set]*[]candidate
}

func newMatcher(ctx context.Context, b *logql.Binary) *matcher {
	m := &matcher{lease: lease{account: budget.From(ctx)}, Binary: b}
	if b.Matching != nil {
		m.matching = *b.Matching
	}
	m.signature = newProjection(m.matching.Labels, !m.matching.On)
	return m
}

func groupsRight(b *logql.Binary) bool {
	return b.Matching != nil && b.Matching.Group == logql.GroupRight
}

// index makes v the operand in which partners are looked up.
func (m *matcher) index(v *vector) error {
	if err := m.grow(len(v.series)*seriesBytes + v.points*candidateBytes); err != nil {
		return err
	}
	m.partners = make(map[labels.Set]*[]candidate, len(v.series))
	for _, s := range v.series {
		key := m.signature.apply(s.labels)
		list := m.partners[key]
		if list == nil {
			list = new([]candidate)
			m.partners[key.Clone()] = list
		}
		*list = slices.Grow(*list, len(s.points))
		for _, p := range s.points {
			*list = append(*list, candidate{s.labels, p})
		}
	}
	for _, list := range m.partners {
		slices.SortFunc(*list, func(a, b candidate) int { return cmp.Compare(a.Step, b.Step) })
	}
	return nil
}

func (m *matcher) partnersOf(set labels.Set) []candidate {
	if list := m.partners[m.signature.apply(set)]; list != nil {
		return *list
	}
	return nil
}

// seek drops the partners before a step, and reports whether the next is at it.
func seek(partners []candidate, step int) ([]candidate, bool) {
	if len(partners) > 1 && partners[0].Step < step && partners[1].Step == step {
		return partners[1:], true
	}
	i, found := slices.BinarySearchFunc(partners, step, func(c candidate, step int) int { return cmp.Compare(c.Step, step) })
	return partners[i:], found
}

// filter passes on the points of v that have, or else lack, a partner in other.
func (m *matcher) filter(v, other *vector, partnered bool, out sink) error {
	if err := m.index(other); err != nil {
		return err
	}
	return v.drain(m.filtered(partnered, out))
}

func (m *matcher) filtered(partnered bool, out sink) sink {
	return func(set labels.Set, points []agg.Point) error {
		partners, kept := m.partnersOf(set), points[:0]
		for _, p := range points {
			var found bool
			if partners, found = seek(partners, p.Step); found == partnered {
				kept = append(kept, p)
			}
		}
		return out(set, kept)
	}
}

// union passes on all of left, and what right has without a partner in it.
func (m *matcher) union(left, right *vector, out sink) error {
	if err := m.index(left); err != nil {
		return err
	}
	if err := left.drain(out); err != nil {
		return err
	}
	return right.drain(m.filtered(false, out))
}

// combine applies an arithmetic or comparison operator to each pair.
func (m *matcher) combine(left, right, result *vector) error {
	many, one, oneSide, op := left, right, "right", operatorOf(m.Op, m.Bool)
	if groupsRight(m.Binary) {
		straight := op
		many, one, oneSide, op = right, left, "left", func(a, b float64) (float64, bool) { return straight(b, a) }
	}
	if err := m.index(one); err != nil {
		return err
	}
	if key, ok := m.ambiguous(many); ok {
		return fault.Invalid.Errorf("the %s side of %q has several series for the match %s: aggregate it, or match on more labels", oneSide, m.Op, key)
	}
	err := many.drain(func(set labels.Set, points []agg.Point) error { return m.combineSeries(set, points, op, result.add) })
	if err != nil {
		return err
	}
	if m.matching.Group == logql.OneToOne {
		return result.join(false, "many-to-one matching needs group_left or group_right")
	}
	return result.join(false, "the labels that group_left or group_right copies must leave them distinct")
}

// ambiguous returns the least signature that has two partners at a step where many has a point.
func (m *matcher) ambiguous(many *vector) (least labels.Set, found bool) {
	clashes := map[int]labels.Set{}
	for key, list := range m.partners {
		for i, c := range (*list)[1:] {
			if (*list)[i].Step != c.Step {
				continue
			}
			if other, ok := clashes[c.Step]; !ok || key < other {
				clashes[c.Step] = key
			}
		}
	}
	if len(clashes) == 0 {
		return "", false
	}
	for _, s := range many.series {
		for _, p := range s.points {
			if key, ok := clashes[p.Step]; ok && (!found || key < least) {
				least, found = key, true
			}
		}
	}
	return least, found
}

// combineSeries passes on a series per run of steps that have the same partner,
// since a partner can give the result labels.
func (m *matcher) combineSeries(set labels.Set, points []agg.Point, op operator, out sink) error {
	var partner labels.Set
	partners, run := m.partnersOf(set), points[:0]
	for _, p := range points {
		var keep bool
		if partners, keep = seek(partners, p.Step); !keep {
			continue
		}
		if p.Value, keep = op(p.Value, partners[0].Value); !keep {
			continue
		}
		if len(run) > 0 && partners[0].labels != partner {
			if err := out(m.resultLabels(set, partner), run); err != nil {
				return err
			}
			run = run[:0]
		}
		partner, run = partners[0].labels, append(run, p)
	}
	return out(m.resultLabels(set, partner), run)
}

func (m *matcher) resultLabels(many, one labels.Set) labels.Set {
	if m.matching.Group == logql.OneToOne {
		return m.signature.apply(many).Clone()
	}
	for _, name := range m.matching.Include {
		many = withLabel(many, name, one.Get(name))
	}
	return many
}
