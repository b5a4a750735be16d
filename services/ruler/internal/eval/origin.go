package eval

import (
	"maps"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// An origin says which lines of a range aggregation went into one series of the query above it.
type origin struct {
	leaf *logql.RangeAggregation
	// Their labels have these values, where "" means none.
	values map[string]string
	// Unless closed, they have no other labels but the free ones.
	closed bool
	free   []string
}

// origins traces a series down to the leaves that may have given it its value, the likeliest first.
func origins(expr logql.Expr, series labels.Set) []origin {
	return origin{values: series.Map()}.trace(expr)
}

func (o origin) trace(expr logql.Expr) []origin {
	switch e := expr.(type) {
	case *logql.RangeAggregation:
		if o.leaf = e; e.Op == logql.AbsentOverTime {
			return []origin{{leaf: e, closed: true}}
		}
		if e.Grouping != nil {
			o = o.grouped(e.Grouping)
		}
		if name := e.Unwrap.GetLabel(); name != "" && o.values[name] == "" {
			o = o.without(name)
		}
		return []origin{o}
	case *logql.VectorAggregation:
		if slices.Contains([]logql.VectorOp{logql.TopK, logql.BottomK, logql.ApproxTopK, logql.Sort, logql.SortDesc}, e.Op) {
			return o.trace(e.Arg) // they pick series and keep their labels
		}
		return o.grouped(e.Grouping).trace(e.Arg)
	case *logql.LabelReplace:
		return o.without(e.Destination).trace(e.Arg)
	case *logql.Binary:
		return o.traceBinary(e)
	}
	return nil
}

func (o origin) traceBinary(e *logql.Binary) []origin {
	m := e.Matching
	switch {
	case e.Op == logql.Or:
		return append(o.trace(e.Left), o.trace(e.Right)...)
	case e.Op.IsSet():
		return o.trace(e.Left)
	case m != nil && m.Group == logql.GroupRight:
		return o.without(m.Include...).trace(e.Right)
	case m != nil && m.Group == logql.GroupLeft:
		o = o.without(m.Include...)
	case m != nil:
		o = o.grouped(&planv1.Grouping{Labels: m.Labels, Without: !m.On})
	}
	if found := o.trace(e.Left); found != nil {
		return found
	}
	return o.trace(e.Right)
}

// grouped returns the origin below a grouping.
func (o origin) grouped(g *planv1.Grouping) origin {
	if g.GetWithout() {
		return o.without(g.GetLabels()...)
	}
	values := map[string]string{}
	for _, name := range g.GetLabels() {
		if value, ok := o.values[name]; ok || !o.closed && !slices.Contains(o.free, name) {
			values[name] = value
		}
	}
	o.values, o.closed = values, true
	return o
}

// without returns the origin below something that drops or overwrites labels.
func (o origin) without(names ...string) origin {
	o.values, o.free = maps.Clone(o.values), slices.Concat(o.free, names)
	for _, name := range names {
		delete(o.values, name)
	}
	return o
}
