package stage

import (
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
)

// Needs names the parts of a row that something reads.
type Needs struct {
	// All stands for every label. It says nothing of the line and the time.
	All    bool
	Line   bool
	Time   bool
	Labels []string
}

// Union returns what either reads, with each label once and in order.
func (n Needs) Union(other Needs) Needs {
	names := slices.Concat(n.Labels, other.Labels)
	slices.Sort(names)
	return Needs{All: n.All || other.All, Line: n.Line || other.Line, Time: n.Time || other.Time, Labels: slices.Compact(names)}
}

// Reads returns what a stage's own outcome depends on. A template that calls
// now counts as reading Time.
func Reads(s *planv1.Stage) Needs {
	var n Needs
	switch kind := s.GetKind().(type) {
	case *planv1.Stage_LabelFilter:
		n.addFilter(kind.LabelFilter)
	case *planv1.Stage_LineFormat:
		n.addTemplate(kind.LineFormat.GetTemplate())
	case *planv1.Stage_LabelFormat:
		for _, a := range kind.LabelFormat.GetAssignments() {
			if source := a.GetRename(); source != "" {
				n.Labels = append(n.Labels, source)
			} else {
				n.addTemplate(a.GetTemplate())
			}
		}
	case *planv1.Stage_Drop:
		n.addTested(kind.Drop)
	case *planv1.Stage_Keep:
		n.addTested(kind.Keep)
	default:
		n.Line = true
	}
	return n.Union(Needs{})
}

// UnwrapReads returns what an Unwrapper's outcome depends on.
func UnwrapReads(u *planv1.Unwrap) Needs {
	var n Needs
	for _, f := range u.GetFilters() {
		n.addFilter(f)
	}
	return n.Union(Needs{Labels: []string{u.GetLabel()}})
}

// before returns what must be right before s for n to be right after it.
func (n Needs) before(s *planv1.Stage) Needs {
	if keep := s.GetKeep(); keep != nil && n.All {
		n.All, n.Labels = false, nil
		for _, m := range keep.GetLabels() {
			n.Labels = append(n.Labels, m.GetName())
		}
	}
	return n.Union(Reads(s))
}

func (n *Needs) addFilter(f *planv1.LabelFilter) {
	switch kind := f.GetKind().(type) {
	case *planv1.LabelFilter_Text:
		n.Labels = append(n.Labels, kind.Text.GetName())
	case *planv1.LabelFilter_Number:
		n.Labels = append(n.Labels, kind.Number.GetName())
	case *planv1.LabelFilter_Ip:
		n.Labels = append(n.Labels, kind.Ip.GetName(), labels.Error)
	case *planv1.LabelFilter_And:
		n.addFilter(kind.And.GetLeft())
		n.addFilter(kind.And.GetRight())
	case *planv1.LabelFilter_Or:
		n.addFilter(kind.Or.GetLeft())
		n.addFilter(kind.Or.GetRight())
	}
}

func (n *Needs) addTested(list *planv1.LabelList) {
	for _, m := range list.GetLabels() {
		if m.GetOp() != planv1.Op_OP_UNSPECIFIED {
			n.Labels = append(n.Labels, m.GetName())
		}
	}
}

func (n *Needs) addTemplate(text []byte) {
	t, err := compileTemplate(text)
	if err != nil {
		n.All, n.Line, n.Time = true, true, true
		return
	}
	n.All, n.Line, n.Time = n.All || t.reads.All, n.Line || t.reads.Line, n.Time || t.reads.Time
	n.Labels = append(n.Labels, t.reads.Labels...)
}

// wanted is the set of names that a parser must extract.
type wanted struct {
	all    bool
	filter nameFilter
	names  map[string]bool
}

func wantedBy(n Needs) *wanted {
	w := &wanted{all: n.All, names: map[string]bool{}}
	for _, name := range n.Labels {
		// A parsed "a" may end up as "a_extracted".
		for more := true; more; name, more = strings.CutSuffix(name, ExtractedSuffix) {
			w.filter.add(name)
			w.names[name] = true
		}
	}
	return w
}

func (w *wanted) has(name string) bool { return w.all || w.filter.mayHold(name) && w.names[name] }

func (w *wanted) none() bool { return !w.all && len(w.names) == 0 }
