package pipeline

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/kerflog/kerf/gen/kerf/agent/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/lines"
)

// A Flow is one source's passage through a pipeline.
type Flow struct {
	*Pipeline
	stream   labels.Set
	sink     Sink    // of the current call
	held     []*held // in order of stage
	lastTime int64   // the last that a timestamp stage gave
}

// A held is a record that waits in a stage for its remaining parts.
type held struct {
	kind  string
	at    int // the stage; -1 if the configuration no longer has it
	parts int // 0 marks a multiline block that was cut, and whose next piece has not begun
	time  int64

	text, stream, metadata, extracted []byte

	patience time.Duration
	since    time.Time // when the source was first found idle after the last part
	record   Record
}

// NewFlow returns a flow whose lines carry stream. It resumes from a result of State, if one is given.
func (p *Pipeline) NewFlow(stream labels.Set, state []byte) *Flow {
	f := &Flow{Pipeline: p, stream: stream}
	var saved agentv1.Flow
	if err := proto.Unmarshal(state, &saved); err != nil {
		p.log.Warn("an unfinished record was saved damaged, and is lost", "stream", stream, "error", err)
	}
	for _, m := range saved.GetHeld() {
		h := &held{
			kind: m.GetKind(), at: int(m.GetStage()), parts: int(m.GetParts()), time: m.GetTime(),
			text: m.GetText(), stream: m.GetStream(), metadata: m.GetMetadata(), extracted: m.GetExtracted(),
		}
		if h.at < 0 || h.at >= len(p.steps) || p.steps[h.at].kind != h.kind {
			h.at = -1 // it will pass every stage, so that none that masks a secret is missed
		} else {
			h.patience = p.steps[h.at].patience
		}
		f.held = append(f.held, h)
	}
	return f
}

// State returns what the flow holds back, or nil.
func (f *Flow) State() []byte {
	var saved agentv1.Flow
	for _, h := range f.held {
		saved.Held = append(saved.Held, &agentv1.Held{
			Kind: h.kind, Stage: int32(h.at), Parts: int32(h.parts), Time: h.time,
			Text: h.text, Stream: h.stream, Metadata: h.metadata, Extracted: h.extracted,
		})
	}
	state, _ := proto.Marshal(&saved) // its one string is a stage's name
	return state
}

// PushText passes each line of a text through the stages.
func (f *Flow) PushText(sink Sink, text string) {
	for _, line := range lines.All(text) {
		f.Push(sink, f.stream, sink.Now(), line)
	}
}

// Push passes one line through the stages.
func (f *Flow) Push(sink Sink, stream labels.Set, time int64, line string) {
	r := &f.record
	r.Entry, r.Stream, r.initial, r.Extracted = entry.Entry{Time: time, Line: line}, stream, stream, r.Extracted[:0]
	f.sink, f.arena = sink, f.arena[:0]
	f.run(0, r)
}

func (f *Flow) run(at int, r *Record) {
	for at < len(f.steps) {
		s := &f.steps[at]
		outcome := s.action(f, at, r)
		if f.Trace != nil {
			f.Trace(s.kind, outcome, r)
		}
		switch outcome {
		case Passed:
			at++
		case Skipped:
			at = s.end
		default:
			return
		}
	}
	if !lines.Blank(r.Line) {
		f.sink.Add(r.Stream, r.Entry)
	}
}

// Holding reports whether any record is held back.
func (f *Flow) Holding() bool { return len(f.held) > 0 }

// Due reports whether Expire has work. Call it only when the source has nothing
// more to read: a record's wait starts at the first such call.
func (f *Flow) Due(now time.Time) bool {
	for _, h := range f.held {
		if h.since.IsZero() {
			h.since = now
		}
	}
	return slices.ContainsFunc(f.held, func(h *held) bool { return h.due(now) })
}

func (h *held) due(now time.Time) bool { return !h.since.IsZero() && now.Sub(h.since) >= h.patience }

// Expire ships the records that have waited long enough.
func (f *Flow) Expire(sink Sink, now time.Time) {
	f.releaseAll(sink, func(h *held) bool { return h.due(now) })
}

// Flush ships every held record, for a source that has ended.
func (f *Flow) Flush(sink Sink) { f.releaseAll(sink, func(*held) bool { return true }) }

func (f *Flow) releaseAll(sink Sink, pick func(*held) bool) {
	f.sink = sink
	// Searched afresh each time: a released record may come to rest in a later stage.
	for i := slices.IndexFunc(f.held, pick); i >= 0; i = slices.IndexFunc(f.held, pick) {
		f.arena = f.arena[:0]
		f.release(f.held[i])
	}
}

// find returns the record that a stage holds and that belongs accepts, or nil.
func (f *Flow) find(at int, belongs func(stream labels.Set) bool) *held {
	for _, h := range f.held {
		if h.at == at && belongs(labels.View(h.stream)) {
			return h
		}
	}
	return nil
}

// hold makes an empty place for a record of r's stream.
func (f *Flow) hold(at int, r *Record) *held {
	var h *held
	if n := len(f.spare); n > 0 {
		h, f.spare = f.spare[n-1], f.spare[:n-1]
	} else {
		h = new(held)
	}
	h.kind, h.at, h.patience, h.parts, h.since = f.steps[at].kind, at, f.steps[at].patience, 0, time.Time{}
	h.text, h.stream = h.text[:0], append(h.stream[:0], r.Stream...)
	place := 0
	for place < len(f.held) && f.held[place].at <= at {
		place++
	}
	f.held = slices.Insert(f.held, place, h)
	return h
}

// add copies in a part. The first gives the record everything but its text.
func (h *held) add(r *Record, separator string) {
	if h.parts == 0 {
		h.time, h.metadata = r.Time, append(h.metadata[:0], r.Metadata...)
		h.extracted = labels.AppendSet(h.extracted[:0], r.Extracted)
	} else {
		h.text = append(h.text, separator...)
	}
	h.text, h.since = append(h.text, r.Line...), time.Time{}
	h.parts++
}

// release sends a held record on through the later stages.
func (f *Flow) release(h *held) {
	f.held = slices.DeleteFunc(f.held, func(other *held) bool { return other == h })
	if h.parts > 0 {
		r := &h.record
		r.Entry = entry.Entry{Time: h.time, Line: alias.String(h.text), Metadata: labels.View(h.metadata)}
		r.Stream, r.initial = labels.View(h.stream), labels.View(h.stream)
		r.Extracted = labels.View(h.extracted).AppendLabels(r.Extracted[:0])
		if f.Trace != nil {
			f.Trace(h.kind, Released, r)
		}
		f.run(h.at+1, r)
	}
	if len(f.spare) < maxSpare {
		f.spare = append(f.spare, h)
	}
}

// maxSpare bounds the records whose memory is kept for use again.
const maxSpare = 4
