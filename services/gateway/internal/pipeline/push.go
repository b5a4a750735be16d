package pipeline

import (
	"context"
	"time"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	// A Push that has grown past this is dropped, not kept for the next request.
	maxPooledBytes = 32 << 20
	// Entries that outgrow their request are counted in flight in steps of this size.
	expansionStep = 1 << 20
)

// 503 rather than 429, which some shippers are set to drop.
var errBusy = fault.Unavailable.Errorf("too many pushes are in progress (see --max-push-in-flight-mib): retry shortly")

// A Push is one request on its way to the journal: Begin, read a body, call one
// of the Decoder's methods, Commit, and always Close.
type Push struct {
	Decoder intake.Decoder

	pipeline *Pipeline
	protocol Protocol
	tenant   string
	builder  batch.Builder
	stream   labels.Set
	bodies   bodies

	held       int64 // of the bytes in flight
	entryBytes int64
}

// Begin starts a push.
func (p *Pipeline) Begin(tenant string, protocol Protocol) *Push {
	push := p.idle.Get().(*Push)
	push.tenant, push.protocol, push.entryBytes, push.bodies.used = tenant, protocol, 0, 0
	router := batch.Router{Partitions: p.options.Journal.Partitions(), Spread: p.options.AppPartitions}
	if p.options.Layouts != nil {
		router.Layouts = p.options.Layouts()
	}
	push.builder.Reset(tenant, router)
	push.Decoder.Reset((*sink)(push), time.Now().UnixNano())
	return push
}

// Close ends the push, and the life of its bodies.
func (p *Push) Close() {
	held := p.held
	p.held = 0
	p.pipeline.inFlight.Add(-held)
	if held <= maxPooledBytes {
		p.pipeline.idle.Put(p)
	}
}

// hold counts bytes as in flight. A push that is alone is never refused, so that a retry can succeed.
func (p *Push) hold(bytes int64) error {
	p.held += bytes
	if all := p.pipeline.inFlight.Add(bytes); all > p.pipeline.options.MaxInFlightBytes && all > p.held {
		return errBusy
	}
	return nil
}

// Key returns the identity of the decoded request: the name that its sender
// gave it or else its content, of which context is the part outside the body.
// Without a name or a single timestamp, an equal request may be a real repeat.
func (p *Push) Key(name, context string, body []byte) batch.Key {
	switch {
	case name != "":
		return batch.NamedKey(name)
	case p.Decoder.Report().Dated > 0:
		return batch.ContentKey(context, body)
	}
	return batch.RandomKey()
}

// Commit returns once the accepted entries are durable. After an error it may be called again.
func (p *Push) Commit(ctx context.Context, key batch.Key) (intake.Report, error) {
	report := p.Decoder.Report()
	if records := p.builder.Finish(key); len(records) > 0 {
		offsets, err := p.pipeline.options.Journal.Append(ctx, records)
		if err != nil {
			return intake.Report{}, p.pipeline.retryable(err)
		}
		report.Position = journal.MarkOf(records, offsets)
	}
	p.pipeline.accepted.Add(ctx, int64(report.Accepted), p.protocol.attributes...)
	p.pipeline.bytes.Add(ctx, p.entryBytes, p.protocol.attributes...)
	if report.Refused > 0 {
		p.pipeline.refused.Add(ctx, int64(report.Refused), p.protocol.attributes...)
	}
	return report, nil
}

// retryable makes the server's own failures ones that shippers retry: on 500 some drop their batch.
func (p *Pipeline) retryable(err error) error {
	if kind := fault.KindOf(err); kind != fault.Internal && kind != fault.Corrupt {
		return err
	}
	p.options.Logger.Error("a push failed", "error", err)
	return fault.Unavailable.Errorf("the server cannot take entries now; its log has the cause")
}

// sink is a Push as its Decoder sees it.
type sink Push

func (s *sink) Stream(stream labels.Set) {
	s.stream = stream
	s.builder.Stream(stream)
}

func (s *sink) Add(e entry.Entry) error {
	if admission := s.pipeline.options.Admission; admission != nil {
		if err := admission.Admit(s.tenant, s.stream, e); err != nil {
			s.builder.Skip(e)
			return s.pipeline.retryable(err)
		}
	}
	if s.entryBytes += int64(len(e.Line) + len(e.Metadata)); s.entryBytes > s.held {
		if err := (*Push)(s).hold(min(s.entryBytes, s.entryBytes-s.held+expansionStep)); err != nil {
			return err
		}
	}
	s.builder.Add(e)
	return nil
}
