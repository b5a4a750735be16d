package logql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
)

// canonical maps queries to their one-line form.
var canonical = map[string]string{
	"\ufeff# note\r\n{ a = `x` , b!~\"y\" } // more\r\n/* end */":                   `{a="x", b!~"y"}`,
	`(({sum="1"}|="a"or"b"!~"c"|>"<_>d"!=ip("::1")or"e"))`:                          `{sum="1"} |= "a" or "b" !~ "c" |> "<_>d" != ip("::1") or "e"`,
	`{a="x"}|JSON|json b,c="d[0]"|logfmt --keep-empty --strict e|unpack|decolorize`: `{a="x"} | json | json b="b",c="d[0]" | logfmt --strict --keep-empty e="e" | unpack | decolorize`,
	"{a=\"x\"}|pattern`<b> `|regexp`(?P<c>\\d)`|line_format`{{.b}}`":                `{a="x"} | pattern "<b> " | regexp "(?P<c>\\d)" | line_format "{{.b}}"`,
	`{a="x"}|label_format b=c,d="e"|drop f,g!="h"|keep i=~"j" != "k"`:               `{a="x"} | label_format b=c,d="e" | drop f,g!="h" | keep i=~"j" != "k"`,
	`{a="x"}|b=1,c>-2.5 d<=90s or e>1024B and (f="g" or ip!=ip("::/0"))`:            `{a="x"} | b==1 and c>-2.5 and d<=1m30s or e>1KiB and (f="g" or ip!=ip("::/0"))`,
	`{a="x"}|b>1.5MB|c<900us|d>-1.5h|e=+1e3|f>2w|g<1e-30`:                           `{a="x"} | b>1500kB | c<900µs | d>-1h30m | e==1000 | f>2w | g<1e-30`,

	`SUM(Rate({a="x"}[60s]))BY(b,c)`:                                            `sum by (b,c)(rate({a="x"}[1m]))`,
	`topk without () (3, bytes_rate(({a="x"} |= "b")[2160h] offset -90s))`:      `topk without ()(3,bytes_rate({a="x"} |= "b"[90d] offset -1m30s))`,
	`sum_over_time(({a="x"}[1m] offset 1h | unwrap bytes | b="c"))`:             `sum_over_time({a="x"} | unwrap bytes | b="c"[1m] offset 1h)`,
	`quantile_over_time(.5, {a="x"} | unwrap duration_seconds(b) [ 1s ]) by ()`: `quantile_over_time(0.5,{a="x"} | unwrap duration(b)[1s]) by ()`,
	`label_replace(approx_topk(2, vector(1.)), "a", "$1", "b", "(.)")`:          `label_replace(approx_topk(2,vector(1)),"a","$1","b","(.)")`,
	`((1+2))*3-(4*5)--6`: `(1 + 2) * 3 - 4 * 5 - -6`,
	`(1^2)^(3^4)/(5/6)`:  `(1 ^ 2) ^ 3 ^ 4 / (5 / 6)`,
	`(vector(1) or vector(2)) unless (vector(3) > bool 4) or vector(5)`:          `(vector(1) or vector(2)) unless vector(3) > bool 4 or vector(5)`,
	`vector(1) / on(a) group_left (vector(2) + 1) * ignoring() group_right(b) 3`: `vector(1) / on (a) group_left () (vector(2) + 1) * ignoring () group_right (b) 3`,
}

func TestCanonicalForm(t *testing.T) {
	for query, want := range canonical {
		e, err := logql.Parse(query)
		if err != nil {
			t.Errorf("%s: %v", query, err)
		} else if got := logql.String(e); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
		}
	}
}

// refusals maps queries, with ¦ at the place of the error, to a part of the message.
var refusals = map[string]string{
	`¦`:                                       "expected a query",
	`¦jammed`:                                 `|= "jammed"`,
	`¦saw="a"`:                                "needs braces",
	`¦{saw=~".*", mill!="x"}`:                 "empty value",
	`{saw=¦'a'}`:                              "double quotes",
	`{saw=¦“a”}`:                              "double quotes",
	`{saw=¦a}`:                                `write "a" with its quotes`,
	`{saw=¦"\w"}`:                             "backticks",
	`{saw=¦"a}`:                               "never closed",
	"{saw=¦\"\xff\"}":                         "not UTF-8",
	`{saw="a"¦,}`:                             "remove it",
	`{saw¦.id="a"}`:                           "in place of a dot",
	`{¦offset="a"}`:                           "keyword",
	`{saw=~¦"a)|(b"}`:                         "bad regex",
	`{saw="é"} ¦/* open`:                      "never closed",
	`{saw="a"} ¦json`:                         `needs a "|"`,
	`{saw="a"} | ¦logftm`:                     "did you mean logfmt?",
	`{saw="a"} | ¦pattern="x"`:                "keyword",
	`{saw="a"} |~ "a" or ¦"(?!b)"`:            "lookahead",
	`{saw="a"} |> ¦"<x> y"`:                   "write <_>",
	`{saw="a"} |= ¦ip("::1-10.0.0.1")`:        "one family",
	`{saw="a"} | pattern ¦"<a> <a>"`:          "twice",
	`{saw="a"} | line_format ¦"{{uper .a}}"`:  "did you mean upper",
	`{saw="a"} | line_format ¦"{{_step -9}}"`: "no function _step",
	`{saw="a"} | logfmt ¦a="b.c"`:             `"b_c"`,
	`{saw="a"} | n > ¦2gb`:                    "capitals",
	`{saw="a"} | n > -¦2GB`:                   "not a number",
	`{saw="a"} | n > ¦1e999`:                  "out of range",
	`{saw="a"} | n ¦> "2"`:                    "no quotes",
	`{saw="a"} | ¦unwrap n`:                   "range aggregation",
	`{saw="a"} ¦* 2`:                          "count_over_time",

	`¦count_overtime({saw="a"}[1m])`:                  "did you mean count_over_time?",
	`rate({saw="a"}¦)`:                                "[5m]",
	`rate({saw="a"}[¦0s])`:                            "longer than 0",
	`rate({saw="a"}[¦300y])`:                          "292 years",
	`rate({saw="a"}[¦$__range])`:                      "Grafana variable",
	`rate({saw="a"} |= "b" [1m] ¦|= "c")`:             "right after the selector",
	`rate({saw="a"}[1m]) ¦by (b)`:                     "sum by",
	`¦avg_over_time({saw="a"}[1m])`:                   "unwrap NAME",
	`sum_over_time({saw="a"} | unwrap b ¦|= "c"[1m])`: "only label filters",
	`topk(¦2.5, vector(1))`:                           "whole number",
	`¦sort by (a) (vector(1))`:                        "takes no",
	`max(¦1 + 2)`:                                     "needs series",
	`vector(1) ¦or 0`:                                 "vector(0)",
	`¦-vector(1)`:                                     "-1 *",
}

func TestRefusals(t *testing.T) {
	for marked, want := range refusals {
		before, after, _ := strings.Cut(marked, "¦")
		_, err := logql.Parse(before + after)
		e, ok := errors.AsType[*logql.Error](err)
		if !ok || fault.KindOf(err) != fault.Invalid || e.Column != len([]rune(before))+1 || !strings.Contains(e.Message, want) {
			t.Errorf("%s: want %q at the mark, got %v", marked, want, err)
		}
	}
}

func TestExcerptIsShortAndHarmless(t *testing.T) {
	padding := strings.Repeat("x", 10_000)
	_, err := logql.Parse(`{a="` + padding + "\x1b[2J\"} ? " + padding)
	if err == nil || len(err.Error()) > 300 || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("got %.400q", err)
	}
}

func TestLimits(t *testing.T) {
	nest := func(opening, core, closing string, n int) string {
		return strings.Repeat(opening, n) + core + strings.Repeat(closing, n)
	}
	for name, c := range map[string]struct {
		build     func(n int) string
		fits, not int
		message   string
	}{
		"parentheses":  {func(n int) string { return nest("(", "1", ")", n) }, 200, 100_000, "200 deep"},
		"calls":        {func(n int) string { return nest("sum(", "vector(1)", ")", n) }, 200, 201, "200 deep"},
		"range":        {func(n int) string { return "rate" + nest("(", `{a="b"}[1m]`, ")", n) }, 200, 100_000, "200 deep"},
		"label tests":  {func(n int) string { return `{a="b"}|` + nest("(", "c=1", ")", n) }, 200, 100_000, "200 deep"},
		"sums":         {func(n int) string { return nest("1+", "1", "", n) }, 2000, 100_000, "2000 stages"},
		"powers":       {func(n int) string { return nest("1^", "1", "", n) }, 2000, 100_000, "2000 stages"},
		"or":           {func(n int) string { return `{a="b"}|` + nest("c=1 or ", "c=1", "", n) }, 1900, 30_000, "2000 stages"},
		"alternatives": {func(n int) string { return `{a="b"}|=` + nest(`"" or `, `""`, "", n) }, 1900, 30_000, "2000 stages"},
		"length":       {func(n int) string { return nest(" ", "1", "", n) }, 250_000, 300_000, "256 KiB"},
		"regex":        {func(n int) string { return `{a="b"}|~"` + nest("c{1000}", `"`, "", n) }, 10, 3000, "too large"},
		"regexes":      {func(n int) string { return `{a="b"}` + nest(`|~"(cdefghijkl){1000}"`, "", "", n) }, 2, 100, "too large"},
		"many regexes": {func(n int) string { return `{a="b"}` + nest(`|~"c"`, "", "", n) }, 100, 101, "100 regexes"},
		"template":     {func(n int) string { return "{a=`b`}|line_format`{{" + nest("(", "1", ")", n) + "}}`" }, 100, 100_000, "64 KiB"},
	} {
		if _, err := logql.Parse(c.build(c.fits)); err != nil {
			t.Errorf("%s: %d is refused: %v", name, c.fits, err)
		}
		if _, err := logql.Parse(c.build(c.not)); fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%s: %d gives %v, want %q", name, c.not, err, c.message)
		}
	}
}

func TestParseSelector(t *testing.T) {
	for text, valid := range map[string]bool{`{}`: true, `{a=~".*", b!="c"}`: true, `{a="b"} |= "c"`: false, `a`: false, `{a=~"("}`: false} {
		matchers, err := logql.ParseSelector(text)
		if valid != (err == nil) || valid && logql.FormatSelector(matchers) != text {
			t.Errorf("%s gives %v, %v", text, matchers, err)
		}
	}
}

func TestParseLogQueryRefusesMetrics(t *testing.T) {
	if _, err := logql.ParseLogQuery(`rate({a="b"}[1m])`); fault.KindOf(err) != fault.Invalid {
		t.Errorf("got %v", err)
	}
}

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{"0": 0, "5ms": 5 * time.Millisecond, "1m5ms": 60005 * time.Millisecond, "1y1w1d1h": 373*day + time.Hour} {
		if got, err := logql.ParseDuration(text); got != want || err != nil {
			t.Errorf("%s is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "s", "1.5s", "1s1m", "1m1m", "-1s", "1us", "1H", "99999999999999999999s", "292y200d"} {
		if got, err := logql.ParseDuration(text); err == nil {
			t.Errorf("%q is accepted as %v", text, got)
		}
	}
}

func ExampleParse() {
	_, err := logql.Parse("sum(\n  rate({app=\"web\"} | jsno [5m])\n)")
	fmt.Println(err)
	// Output:
	// parse error at line 2, col 22: there is no stage "jsno"; did you mean json?
	//     rate({app="web"} | jsno [5m])
	//                        ^
}

func ExampleFormat() {
	e, _ := logql.Parse(`sum(rate({app="checkout",env="production"}|="payment failed"|json|status>=500|region=~"eu-west-.+|eu-north-.+"[5m]))by(pod)>0.5`)
	fmt.Println(logql.Format(e))
	// Output:
	// sum by (pod)(
	//   rate(
	//     {app="checkout", env="production"}
	//       |= "payment failed"
	//       | json
	//       | status>=500
	//       | region=~"eu-west-.+|eu-north-.+"[5m]
	//   )
	// )
	// >
	// 0.5
}

// shape lists the nodes of a tree in prefix order, so that it shows how operators group.
func shape(e logql.Expr) (text string) {
	logql.Walk(e, func(e logql.Expr) { text += fmt.Sprintf("%T ", e) })
	return text
}

// FuzzParse checks that any text is refused as invalid, or formats to a query with the same tree.
func FuzzParse(f *testing.F) {
	for query := range canonical {
		f.Add(query)
	}
	for marked := range refusals {
		f.Add(strings.Replace(marked, "¦", "", 1))
	}
	f.Fuzz(func(t *testing.T, query string) {
		e, err := logql.Parse(query)
		if err != nil {
			if fault.KindOf(err) != fault.Invalid {
				t.Fatalf("error of kind %v: %v", fault.KindOf(err), err)
			}
			return
		}
		text := logql.Format(e)
		if len(text) > logql.MaxQueryBytes {
			return
		}
		again, err := logql.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if logql.Format(again) != text || shape(again) != shape(e) {
			t.Fatalf("%s\nbecomes\n%s", text, logql.Format(again))
		}
	})
}
