package pipeline

import (
	"errors"
	"regexp"
	"sync"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A template is a LogQL template over the extracted values, .Value and .Entry.
type template struct {
	stage stage.Stage
	reads stage.Needs
	row   stage.Row
	warn  func(problem string)
}

func compileTemplate(p *Pipeline, text string) (t *template, err error) {
	m := &planv1.Stage{Kind: &planv1.Stage_LineFormat{LineFormat: &planv1.LineFormat{Template: []byte(text)}}}
	t = &template{reads: stage.Reads(m), warn: p.warnOnce()}
	t.stage, err = stage.Compile(m)
	return t, err
}

// render returns the output, valid until the next call, and whether there was no error.
func (t *template) render(r *Record, value string) (string, bool) {
	t.row.Reset("", r.Entry)
	if t.reads.All {
		for name, value := range r.initial.All() {
			t.row.Set(name, value)
		}
		for _, l := range r.Extracted {
			t.row.Set(l.Name, l.Value)
		}
	}
	for _, name := range t.reads.Labels {
		if value, ok := r.lookup(name); ok {
			t.row.Set(name, value)
		}
	}
	t.row.Set("Value", value)
	t.row.Set("Entry", r.Line)
	t.stage.Apply(&t.row)
	if t.row.Get(labels.Error) != "" {
		// The details stay out of the log: they may quote what was to be masked.
		t.warn("its template gave an error")
		return "", false
	}
	return t.row.Line, true
}

// warnOnce returns a function that logs the first failure of the stage that is being compiled.
func (p *Pipeline) warnOnce() func(problem string) {
	kind, once := p.current().kind, new(sync.Once)
	return func(problem string) {
		once.Do(func() {
			p.log.Warn("a stage failed on a line; further failures are not logged", "stage", kind, "problem", problem)
		})
	}
}

// Template sets the extracted value Source from a template.
type Template struct {
	Source   string `yaml:"source"`
	Template string `yaml:"template"`
}

func (c *Template) compile(p *Pipeline) (action, error) {
	if c.Source == "" {
		return nil, errNoSource
	}
	t, err := compileTemplate(p, c.Template)
	return func(_ *Flow, _ int, r *Record) Outcome {
		value, _ := r.lookup(c.Source)
		if text, ok := t.render(r, value); ok {
			r.extract(c.Source, text)
		}
		return Passed
	}, err
}

// Replace rewrites each group of every match, or the whole match if there are no groups.
type Replace struct {
	Expression string `yaml:"expression"`
	Source     string `yaml:"source"`
	Replace    string `yaml:"replace"`
}

func (c *Replace) compile(p *Pipeline) (action, error) {
	if c.Expression == "" {
		return nil, errors.New("it needs an expression")
	}
	re, err := regexp.Compile(c.Expression)
	if err != nil {
		return nil, err
	}
	t, err := compileTemplate(p, c.Replace)
	return func(_ *Flow, _ int, r *Record) Outcome {
		text, _ := r.input(c.Source)
		if matches := re.FindAllStringSubmatchIndex(text, -1); matches == nil {
			return Passed
		} else if text = p.replaceGroups(r, text, matches, re.SubexpNames(), t); c.Source == "" {
			r.Line = text
		} else {
			r.extract(c.Source, text)
		}
		return Passed
	}, err
}

func (p *Pipeline) replaceGroups(r *Record, text string, matches [][]int, names []string, t *template) string {
	start, copied := len(p.arena), 0
	for _, match := range matches {
		for group := min(1, len(names)-1); group < len(names); group++ {
			from, to := match[2*group], match[2*group+1]
			if from < copied { // it took no part, or lies inside one that is already replaced
				continue
			}
			// A failed template gives "", so a secret is removed either way.
			replacement, _ := t.render(r, text[from:to])
			p.arena = append(append(p.arena, text[copied:from]...), replacement...)
			if copied = to; names[group] != "" {
				r.extract(names[group], p.keep(len(p.arena)-len(replacement)))
			}
		}
	}
	p.arena = append(p.arena, text[copied:]...)
	return p.keep(start)
}

// Decolorize removes terminal colour codes from the line.
type Decolorize struct{}

func (*Decolorize) compile(*Pipeline) (action, error) {
	s, err := stage.Compile(&planv1.Stage{Kind: &planv1.Stage_Decolorize{Decolorize: &planv1.Decolorize{}}})
	var row stage.Row
	return func(_ *Flow, _ int, r *Record) Outcome {
		row.Reset("", r.Entry)
		s.Apply(&row)
		r.Line = row.Line
		return Passed
	}, err
}

// Output makes an extracted value the line.
type Output struct {
	Source string `yaml:"source"`
}

func (c *Output) compile(*Pipeline) (action, error) {
	if c.Source == "" {
		return nil, errNoSource
	}
	return func(_ *Flow, _ int, r *Record) Outcome {
		if value, _ := r.lookup(c.Source); value != "" {
			r.Line = value
		}
		return Passed
	}, nil
}
