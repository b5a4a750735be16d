package stage_test

import (
	"strings"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
)

const (
	dropped = "dropped"
	// testTime is 2021-03-04T05:06:07.5Z.
	testTime = 1614834367_500_000_000
)

var (
	testStream   = labels.FromStrings("host", "mill")
	testMetadata = labels.FromStrings("shift", "night")
)

func parseStages(t testing.TB, pipeline string) []*planv1.Stage {
	t.Helper()
	log, err := logql.ParseLogQuery(`{host="mill"} ` + pipeline)
	if err != nil {
		t.Fatal(err)
	}
	return log.Stages
}

func compile(t testing.TB, pipeline string, later stage.Needs) []stage.Stage {
	t.Helper()
	stages, err := stage.CompileAll(parseStages(t, pipeline), later)
	if err != nil {
		t.Fatal(err)
	}
	return stages
}

func newRow(line string) *stage.Row {
	r := &stage.Row{}
	r.Reset(testStream, entry.Entry{Time: testTime, Line: line, Metadata: testMetadata})
	return r
}

// run passes a line through a pipeline, and returns nil if it is dropped.
func run(t testing.TB, pipeline, line string) *stage.Row {
	t.Helper()
	if r := newRow(line); stage.ApplyAll(compile(t, pipeline, stage.Needs{All: true}), r) {
		return r
	}
	return nil
}

// A pipelineCase wants the parsed labels as "a=1 b=2", less the error's
// details, then " -> " and the line if it has changed.
type pipelineCase struct{ pipeline, line, want string }

func check(t *testing.T, cases []pipelineCase) {
	t.Helper()
	for _, c := range cases {
		if got := describe(run(t, c.pipeline, c.line), c.line); got != c.want {
			t.Errorf("%s on %.200q\n got: %.200s\nwant: %.200s", c.pipeline, c.line, got, c.want)
		}
	}
}

func describe(r *stage.Row, line string) string {
	if r == nil {
		return dropped
	}
	var words []string
	for name, value := range labels.View(r.AppendGroup(nil, stage.Parsed)).All() {
		if name != labels.ErrorDetails {
			words = append(words, name+"="+value)
		}
	}
	if r.Line != line {
		words = append(words, "->", r.Line)
	}
	return strings.Join(words, " ")
}
