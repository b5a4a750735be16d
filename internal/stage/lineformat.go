package stage

import planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"

// lineFormat is "| line_format". If its template fails, the line stays as it was.
type lineFormat struct{ template *rowTemplate }

func newLineFormat(m *planv1.LineFormat) (Stage, error) {
	t, err := compileTemplate(m.GetTemplate())
	return lineFormat{t}, err
}

func (f lineFormat) Apply(r *Row) bool {
	if line, ok := f.template.render(r); ok {
		r.Line = line
	}
	return true
}
