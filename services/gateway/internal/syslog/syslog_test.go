package syslog

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

var messages = map[string]string{
	`<163>1 2024-03-25T17:11:12.5+01:00 oak saw 42 CUT [job@1 id="7"] ` + "\ufeffjam é\xff": `{app="saw", host="oak"} 2024-03-25T16:11:12.5Z ` +
		`"jam é\xff" {detected_level="error", facility="local4", job@1.id="7", msg_id="CUT", proc_id="42", severity="err"}`,
	"<38>Dec  5 17:11:12 oak sshd[9]: refusé\n\tagain": `{app="sshd", host="oak"} 2024-12-05T16:11:12Z ` +
		`"refusé\n\tagain" {detected_level="info", facility="auth", proc_id="9", severity="info"}`,
	"<4>2024-03-25T16:11:12.25Z oak kernel: hot": `{app="kernel", host="oak"} 2024-03-25T16:11:12.25Z ` +
		`"hot" {detected_level="warn", facility="kern", severity="warning"}`,
	"<15>1 - - - - - -":                      `{app="syslog"} 1970-01-01T00:00:00Z "" {detected_level="debug", facility="user", severity="debug"}`,
	"<14>Dec  5 17:11:12 oak a: \x1b[1mbold": `{app="a", host="oak"} 2024-12-05T16:11:12Z "\x1b[1mbold" {detected_level="info", facility="user", severity="info"}`,
	`<14>Dec  5 17:11:12 oak {"a": 1}`:       `{app="syslog", host="oak"} 2024-12-05T16:11:12Z "{\"a\": 1}" {detected_level="info", facility="user", severity="info"}`,
	"<11>only a priority":                    `{app="syslog"} 1970-01-01T00:00:00Z "only a priority" {detected_level="error", facility="user", severity="err"}`,
	"no header at all":                       `{app="syslog"} 1970-01-01T00:00:00Z "no header at all" {}`,
}

func testParser() *parser {
	return newParser(stamp.Parser{Zone: time.FixedZone("", 3600), Now: time.Date(2025, 1, 10, 0, 0, 0, 0, time.UTC).UnixNano()})
}

func TestParse(t *testing.T) {
	set := func(list []labels.Label) labels.Set {
		return labels.New(slices.DeleteFunc(list, func(l labels.Label) bool { return l.Value == "" })...)
	}
	p := testParser()
	for text, want := range messages {
		m := p.parse(text)
		if got := fmt.Sprintf("%s %s %q %s", set(m.Labels), time.Unix(0, m.Time).UTC().Format(time.RFC3339Nano), m.Line, set(m.Metadata)); got != want {
			t.Errorf("%q gives\n%s, want\n%s", text, got, want)
		}
	}
}

func FuzzParseKeepsTheEndOfTheMessage(f *testing.F) {
	for text := range messages {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text += " the: end"
		if m := testParser().parse(text); !strings.HasSuffix(text, m.Line) || !strings.HasSuffix(m.Line, "end") {
			t.Errorf("%q gives the line %q", text, m.Line)
		}
	})
}

func frames(r io.Reader) (got []string, err error) {
	err = readFrames(r, func(frame []byte) { got = append(got, string(frame)) })
	return got, err
}

func TestFrames(t *testing.T) {
	long := "<1>" + strings.Repeat("x", maxMessageBytes)
	for stream, want := range map[string][]string{
		"<1>a\n6 <1>b\nc2024 was a year\n<1>cut": {"<1>a\n", "<1>b\nc", "2024 was a year\n", "<1>cut"},
		long + "\n<1>b":                          {long[:maxMessageBytes], "xxx\n", "<1>b"},
		fmt.Sprint(len(long), " ", long, "<1>b"): {long[:maxMessageBytes], "xxx", "<1>b"},
		"POST / HTTP/1.1\r\n\r\n<1>forged\n":     nil,
	} {
		if got, err := frames(strings.NewReader(stream)); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%.40q gives %.40q, %v", stream, got, err)
		}
	}
}

func FuzzFramesDoNotDependOnPacketSize(f *testing.F) {
	f.Add("<1>a\n6 <1>b\nc12 \n99 <")
	f.Fuzz(func(t *testing.T, stream string) {
		whole, _ := frames(strings.NewReader(stream))
		if pieces, _ := frames(iotest.OneByteReader(strings.NewReader(stream))); !slices.Equal(whole, pieces) {
			t.Errorf("%q gives %q at once and %q byte by byte", stream, whole, pieces)
		}
	})
}

// flakyJournal fails its first append, and passes on the lines of the others.
type flakyJournal struct {
	failed bool
	lines  chan string
}

func (*flakyJournal) Partitions() int { return 1 }

func (j *flakyJournal) Append(_ context.Context, records []journal.Record) ([]int64, error) {
	if !j.failed {
		j.failed = true
		return nil, fault.Unavailable.Errorf("away")
	}
	b, err := new(batch.Decoder).Decode(slices.Clone(records[0].Value))
	if err != nil {
		return nil, err
	}
	for _, entries := range b.Streams() {
		for _, e := range entries {
			j.lines <- b.Tenant + " " + e.Line
		}
	}
	return []int64{0}, nil
}

func TestServerOutlastsTheJournalsAbsence(t *testing.T) {
	j, logger := &flakyJournal{lines: make(chan string)}, slog.New(slog.DiscardHandler)
	p, err := pipeline.New(pipeline.Options{MaxInFlightBytes: 1 << 20, Journal: j, Logger: logger, Meter: noop.Meter{}})
	if err != nil {
		t.Fatal(err)
	}
	s, err := Listen(Config{TCP: "127.0.0.1:0", UDP: "127.0.0.1:0", Tenant: "acme"}, p, logger)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() { s.Run(ctx); close(stopped) }()
	for _, addr := range []net.Addr{s.tcp.Addr(), s.udp.LocalAddr()} {
		conn, err := net.Dial(addr.Network(), addr.String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		for range 2 { // a real repeat, with one timestamp
			fmt.Fprint(conn, "<38>Dec  5 17:11:12 oak sshd: auth failure\r\n")
			if got := <-j.lines; got != "acme auth failure" {
				t.Errorf("over %s: got %q", addr.Network(), got)
			}
		}
	}
	stop()
	<-stopped
}

func BenchmarkStore(b *testing.B) {
	p, err := pipeline.New(pipeline.Options{Journal: nowhere{}, Meter: noop.Meter{}})
	if err != nil {
		b.Fatal(err)
	}
	w := writer{pipeline: p, parser: testParser()}
	for name, head := range map[string]string{"rfc3164": "<38>Dec  5 17:11:12 oak sshd[9]: ", "rfc5424": "<38>1 2024-03-25T16:11:12.5Z oak sshd 9 - - "} {
		lines := slices.Repeat([]string{head + strings.Repeat("Failed password for root from 10.1.2.3 port 22 ", 3)}, 1000)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w.store(b.Context(), lines)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(lines)), "ns/line")
		})
	}
}

type nowhere struct{}

func (nowhere) Partitions() int                                           { return 1 }
func (nowhere) Append(context.Context, []journal.Record) ([]int64, error) { return nil, nil }
