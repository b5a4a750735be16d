package probe

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/stage"
)

var colourless = avoiding("\x1b")

// rewriteRule covers the stages that copy, rename and remove text. Markers pass
// through copying as they are, and whatever a stage looks into must be known first.
func rewriteRule(apply stage.Stage, s *planv1.Stage) rule {
	reads := stage.Reads(s)
	copies := onlyCopies(s)
	return func(r *run) {
		var refs []Ref
		for name, value := range r.row.All() {
			if reads.All || slices.Contains(reads.Labels, name) {
				refs = append(refs, r.read(value).Refs...)
			}
		}
		switch {
		case reads.Time:
			r.end(Plain)
		case s.GetDecolorize() != nil && colourless.has(r.row.Line):
			for _, ref := range r.line.Refs {
				r.require(ref, colourless)
			}
			return
		case copies:
		case reads.Line:
			r.split(append(refs, r.line.Refs...))
		default:
			r.split(refs)
		}
		if r.ended {
			return
		}
		apply.Apply(&r.row)
		if s.GetLineFormat() != nil || s.GetDecolorize() != nil {
			r.rewritten()
		}
	}
}

func onlyCopies(s *planv1.Stage) bool {
	if f := s.GetLineFormat(); f != nil {
		return stage.IsPlainTemplate(f.GetTemplate())
	}
	return s.GetLabelFormat() != nil && !slices.ContainsFunc(s.GetLabelFormat().GetAssignments(), func(a *planv1.LabelAssignment) bool {
		return a.GetRename() == "" && !stage.IsPlainTemplate(a.GetTemplate())
	})
}
