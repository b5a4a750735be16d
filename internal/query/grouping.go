package query

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
)

// A projection keeps some labels of a set.
type projection struct {
	names   []string // sorted
	without bool
	buf     []byte
}

// newProjection keeps the named labels or, with without, all others.
func newProjection(names []string, without bool) *projection {
	return &projection{names: slices.Sorted(slices.Values(names)), without: without}
}

// groupsOf returns the projection of a vector aggregation, where no grouping keeps no label.
func groupsOf(g *planv1.Grouping) *projection { return newProjection(g.GetLabels(), g.GetWithout()) }

// apply returns the labels that are kept. They are valid until the next call.
func (p *projection) apply(set labels.Set) labels.Set {
	if len(p.names) == 0 {
		if p.without {
			return set
		}
		return ""
	}
	p.buf = p.buf[:0]
	for name, value := range set.All() {
		if _, named := slices.BinarySearch(p.names, name); named != p.without {
			p.buf = labels.Append(p.buf, name, value)
		}
	}
	return labels.View(p.buf)
}

// withLabel returns set with one label replaced or, if the value is empty, removed.
func withLabel(set labels.Set, name, value string) labels.Set {
	list := slices.DeleteFunc(set.AppendLabels(nil), func(l labels.Label) bool { return l.Name == name })
	if value != "" {
		list = append(list, labels.Label{Name: name, Value: value})
	}
	return labels.New(list...)
}
