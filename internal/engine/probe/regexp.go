package probe

import (
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stage"
)

// regexpRule lets the markers through a regex that would take any of their
// values alike. Any other regex runs once the values that it can see are known.
func regexpRule(apply stage.Stage, expr string) (rule, error) {
	analyzer, err := newAnalyzer(expr)
	if err != nil {
		return nil, err
	}
	tracer, err := newTracer(expr)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	return func(r *run) {
		outcome, reduced := analyzer.reduce(r)
		if outcome == no || len(reduced.Refs) > 0 && !tracer.agrees(r, reduced) && r.split(reduced.Refs) {
			return
		}
		line := reduced.Text[0]
		for i, ref := range reduced.Refs {
			r.require(ref, nonEmpty)
			line += r.spell(ref) + reduced.Text[i+1]
		}
		line, r.row.Line = r.row.Line, line
		apply.Apply(&r.row)
		r.row.Line = line
	}, nil
}
