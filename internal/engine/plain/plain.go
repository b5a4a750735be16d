// Package plain runs a plan's stages on whole lines. It defines what a plan
// means: the column path must give the same answer, and comes here for every
// row that it is not sure of.
package plain

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A Pipeline is compiled stages and the row that they work on. It belongs to one goroutine.
type Pipeline struct {
	Row stage.Row
	// Reached counts, per stage, the rows that it was applied to.
	Reached []int64
	stages  []stage.Stage
}

// New compiles stages for a caller that reads only what later names.
func New(stages []*planv1.Stage, later stage.Needs) (*Pipeline, error) {
	compiled, err := stage.CompileAll(stages, later)
	if err != nil {
		return nil, err
	}
	return &Pipeline{stages: compiled, Reached: make([]int64, len(stages))}, nil
}

// Run leaves the entry's result in Row and reports whether it passed every stage.
func (p *Pipeline) Run(stream labels.Set, e entry.Entry) bool {
	p.Row.Reset(stream, e)
	for i, s := range p.stages {
		p.Reached[i]++
		if !s.Apply(&p.Row) {
			return false
		}
	}
	return true
}

// Deciding returns the stages that decide whether a row is kept: those up to the last filter.
func Deciding(stages []*planv1.Stage) []*planv1.Stage {
	for i, s := range slices.Backward(stages) {
		if s.GetLineFilter() != nil || s.GetLabelFilter() != nil {
			return stages[:i+1]
		}
	}
	return nil
}
