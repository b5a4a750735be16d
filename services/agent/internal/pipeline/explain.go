package pipeline

import (
	"fmt"
	"io"
	"time"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/lines"
)

// An Explainer runs sample lines through a pipeline and prints what each stage
// does to them. All text is quoted, so a line cannot drive the terminal.
type Explainer struct {
	out    io.Writer
	flow   *Flow
	number int
	start  int64
	before view // the record as the last stage left it
}

// A view is a record as text, which outlives the record's buffers.
type view map[string]string

var viewParts = []string{"line", "time", "labels", "metadata", "extracted"}

// NewExplainer takes over a pipeline, for lines that carry stream. Errors in writing are the writer's to keep.
func NewExplainer(p *Pipeline, stream labels.Set, out io.Writer) *Explainer {
	x := &Explainer{out: out, flow: p.NewFlow(stream, nil), start: time.Now().UnixNano()}
	p.Trace = x.trace
	return x
}

// Text explains each line of a text.
func (x *Explainer) Text(text string) {
	for _, line := range lines.All(text) {
		x.number++
		x.printf("line %d: %q\n", x.number, line)
		x.before = x.view(&Record{Entry: entry.Entry{Time: x.start, Line: line}, Stream: x.flow.stream})
		x.flow.Push(x, x.flow.stream, x.start, line)
	}
}

// End explains the records that are still held.
func (x *Explainer) End() {
	if x.flow.Holding() {
		x.printf("end of input\n")
		x.flow.Flush(x)
	}
}

// Now implements Sink.
func (x *Explainer) Now() int64 { return x.start }

// Add implements Sink.
func (x *Explainer) Add(stream labels.Set, e entry.Entry) {
	v := x.view(&Record{Entry: e, Stream: stream})
	if e.Metadata != "" {
		v["line"] += " " + v["metadata"]
	}
	x.printf("  => %s %s %s\n", v["time"], v["labels"], v["line"])
}

func (x *Explainer) trace(stage string, outcome Outcome, r *Record) {
	say := func(text string) { x.printf("  %-20s %s\n", stage, text) }
	after := x.view(r)
	switch outcome {
	case Dropped:
		say("dropped")
	case Held:
		say("taken, to be joined")
	case Skipped:
		say("no match")
	case Released:
		say("gives " + after["line"])
	case Passed:
		changed := false
		for _, part := range viewParts {
			if after[part] != x.before[part] {
				say(part + " " + after[part])
				changed = true
			}
		}
		if !changed {
			say("passed")
		}
	}
	x.before = after
}

func (x *Explainer) view(r *Record) view {
	when := "(when read)"
	if r.Time != x.start {
		when = time.Unix(0, r.Time).UTC().Format(time.RFC3339Nano)
	}
	return view{
		"line": fmt.Sprintf("%q", r.Line), "time": when, "labels": r.Stream.String(), "metadata": r.Metadata.String(),
		"extracted": labels.New(append([]labels.Label(nil), r.Extracted...)...).String(),
	}
}

func (x *Explainer) printf(format string, args ...any) { _, _ = fmt.Fprintf(x.out, format, args...) }
