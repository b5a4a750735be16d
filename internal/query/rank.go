package query

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// A candidate is a series' value at one step.
type candidate struct {
	labels labels.Set
	agg.Point
}

// What a candidate and an empty shortlist are charged.
const (
	candidateBytes = 64
	shortlistBytes = 96
)

// A ranking orders candidates by value, with NaN last either way, and then by labels.
type ranking struct{ descending bool }

func (r ranking) compare(a, b candidate) int {
	switch aNaN, bNaN := math.IsNaN(a.Value), math.IsNaN(b.Value); {
	case a.Value == b.Value || aNaN && bNaN:
		return labels.Compare(a.labels, b.labels)
	case bNaN || !aNaN && a.Value > b.Value == r.descending:
		return -1
	}
	return 1
}

// sort orders an instant result. A range result has no order by value.
func (e *evaluator) sort(ctx context.Context, a *logql.VectorAggregation, out sink) error {
	if !e.steps.instant() {
		return e.eval(ctx, a.Arg, out)
	}
	v := newVector(ctx)
	defer v.release()
	if err := e.eval(ctx, a.Arg, v.add); err != nil {
		return err
	}
	by := ranking{descending: a.Op == logql.SortDesc}
	slices.SortFunc(v.series, func(a, b series) int {
		return by.compare(candidate{a.labels, a.points[0]}, candidate{b.labels, b.points[0]})
	})
	return v.drain(out)
}

// pick is topk, bottomk and approx_topk, which is exact too.
func (e *evaluator) pick(ctx context.Context, a *logql.VectorAggregation, out sink) error {
	p := &picker{
		lease: lease{account: budget.From(ctx)}, by: ranking{descending: a.Op != logql.BottomK}, k: a.K,
		project: groupsOf(a.Grouping), groups: map[labels.Set]*group{},
	}
	defer p.release()
	if err := e.eval(ctx, a.Arg, p.add); err != nil {
		return err
	}
	winners := p.winners()
	if e.steps.instant() {
		slices.SortFunc(winners, p.by.compare)
	} else {
		slices.SortFunc(winners, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.labels, b.labels), cmp.Compare(a.Step, b.Step)) })
	}
	var points []agg.Point
	for i, c := range winners {
		points = append(points, c.Point)
		if i+1 < len(winners) && winners[i+1].labels == c.labels && winners[i+1].Step > c.Step {
			continue
		}
		if err := out(c.labels, points); err != nil {
			return err
		}
		points = points[:0]
	}
	return nil
}

// A picker keeps the best k candidates of each group and step.
type picker struct {
	lease
	by      ranking
	k       int
	project *projection
	groups  map[labels.Set]*group
	recent  *group
}

type group struct {
	labels labels.Set
	steps  map[int]*shortlist
	recent *shortlist
}

// A shortlist is cut back to its best k whenever it has doubled. From then on
// the k'th is the bar, and most candidates cost one comparison.
type shortlist struct {
	step       int
	candidates []candidate
	cut        bool
}

// add is a sink.
func (p *picker) add(set labels.Set, points []agg.Point) error {
	g, bytes := p.group(p.project.apply(set))
	for _, point := range points {
		if g.recent == nil || g.recent.step != point.Step {
			if g.recent = g.steps[point.Step]; g.recent == nil {
				g.recent, bytes = &shortlist{step: point.Step}, bytes+shortlistBytes
				g.steps[point.Step] = g.recent
			}
		}
		bytes += p.offer(g.recent, candidate{set, point})
	}
	if bytes == 0 {
		return nil
	}
	return p.grow(bytes)
}

// group returns the group of the given labels, and the memory taken if it is new.
func (p *picker) group(key labels.Set) (g *group, bytes int) {
	if p.recent == nil || p.recent.labels != key {
		if p.recent = p.groups[key]; p.recent == nil {
			p.recent, bytes = &group{labels: key.Clone(), steps: map[int]*shortlist{}}, 3*seriesBytes+len(key)
			p.groups[p.recent.labels] = p.recent
		}
	}
	return p.recent, bytes
}

// offer returns the change in the list's memory.
func (p *picker) offer(l *shortlist, c candidate) (bytes int) {
	if l.cut && p.by.compare(c, l.candidates[p.k-1]) >= 0 {
		return 0
	}
	before := len(l.candidates)
	if l.candidates = append(l.candidates, c); len(l.candidates)/2 >= p.k {
		p.trim(l)
	}
	return (len(l.candidates) - before) * candidateBytes
}

func (p *picker) trim(l *shortlist) {
	if len(l.candidates) > p.k {
		slices.SortFunc(l.candidates, p.by.compare)
		l.candidates, l.cut = l.candidates[:p.k], true
	}
}

func (p *picker) winners() (all []candidate) {
	for _, g := range p.groups {
		for _, l := range g.steps {
			p.trim(l)
			all = append(all, l.candidates...)
		}
	}
	return all
}
