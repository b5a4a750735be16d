package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// Labels sets stream labels from extracted values. An empty source means the label's own name.
type Labels map[string]string

func (c *Labels) compile(p *Pipeline) (action, error) {
	return p.assign(*c, func(r *Record) *labels.Set { return &r.Stream }, (*Record).lookup)
}

// Metadata is Labels for an entry's metadata.
type Metadata map[string]string

func (c *Metadata) compile(p *Pipeline) (action, error) {
	return p.assign(*c, func(r *Record) *labels.Set { return &r.Metadata }, (*Record).lookup)
}

// StaticLabels sets stream labels to constants.
type StaticLabels map[string]string

func (c *StaticLabels) compile(p *Pipeline) (action, error) {
	for name, value := range *c {
		if value == "" {
			return nil, fmt.Errorf("the label %s has no value", name)
		}
	}
	constant := func(_ *Record, value string) (string, bool) { return value, true }
	return p.assign(*c, func(r *Record) *labels.Set { return &r.Stream }, constant)
}

func (p *Pipeline) assign(mapping map[string]string, target func(*Record) *labels.Set, valueOf func(*Record, string) (string, bool)) (action, error) {
	list := renames(mapping)
	if len(list) == 0 {
		return nil, errors.New("it names no label")
	}
	for _, n := range list {
		if err := CheckLabelName(n.to); err != nil {
			return nil, err
		}
	}
	return func(_ *Flow, _ int, r *Record) Outcome {
		set := target(r)
		for _, n := range list {
			if value, _ := valueOf(r, n.from); value != "" {
				*set = p.with(*set, n.to, value)
			}
		}
		return Passed
	}, nil
}

// CheckLabelName refuses a name that a query could not spell.
func CheckLabelName(name string) error {
	if name == "" || stage.LabelName(name) != name {
		return fmt.Errorf("%q cannot name a label: use letters, digits and underscores, and no digit first", name)
	}
	return nil
}

// LabelDrop removes the stream labels that it lists.
type LabelDrop []string

func (c *LabelDrop) compile(p *Pipeline) (action, error) { return p.pick(*c, false) }

// LabelAllow removes the stream labels that it does not list.
type LabelAllow []string

func (c *LabelAllow) compile(p *Pipeline) (action, error) { return p.pick(*c, true) }

func (p *Pipeline) pick(names []string, keepListed bool) (action, error) {
	if len(names) == 0 {
		return nil, errors.New("it names no label")
	}
	return func(_ *Flow, _ int, r *Record) Outcome {
		start := len(p.arena)
		for name, value := range r.Stream.All() {
			if slices.Contains(names, name) == keepListed {
				p.arena = labels.Append(p.arena, name, value)
			}
		}
		r.Stream = labels.Set(p.keep(start))
		return Passed
	}, nil
}
