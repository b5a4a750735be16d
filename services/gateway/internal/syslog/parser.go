package syslog

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	gosyslog "github.com/leodido/go-syslog/v4"
	"github.com/leodido/go-syslog/v4/rfc3164"
	"github.com/leodido/go-syslog/v4/rfc5424"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stamp"
)

const (
	defaultApp  = "syslog" // of a message that names none
	maxPriority = 191
)

// levels gives the detected_level of each severity.
var levels = [8]string{"fatal", "fatal", "critical", "error", "warn", "info", "info", "debug"}

// A parser belongs to one goroutine, and its result is valid until the next call.
type parser struct {
	modern, bsd gosyslog.Machine
	dates       stamp.Parser
	message     intake.Message

	lastStamp time.Time // of RFC 3164, whose whole seconds make it repeat
	lastNanos int64
}

// The machines are strict, since their best effort can cut a message short.
func newParser(dates stamp.Parser) *parser {
	return &parser{
		modern: rfc5424.NewMachine(),
		bsd:    rfc3164.NewMachine(rfc3164.WithRFC3339(), rfc3164.WithSecondFractions(), rfc3164.WithLenientDay()),
		dates:  dates,
	}
}

// parse never fails. Of a message that follows neither RFC it reads only the priority.
func (p *parser) parse(text string) intake.Message {
	m := &p.message
	*m = intake.Message{Labels: m.Labels[:0], Metadata: m.Metadata[:0], Line: text}
	digits, rest, closed := strings.Cut(text, ">")
	priority, err := strconv.ParseUint(strings.TrimPrefix(digits, "<"), 10, 8)
	switch {
	case !closed || err != nil || text[0] != '<' || priority > maxPriority:
		m.Labels = append(m.Labels, labels.Label{Name: "app", Value: defaultApp})
	case strings.HasPrefix(rest, "1 ") && p.parseModern(text), p.parseBSD(text):
	default:
		base := gosyslog.Base{Message: new(rest)}
		base.ComputeFromPriority(uint8(priority))
		p.fill(&base)
	}
	return *m
}

func (p *parser) parseModern(text string) bool {
	result, err := p.modern.Parse(alias.Bytes(text))
	parsed, ok := result.(*rfc5424.SyslogMessage)
	if err != nil || !ok {
		return false
	}
	p.fill(&parsed.Base)
	for id, params := range valueOf(parsed.StructuredData) {
		for name, value := range params {
			p.message.Metadata = append(p.message.Metadata, labels.Label{Name: id + "." + name, Value: value})
		}
	}
	return true
}

// parseBSD shows the machine only the text before the first control byte, which it would refuse.
func (p *parser) parseBSD(text string) bool {
	head := text
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == 0x7f {
			head = text[:i] + "?" // so that the message is not empty
			break
		}
	}
	result, err := p.bsd.Parse(alias.Bytes(head))
	parsed, ok := result.(*rfc3164.SyslogMessage)
	if err != nil || !ok || parsed.Message == nil {
		return false
	}
	start := len(head) - len(*parsed.Message)
	// Without a tag, the machine takes the start of a message such as {"a": 1} for one.
	if tag := valueOf(parsed.Appname); strings.ContainsAny(tag, `{"=`) {
		start, parsed.Appname, parsed.ProcID = strings.Index(text, tag), nil, nil
	}
	*parsed.Message = text[max(start, 0):]
	p.fill(&parsed.Base)
	return true
}

func (p *parser) fill(b *gosyslog.Base) {
	m := &p.message
	m.Line = strings.TrimPrefix(valueOf(b.Message), "\ufeff")
	m.Labels = append(m.Labels,
		labels.Label{Name: "app", Value: cmp.Or(valueOf(b.Appname), defaultApp)},
		labels.Label{Name: "host", Value: valueOf(b.Hostname)})
	m.Metadata = append(m.Metadata,
		labels.Label{Name: labels.Level, Value: levels[valueOf(b.Severity)%8]},
		labels.Label{Name: "facility", Value: valueOf(b.FacilityLevel())},
		labels.Label{Name: "msg_id", Value: valueOf(b.MsgID)},
		labels.Label{Name: "proc_id", Value: valueOf(b.ProcID)},
		labels.Label{Name: "severity", Value: valueOf(b.SeverityShortLevel())})
	// A time that cannot be used leaves 0, the time of arrival.
	if t := b.Timestamp; t != nil && t.Year() == 0 {
		m.Time = p.place(*t)
	} else if t != nil {
		m.Time, _ = stamp.Nanos(t.Unix(), int64(t.Nanosecond()))
	}
}

// place gives an RFC 3164 time the year and the zone that it lacks.
func (p *parser) place(t time.Time) int64 {
	if !t.Equal(p.lastStamp) {
		p.lastStamp = t
		p.lastNanos, _ = p.dates.Parse(t.Format(time.StampNano))
	}
	return p.lastNanos
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}
