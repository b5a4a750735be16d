package edit

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// An Outcome is what edits did to a row.
type Outcome int

// The outcomes. A row is Changed even if a later edit changed it back.
const (
	Unchanged Outcome = iota
	Changed
	Deleted
)

// An Editor applies a list's edits to rows. It belongs to one goroutine.
type Editor struct {
	stages [][]stage.Stage // by edit
	row    stage.Row
	labels []labels.Label
}

// NewEditor returns an editor for the list, which must not be empty.
func (l *List) NewEditor() (*Editor, error) {
	ed := &Editor{stages: make([][]stage.Stage, len(l.edits))}
	for i := range l.edits {
		var err error
		if ed.stages[i], err = stage.CompileAll(l.edits[i].GetStages(), stage.Needs{}); err != nil {
			return nil, err
		}
	}
	return ed, nil
}

// Apply edits an entry of the given stream in place. Each edit sees what the
// earlier ones left. Only a row that changes costs an allocation.
func (ed *Editor) Apply(p *Pending, stream int32, e *entry.Entry) Outcome {
	outcome := Unchanged
	for _, i := range p.byStream[stream] {
		c := &p.list.edits[i]
		if !Overlaps(c.Edit, e.Time, e.Time) || !ed.passes(ed.stages[i], p.streams[stream], *e) {
			continue
		}
		before := *e
		switch action := c.GetAction().(type) {
		case *planv1.Edit_Delete:
			return Deleted
		case *planv1.Edit_Redact:
			e.Line = c.redact(e.Line)
			e.Metadata = ed.mapMetadata(e.Metadata, func(_, value string) (string, bool) { return c.redact(value), true })
		case *planv1.Edit_SetMetadata:
			e.Metadata = e.Metadata.Merge(labels.View(action.SetMetadata))
		case *planv1.Edit_DropMetadata:
			e.Metadata = ed.mapMetadata(e.Metadata, func(name, value string) (string, bool) {
				return value, !slices.ContainsFunc(action.DropMetadata.GetLabels(), func(m *planv1.Matcher) bool { return m.GetName() == name })
			})
		}
		if *e != before {
			outcome = Changed
		}
	}
	return outcome
}

func (ed *Editor) passes(stages []stage.Stage, stream labels.Set, e entry.Entry) bool {
	if len(stages) == 0 {
		return true
	}
	ed.row.Reset(stream, e)
	return !slices.ContainsFunc(stages, func(s stage.Stage) bool { return !s.Apply(&ed.row) })
}

func (c *compiled) redact(text string) string {
	if !c.pattern.MatchString(text) {
		return text
	}
	return c.pattern.ReplaceAllLiteralString(text, c.GetRedact().GetReplacement())
}

// mapMetadata returns the set with each value replaced, less those that are not kept.
func (ed *Editor) mapMetadata(set labels.Set, replace func(name, value string) (_ string, keep bool)) labels.Set {
	ed.labels = ed.labels[:0]
	same := true
	for name, value := range set.All() {
		after, keep := replace(name, value)
		if same = same && keep && after == value; keep {
			ed.labels = append(ed.labels, labels.Label{Name: name, Value: after})
		}
	}
	if same {
		return set
	}
	return labels.New(ed.labels...)
}
