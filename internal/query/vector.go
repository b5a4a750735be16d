package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

// What a point and a series apart from its labels are charged.
const (
	pointBytes  = 16
	seriesBytes = 96
)

// A lease is memory that is charged to a query's account and given back in one go.
type lease struct {
	account *budget.Account
	bytes   int64
}

func (l *lease) grow(bytes int) error {
	l.bytes += int64(bytes)
	return l.account.Grow(int64(bytes))
}

func (l *lease) release() {
	l.account.Shrink(l.bytes)
	l.bytes = 0
}

// A vector holds the series of an expression.
type vector struct {
	lease
	series []series
	points int // in all series
}

type series struct {
	labels labels.Set
	points []agg.Point
}

func newVector(ctx context.Context) *vector { return &vector{lease: lease{account: budget.From(ctx)}} }

// add is a sink.
func (v *vector) add(set labels.Set, points []agg.Point) error {
	if len(points) == 0 {
		return nil
	}
	if err := v.grow(seriesBytes + len(set) + len(points)*pointBytes); err != nil {
		return err
	}
	v.series, v.points = append(v.series, series{set, slices.Clone(points)}), v.points+len(points)
	return nil
}

// drain passes the series to out.
func (v *vector) drain(out sink) error {
	for _, s := range v.series {
		if err := out(s.labels, s.points); err != nil {
			return err
		}
	}
	return nil
}

func (v *vector) sortByLabels() {
	slices.SortFunc(v.series, func(a, b series) int { return labels.Compare(a.labels, b.labels) })
}

// join makes one series of those with equal labels, which is an error, with
// the given advice, if they share a step. It keeps their order, or sorts them
// by labels.
func (v *vector) join(byLabels bool, advice string) error {
	firstOf := make(map[labels.Set]int, len(v.series))
	distinct, repeated := v.series[:0], false
	for _, s := range v.series {
		if i, ok := firstOf[s.labels]; ok {
			distinct[i].points, repeated = append(distinct[i].points, s.points...), true
		} else {
			firstOf[s.labels], distinct = len(distinct), append(distinct, s)
		}
	}
	if v.series = distinct; byLabels {
		v.sortByLabels()
	}
	if !repeated {
		return nil
	}
	for _, s := range v.series {
		slices.SortFunc(s.points, func(a, b agg.Point) int { return cmp.Compare(a.Step, b.Step) })
		for i := 1; i < len(s.points); i++ {
			if s.points[i].Step == s.points[i-1].Step {
				return fault.Invalid.Errorf("several series end up with the labels %s: %s", s.labels, advice)
			}
		}
	}
	return nil
}
