package pipeline

import (
	"context"
	"time"

	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/quota"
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
	tally    quota.Tally

	grant     *access.Grant
	outside   bool // the current stream is outside the grant's selector
	forbidden int  // entries refused for that

	held       int64 // of the bytes in flight
	entryBytes int64
}

// Begin starts a push by the caller that ctx was admitted for.
func (p *Pipeline) Begin(ctx context.Context, tenant string, protocol Protocol) *Push {
	push := p.idle.Get().(*Push)
	push.tenant, push.protocol, push.entryBytes, push.bodies.used = tenant, protocol, 0, 0
	push.grant, push.forbidden = access.From(ctx), 0
	push.tally.Reset()
	router := batch.Router{Partitions: p.options.Journal.Partitions(), Spread: p.options.AppPartitions}
	if p.options.Layouts != nil {
		router.Layouts = p.options.Layouts()
	}
	if p.options.Quotas != nil {
		router.Spreads = p.options.Quotas.Spreads(tenant)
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
	if p.forbidden > 0 && report.Accepted == 0 {
		return intake.Report{}, fault.Forbidden.Wrap(p.outsideSelector())
	}
	if selector := p.grant.Selector(); selector != "" {
		// Sent again with a wider token, the request has other entries, and must not pass for a retry.
		key = batch.NamedKey(string(key[:]) + selector)
	}
	if records := p.builder.Finish(key); len(records) > 0 {
		offsets, err := p.store(ctx, records)
		if err != nil {
			return intake.Report{}, p.pipeline.retryable(fault.WithCause(ctx, err))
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

// store appends the records, if the quotas have room for them.
func (p *Push) store(ctx context.Context, records []journal.Record) (offsets []int64, err error) {
	options := &p.pipeline.options
	if options.Quotas == nil {
		return options.Journal.Append(ctx, records)
	}
	err = options.Quotas.Push(p.tenant, &p.tally, func() error {
		offsets, err = options.Journal.Append(ctx, records)
		return err
	})
	return offsets, err
}

func (p *Push) outsideSelector() error {
	return fault.Invalid.Errorf("the token may write only to streams that match %s", p.grant.Selector())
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
	s.stream, s.outside = stream, !s.grant.Allows(stream)
	s.tally.App(stream.Get(labels.App))
	s.builder.Stream(stream)
}

func (s *sink) Add(e entry.Entry) error {
	if s.outside {
		s.forbidden++
		s.builder.Skip(e)
		return (*Push)(s).outsideSelector()
	}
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
	s.tally.Add(len(e.Line) + len(e.Metadata))
	s.builder.Add(e)
	return nil
}
