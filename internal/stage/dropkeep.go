package stage

import planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"

// drop is "| drop": it removes each label that passes one of its matchers.
type drop []*Matcher

func newDrop(m *planv1.LabelList) (Stage, error) {
	matchers, err := compileLabelList(m)
	return drop(matchers), err
}

func (d drop) Apply(r *Row) bool {
	for _, m := range d {
		if value, ok := r.Lookup(m.name); ok && m.Matches(value) {
			r.Delete(m.name)
		}
	}
	return true
}

// keep is "| keep": it removes each label that passes none of its matchers,
// except the error labels.
type keep map[string][]*Matcher

func newKeep(m *planv1.LabelList) (Stage, error) {
	matchers, err := compileLabelList(m)
	byName := keep{}
	for _, m := range matchers {
		byName[m.name] = append(byName[m.name], m)
	}
	return byName, err
}

func (k keep) Apply(r *Row) bool {
	r.deleteFunc(func(l label) bool {
		for _, m := range k[l.name] {
			if m.Matches(l.value) {
				return false
			}
		}
		return !isErrorLabel(l.name)
	})
	return true
}

func compileLabelList(list *planv1.LabelList) ([]*Matcher, error) {
	matchers := make([]*Matcher, len(list.GetLabels()))
	for i, m := range list.GetLabels() {
		if m.GetOp() == planv1.Op_OP_UNSPECIFIED {
			matchers[i] = &Matcher{name: m.GetName(), test: func(string) bool { return true }}
			continue
		}
		var err error
		if matchers[i], err = CompileMatcher(m); err != nil {
			return nil, err
		}
	}
	return matchers, nil
}
