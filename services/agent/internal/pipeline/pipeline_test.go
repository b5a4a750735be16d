package pipeline

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

var (
	readTime = time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)
	web      = labels.FromStrings("app", "web")
)

// A transcript spells each entry, leaving out what no stage changed.
type transcript []string

func (*transcript) Now() int64 { return readTime.UnixNano() }

func (s *transcript) Add(stream labels.Set, e entry.Entry) {
	text := strings.Clone(e.Line)
	if e.Time != s.Now() {
		text += " @" + time.Unix(0, e.Time).UTC().Format(time.RFC3339Nano)
	}
	if stream != web {
		text += " " + stream.String()
	}
	if e.Metadata != "" {
		text += " +" + e.Metadata.String()
	}
	*s = append(*s, text)
}

func compile(stages string) (*Pipeline, error) {
	var config []Stage
	if err := yaml.Unmarshal([]byte("["+stages+"]"), &config); err != nil {
		return nil, err
	}
	return Compile(config, slog.New(slog.DiscardHandler))
}

const (
	whole = `regex: {expression: '(?P<t>.*)'}, `
	t0    = "2024-05-01T10:00:00Z"
)

var cases = []struct{ name, stages, input, want string }{
	{"blank lines", ``, "a\r\n\n \nb\n", "a|b"},
	{"json paths", `json: {expressions: {a: 'x.y[1]', b: '"k-1".z', n: }}, structured_metadata: {a: , b: , n: }`,
		`{"x":{"y":[1,"two"]},"k-1":{"z":true},"n":null}`, `{"x":{"y":[1,"two"]},"k-1":{"z":true},"n":null} +{a="two", b="true"}`},
	{"json in json", `json: {expressions: {inner: }}, json: {source: inner, expressions: {m: }}, output: {source: m}`,
		`{"inner":"{\"m\":\"hi\"}"}` + "\nplain", "hi|plain"},
	{"malformed json", `json: {expressions: {a: }, drop_malformed: true}`, `{"a":1}` + "\n" + `{"a":1`, `{"a":1}`},
	{"logfmt", `logfmt: {mapping: {lvl: log.level, msg: }}, labels: {lvl: }, output: {source: msg}`,
		`log.level=warn msg="a b"`, `a b {app="web", lvl="warn"}`},
	{"labels count as extracted", `regex: {source: app, expression: '^(?P<a>.)'}, labels: {a: , app: a}`, "x", `x {a="w", app="w"}`},
	{"label lists", `static_labels: {b: '1', c: '2'}, labeldrop: [c], labelallow: [b, c]`, "x", `x {b="1"}`},
	{"template", whole + `template: {source: t, template: '{{ .app }}/{{ ToUpper .Value }}/{{ .Entry }}'}, output: {source: t}`, "x", "web/X/x"},
	{"replace groups", `replace: {expression: 'pw=(\w+)|key=((\w)\w+)', replace: '*'}`, "pw=a key=bcd pw=e", "pw=* key=* pw=*"},
	{"replace a whole match", `replace: {expression: '\d{4}', replace: '#'}`, "1234 5678", "# #"},
	{"replace by template", `replace: {expression: 'u=(?P<u>\w+)', replace: '{{ .Value | ToUpper }}'}, labels: {u: }`, "u=ann", `u=ANN {app="web", u="ANN"}`},
	{"a failed mask still hides", `replace: {expression: 'pw=(\w+)', replace: '{{ div 1 0 }}'}`, "pw=secret!", "pw=!"},
	{"decolorize", `decolorize: {}`, "\x1b[31mred\x1b[0m", "red"},
	{"layout and zone", whole + `timestamp: {source: t, format: '02.01.2006 15:04', location: Europe/Berlin}`, "01.05.2024 12:00", "01.05.2024 12:00 @" + t0},
	{"no year", whole + `timestamp: {source: t, format: 'Jan _2'}`, "Dec 31\nJan  2\nFeb 29",
		"Dec 31 @2023-12-31T00:00:00Z|Jan  2|Feb 29 @2020-02-29T00:00:00Z"},
	{"unix, fallback and fudge", whole + `timestamp: {source: t, format: Unix, fallback_formats: [RFC3339]}`, "1.000000001\n" + t0 + "\nbad",
		"1.000000001 @1970-01-01T00:00:01.000000001Z|" + t0 + " @" + t0 + "|bad @2024-05-01T10:00:00.000000001Z"},
	{"any spelling", whole + `timestamp: {source: t, action_on_failure: skip}`, "1 May 2024 10:00\n01/05/2024 10:00", "1 May 2024 10:00 @" + t0 + "|01/05/2024 10:00"},
	{"match", `match: {selector: '{app="web"} |= "a"', stages: [match: {selector: '{app!="db"} |~ "b$"', action: drop}, static_labels: {m: y}]}, replace: {expression: c, replace: C}`,
		"ab\nac\nbc", `aC {app="web", m="y"}|bC`},
	{"drop needs every condition", `drop: {expression: x, longer_than: 2B}`, "x\nxxx\nyyy", "x|yyy"},
	{"drop by sources", whole + `drop: {source: [app, t], value: 'web;a'}, drop: {source: missing}`, "a\nb", "b"},
	{"drop old", `drop: {older_than: 1h}`, "a", ""},
	{"sampling", `sampling: {rate: 1}, match: {selector: '{app="web"} |= "b"', stages: [sampling: {rate: 0}]}`, "a\nb", "a"},
	{"multiline", `multiline: {firstline: '^\d', max_lines: 3}`, "orphan\n1\n\na\nb\nc\n2", "orphan|1\n\na|b\nc|2"},
	{"docker", `docker: {}`, `{"log":"a","stream":"stdout","time":"` + t0 + `"}` + "\n" + `{"log":"b\r\n","stream":"stdout","attrs":{"log":"x"},"time":"` + t0 + `"}` + "\n" + `{"log":"x"}`,
		"ab @" + t0 + ` {app="web", stream="stdout"}|{"log":"x"}`},
	{"cri then multiline", `cri: {}, multiline: {firstline: '^E'}, replace: {expression: pw, replace: '*'}`,
		t0 + " stdout P E p\n" + t0 + " stderr F E2\n" + t0 + " stdout F w\n" + t0 + " stdout F  at\nnot cri",
		"not cri|E2 @" + t0 + ` {app="web", stream="stderr"}|E *` + "\n at @" + t0 + ` {app="web", stream="stdout"}`},
}

// TestStages runs each case straight through, and then with a restart after every line.
func TestStages(t *testing.T) {
	for _, c := range cases {
		for _, restart := range []bool{false, true} {
			p, err := compile(c.stages)
			if err != nil {
				t.Fatalf("%s: %v", c.name, err)
			}
			var got transcript
			f := p.NewFlow(web, nil)
			for line := range strings.Lines(c.input) {
				if f.PushText(&got, line); restart && f.Holding() {
					f = p.NewFlow(web, f.State())
				}
			}
			if f.Flush(&got); strings.Join(got, "|") != c.want {
				t.Errorf("%s, restart %t:\n got %q\nwant %q", c.name, restart, strings.Join(got, "|"), c.want)
			}
		}
	}
}

func TestHeldRecordIsMaskedAfterAChangeOfStages(t *testing.T) {
	before, _ := compile(`multiline: {firstline: '^E'}`)
	after, _ := compile(`replace: {expression: secret, replace: '*'}`)
	var got transcript
	f := before.NewFlow(web, nil)
	f.PushText(&got, "E secret\n")
	if f = after.NewFlow(web, f.State()); f.Due(readTime) {
		f.Expire(&got, readTime)
	}
	if fmt.Sprint(got) != "[E *]" {
		t.Errorf("got %q", got)
	}
}

func TestBadStages(t *testing.T) {
	for stages, want := range map[string]string{
		`{}`:                                    "stage 1: it is empty",
		`{cri: {}, docker: {}}`:                 "cri and docker must each",
		`json: {expressions: {a: 'b || c'}}`:    `"b || c" is not supported`,
		`regex: {expression: '('}`:              "missing closing )",
		`labels: {a-b: }`:                       "cannot name a label",
		`drop: {}`:                              "would drop everything",
		`sampling: {}`:                          "rate from 0 to 1",
		`timestamp: {source: t, location: X}`:   "X",
		`template: {source: a, template: '{{'}`: "bad template",
		`match: {selector: '{a="b"}', stages: [cri: {}, output: {}]}`: "stage 1 (match): stage 2 (output): it needs a source",
	} {
		if _, err := compile(stages); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stages, err, want)
		}
	}
}

type discard struct{}

func (discard) Now() int64                  { return 1 }
func (discard) Add(labels.Set, entry.Entry) {}

func TestUsualStagesDoNotAllocate(t *testing.T) {
	p, _ := compile(`cri: {}, json: {expressions: {l: , t: }}, timestamp: {source: t, format: RFC3339}, labels: {l: }, structured_metadata: {t: }`)
	f, line := p.NewFlow(web, nil), t0+` stdout F {"l":"info","t":"`+t0+`"}`
	if n := testing.AllocsPerRun(100, func() { f.PushText(discard{}, line) }); n > 0 {
		t.Errorf("%v allocations a line", n)
	}
}

func FuzzStages(f *testing.F) {
	for i, c := range cases {
		f.Add(uint(i), c.input, []byte(nil))
	}
	f.Fuzz(func(t *testing.T, i uint, input string, state []byte) {
		p, _ := compile(cases[i%uint(len(cases))].stages)
		flow := p.NewFlow(web, state)
		flow.PushText(discard{}, input)
		if flow.Flush(discard{}); flow.Holding() {
			t.Error("records are held after a flush")
		}
	})
}
