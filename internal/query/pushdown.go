package query

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
)

// pushDown returns one leaf that does the work of a and of the range
// aggregation within it, or nil if pooling the samples would change the answer.
func pushDown(a *logql.VectorAggregation) *leaf {
	r, ok := a.Arg.(*logql.RangeAggregation)
	if !ok || r.Grouping != nil || r.Op == logql.AbsentOverTime {
		return nil
	}
	l := newLeaf(r)
	switch f := l.function; {
	case a.Op == logql.Sum && (f == agg.Count || f == agg.Sum):
		l.pool(a.Grouping)
		l.allowErrors = l.allowErrors || l.selectsErrors()
	case a.Op == logql.Max && f == agg.Max, a.Op == logql.Min && f == agg.Min:
		// Only under sum does a grouping bring back the unwrapped label, which the series have lost.
		names := slices.DeleteFunc(slices.Clone(a.Grouping.GetLabels()), func(name string) bool { return name == r.Unwrap.GetLabel() })
		l.groupBy(&planv1.Grouping{Labels: names, Without: a.Grouping.GetWithout()})
	default:
		return nil
	}
	return l
}

// pool adds up the samples of each group. If that leaves one group and nothing
// reads a label, the stages that only make labels have no effect: they are left
// out, and their errors with them. As in Loki that takes in an unpack whose line
// no stage reads, so such a sum of bytes is of the packed lines.
func (l *leaf) pool(g *planv1.Grouping) {
	l.groupBy(g)
	if g.GetWithout() || len(g.GetLabels()) > 0 || l.Unwrap != nil || slices.ContainsFunc(l.stages, readsLabels) {
		return
	}
	l.stages, l.allowErrors = slices.DeleteFunc(slices.Clone(l.stages), onlyMakesLabels), true
	for len(l.stages) > 0 && l.stages[len(l.stages)-1].GetUnpack() != nil {
		l.stages = l.stages[:len(l.stages)-1]
	}
}

func readsLabels(s *planv1.Stage) bool {
	return s.GetLabelFilter() != nil || s.GetLineFormat() != nil || s.GetLabelFormat() != nil
}

func onlyMakesLabels(s *planv1.Stage) bool {
	switch s.GetKind().(type) {
	case *planv1.Stage_Json, *planv1.Stage_Logfmt, *planv1.Stage_Pattern, *planv1.Stage_Regexp, *planv1.Stage_Drop, *planv1.Stage_Keep:
		return true
	}
	return false
}

// selectsErrors reports whether a filter asks for lines that have an error,
// which the query then means to count.
func (l *leaf) selectsErrors() bool {
	return slices.ContainsFunc(l.Unwrap.GetFilters(), wantsError) ||
		slices.ContainsFunc(l.stages, func(s *planv1.Stage) bool { return wantsError(s.GetLabelFilter()) })
}

func wantsError(f *planv1.LabelFilter) bool {
	switch kind := f.GetKind().(type) {
	case *planv1.LabelFilter_And:
		return wantsError(kind.And.GetLeft()) || wantsError(kind.And.GetRight())
	case *planv1.LabelFilter_Or:
		return wantsError(kind.Or.GetLeft()) || wantsError(kind.Or.GetRight())
	case *planv1.LabelFilter_Text:
		if kind.Text.GetName() != labels.Error {
			return false
		}
		m, err := stage.CompileMatcher(kind.Text)
		return err == nil && !m.Matches("")
	}
	return false
}
