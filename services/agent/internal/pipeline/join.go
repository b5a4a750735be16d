package pipeline

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/stamp"
)

const (
	// maxJoinedBytes is the size at which a joined record goes on as it is.
	maxJoinedBytes = 4 << 20
	// partPatience is how long a container's partial line waits for its end.
	partPatience = time.Minute
	// maxBlocks bounds the streams of one source that a multiline stage joins at once.
	maxBlocks = 64

	outputLabel = "stream"
)

// CRI reads the log format of Kubernetes runtimes: "<time> <stdout|stderr> <P|F> <text>".
type CRI struct{}

func (*CRI) compile(p *Pipeline) (action, error) {
	p.current().patience = partPatience
	return func(f *Flow, at int, r *Record) Outcome {
		when, rest, _ := strings.Cut(r.Line, " ")
		output, rest, _ := strings.Cut(rest, " ")
		tags, text, _ := strings.Cut(rest, " ")
		tag, _, _ := strings.Cut(tags, ":")
		if tag != "P" && tag != "F" {
			return Passed
		}
		return f.joinOutput(at, r, when, output, text, tag == "F")
	}, nil
}

// Docker reads Docker's json-file format.
type Docker struct{}

func (*Docker) compile(p *Pipeline) (action, error) {
	p.current().patience = partPatience
	var scanner stage.JSONScanner
	return func(f *Flow, at int, r *Record) Outcome {
		var when, output, text string
		for scanner.Reset(r.Line); scanner.Next() && scanner.Skip(); {
			switch scanner.Key() {
			case "log":
				text = scanner.Value()
			case "stream":
				output = scanner.Value()
			case "time":
				when = scanner.Value()
			}
		}
		if scanner.Err() != nil || text == "" {
			return Passed
		}
		text, final := strings.CutSuffix(text, "\n")
		if final {
			text = strings.TrimSuffix(text, "\r")
		}
		return f.joinOutput(at, r, when, output, text, final)
	}, nil
}

// joinOutput unwraps a container's line, and joins the parts of a long one. The
// parts of stdout and stderr may alternate, so each output is joined on its own.
// A line that is not in the format passes as it is.
func (f *Flow) joinOutput(at int, r *Record, when, output, text string, final bool) Outcome {
	t, err := time.Parse(time.RFC3339Nano, when)
	if err != nil || output != "stdout" && output != "stderr" {
		return Passed
	}
	if nanos, err := stamp.Nanos(t.Unix(), int64(t.Nanosecond())); err == nil {
		r.Time = nanos
	}
	r.Line, r.Stream = text, f.with(r.Stream, outputLabel, output)
	r.extract(outputLabel, output)
	r.extract("time", when)
	h := f.find(at, func(stream labels.Set) bool { return stream.Get(outputLabel) == output })
	if h == nil && final {
		return Passed
	} else if h == nil {
		h = f.hold(at, r)
	}
	if h.add(r, ""); final || len(h.text) >= maxJoinedBytes {
		f.release(h)
	}
	return Held
}

// Multiline joins each line that matches FirstLine with those that follow it.
type Multiline struct {
	FirstLine string        `yaml:"firstline"`
	MaxWait   time.Duration `yaml:"max_wait_time"`
	MaxLines  int           `yaml:"max_lines"`
}

func (c *Multiline) compile(p *Pipeline) (action, error) {
	if c.FirstLine == "" {
		return nil, errors.New("it needs a firstline")
	}
	first, err := regexp.Compile(c.FirstLine)
	if err != nil {
		return nil, err
	}
	p.current().patience = cmp.Or(c.MaxWait, 3*time.Second)
	maxLines := cmp.Or(c.MaxLines, 128)
	return func(f *Flow, at int, r *Record) Outcome {
		h := f.find(at, func(stream labels.Set) bool { return stream == r.Stream })
		if first.MatchString(r.Line) {
			if h == nil && len(f.held) >= maxBlocks {
				h = f.find(at, func(labels.Set) bool { return true })
			}
			if h != nil {
				f.release(h)
			}
			h = f.hold(at, r)
		} else if h == nil {
			return Passed
		}
		if h.add(r, "\n"); h.parts >= maxLines || len(h.text) >= maxJoinedBytes {
			f.release(h)
			f.hold(at, r)
		}
		return Held
	}, nil
}

// current returns the step that is being compiled.
func (p *Pipeline) current() *step { return &p.steps[len(p.steps)-1] }
