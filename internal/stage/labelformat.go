package stage

import (
	"fmt"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
)

// labelFormat is "| label_format". Its assignments run left to right. A
// template sees the renames before it, but no other template's result.
type labelFormat struct {
	assignments []assignment
	rendered    []labels.Label // held back until the last template has run
}

type assignment struct {
	name     string
	source   string       // of a rename
	template *rowTemplate // nil for a rename
}

func newLabelFormat(m *planv1.LabelFormat) (Stage, error) {
	f, seen := &labelFormat{}, map[string]bool{}
	for _, a := range m.GetAssignments() {
		next := assignment{name: a.GetLabel(), source: a.GetRename()}
		switch {
		case next.name == labels.Error:
			return nil, fmt.Errorf("label_format cannot set %s; to clear it, use | drop %[1]s", labels.Error)
		case seen[next.name]:
			return nil, fmt.Errorf("label_format sets %s twice; use a second label_format stage", next.name)
		case next.source == "":
			var err error
			if next.template, err = compileTemplate(a.GetTemplate()); err != nil {
				return nil, err
			}
		}
		seen[next.name] = true
		f.assignments = append(f.assignments, next)
	}
	return f, nil
}

func (f *labelFormat) Apply(r *Row) bool {
	f.rendered = f.rendered[:0]
	for _, a := range f.assignments {
		if a.template == nil {
			f.rename(r, a.source, a.name)
		} else if value, ok := a.template.render(r); ok {
			f.rendered = append(f.rendered, labels.Label{Name: a.name, Value: value})
		}
	}
	for _, l := range f.rendered {
		r.Set(l.Name, l.Value)
	}
	return true
}

func (f *labelFormat) rename(r *Row, from, to string) {
	if i := slices.IndexFunc(f.rendered, func(l labels.Label) bool { return l.Name == from }); i >= 0 {
		f.rendered[i].Name = to
		r.Delete(from)
	} else if value, ok := r.Lookup(from); ok {
		r.Delete(from)
		r.Set(to, value)
	}
}
