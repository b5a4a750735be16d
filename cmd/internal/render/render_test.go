package render

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

func minute(n int) *timestamppb.Timestamp { return timestamppb.New(time.Unix(int64(60*n), 0)) }

// entryOf returns an entry as the API would send it.
func entryOf(line string) *queryv1.Entry {
	e := &queryv1.Entry{
		Time: minute(1), Line: strings.ToValidUTF8(line, "\ufffd"),
		Labels: map[string]string{"service_name": "web"}, Metadata: map[string]string{"detected_level": "error"},
	}
	if e.Line != line {
		e.LineBytes = []byte(line)
	}
	return e
}

func printed(t *testing.T, p Printer, do func(*Printer) error) string {
	t.Helper()
	var out strings.Builder
	p.Out, p.Zone = &out, time.UTC
	if err := do(&p); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEntries(t *testing.T) {
	const line = "é\t\x1b[2J\r\xff\u009b\u202e\nnext"
	const safe = "é\t" + `\x1b[2J\x0d\xff\u009b\u202e` + "\n"
	for name, c := range map[string]struct {
		Printer
		want string
	}{
		"raw to a pipe":     {Printer{Format: Raw}, line + "\n"},
		"raw to a terminal": {Printer{Format: Raw, Terminal: true}, safe + "next\n"},
		"text":              {Printer{Format: Text}, "1970-01-01 00:01:00.000 ERR web " + safe + "    next\n"},
		"colour":            {Printer{Format: Text, Color: true}, "\x1b[2m1970-01-01 00:01:00.000\x1b[0m \x1b[31mERR\x1b[0m \x1b[36mweb\x1b[0m " + safe + "    next\n"},
		"labels":            {Printer{Format: Text, Labels: true}, "1970-01-01 00:01:00.000 ERR web " + safe + `    next service_name="web" detected_level="error"` + "\n"},
	} {
		if got := printed(t, c.Printer, func(p *Printer) error { return p.Entries([]*queryv1.Entry{entryOf(line)}) }); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func FuzzAnyTextIsHarmless(f *testing.F) {
	for _, seed := range []string{"", `"\`, "\x00\x7f\x1b]0;x\a", "\xc2\x9b\xe2\x80\xae\xe2\x80", "😀\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		e := entryOf(line)
		e.Labels["service_name"], e.Parsed = e.GetLine(), map[string]string{e.GetLine(): e.GetLine()}
		var out string
		for _, format := range []Format{Text, Raw, JSONL} {
			out = printed(t, Printer{Format: format, Terminal: true, Labels: true}, func(p *Printer) error { return p.Entries([]*queryv1.Entry{e}) })
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return isControl(r) && r != '\n' && r != '\t' }) {
				t.Errorf("%s printed %q", format, out)
			}
		}
		var back struct {
			Line      string
			LineBytes []byte
		}
		if err := json.Unmarshal([]byte(out), &back); err != nil || back.Line != line && string(back.LineBytes) != line {
			t.Errorf("%q became %s: %v", line, out, err)
		}
	})
}

func TestMetrics(t *testing.T) {
	series := func(values map[int]float64) []*queryv1.Series {
		s := &queryv1.Series{Labels: map[string]string{"app": "a\x1b"}}
		for n := range 5 {
			if v, ok := values[n]; ok {
				s.Points = append(s.Points, &queryv1.Point{Time: minute(n), Value: v})
			}
		}
		return []*queryv1.Series{s}
	}
	ranged := &queryv1.QueryResponse{Series: series(map[int]float64{0: 0, 1: 7, 3: 3, 4: 1}), Start: minute(0), End: minute(4), Step: durationpb.New(time.Minute)}
	for _, c := range []struct {
		format Format
		res    *queryv1.QueryResponse
		want   string
	}{
		{Text, ranged, "MIN  MEAN  MAX  LAST  CHART  SERIES\n0    2.75  7    1     ▁█ ▄▂  {app=\"a\\x1b\"}\n1970-01-01 00:00:00 to 1970-01-01 00:04:00, step 1m0s\n"},
		{Text, &queryv1.QueryResponse{Series: series(map[int]float64{1: 12345678.5})}, "VALUE       SERIES\n12345678.5  {app=\"a\\x1b\"}\n"},
		{Raw, &queryv1.QueryResponse{Series: series(map[int]float64{1: 0.5})}, "1970-01-01T00:01:00Z\t0.5\t{app=\"a\\x1b\"}\n"},
		{JSONL, &queryv1.QueryResponse{Series: series(map[int]float64{1: math.NaN()})}, `{"labels":{"app":"a\u001b"},"points":[{"time":"1970-01-01T00:01:00Z","value":"NaN"}]}` + "\n"},
	} {
		if got := printed(t, Printer{Format: c.format}, func(p *Printer) error { return p.Metrics(c.res) }); got != c.want {
			t.Errorf("got\n%swant\n%s", got, c.want)
		}
	}
}

func TestChartKeepsSpikesAndTakesAnyValue(t *testing.T) {
	var points []*queryv1.Point
	for n := range 400 {
		points = append(points, &queryv1.Point{Time: minute(n)})
	}
	draw := func() string { return chart(points, minute(0).AsTime(), minute(399).AsTime(), time.Minute) }
	points[395].Value = 9
	if got, want := draw(), strings.Repeat("▁", 39)+"█"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for i, v := range []float64{math.MaxFloat64, -math.MaxFloat64, math.NaN(), math.Inf(1)} {
		points[i].Value = v
	}
	if got, want := draw(), "█"+strings.Repeat("▅", 39); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
