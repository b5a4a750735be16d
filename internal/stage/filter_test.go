package stage_test

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/stage"
)

func TestLineFilter(t *testing.T) {
	check(t, []pipelineCase{
		{`|= "ash" or "oak"`, "red oak", ""},
		{`!= "ash" or "oak"`, "red oak", dropped},
		{`|= "ash" or ""`, "red oak", ""},
		{`|= "\xff"`, "a\xffb", ""},
		{`|~ "r.*(elm|oak)"`, "red oak", ""},
		{`|~ "(?i)ΟΔΟΣ"`, "οδος", ""},
		{`|~ "a.b"`, "a\nb", dropped},
		{`|> "<_> oak"`, "red oak oak", ""},
		{`|> "red<_> oak"`, "red oak", dropped},
		{`| decolorize |= "red oak"`, "\x1b[31mred\x1b[0m oak", "-> red oak"},
	})
}

func TestFieldCaseQ2_AlternativesKeepTheirMeaning(t *testing.T) {
	for _, filter := range []string{`|~ "(?i)timeout|terminated"`, `|~ "(?i)terminated|timeout"`} {
		check(t, []pipelineCase{{filter, "Timeout", ""}, {filter, "TERMINATED", ""}, {filter, "timeout", ""}, {filter, "ok", dropped}})
	}
}

func randomText(rng *rand.Rand, most int, pieces ...string) string {
	var text strings.Builder
	for range rng.IntN(most + 1) {
		text.WriteString(pieces[rng.IntN(len(pieces))])
	}
	return text.String()
}

func TestPatternFilterEqualsItsRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		pattern := randomText(rng, 5, "a", "ab", ".", "é", "<_>", "<_>")
		expr, ok := stage.LineRegexp(&planv1.LineTest{Kind: &planv1.LineTest_Pattern{Pattern: []byte(pattern)}})
		if ok == strings.Contains(pattern, "<_><_>") {
			t.Fatalf("LineRegexp(%q) reports %v", pattern, ok)
		}
		if !ok {
			continue
		}
		filter, re := compile(t, "|> "+strconv.Quote(pattern), stage.Needs{}), regexp.MustCompile(expr)
		for range 20 {
			line := randomText(rng, 6, "a", "b", ".", "é", "\n", "\xc3")
			if got := stage.ApplyAll(filter, newRow(line)); got != re.MatchString(line) {
				t.Fatalf("|> %q on %q gives %v, unlike %s", pattern, line, got, expr)
			}
		}
	}
}

func TestMatchersEqualGoRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		expr := randomText(rng, 4, "a", "b", "|", ".*", ".+", ".", "(?i)", "\ufffd")
		m := &planv1.Matcher{Name: "x", Op: planv1.Op_OP_MATCH, Value: []byte(expr)}
		inSelector, err := stage.CompileMatcher(m)
		if err != nil {
			t.Fatal(err)
		}
		inFilter, err := stage.CompileTest(&planv1.LabelFilter{Kind: &planv1.LabelFilter_Text{Text: m}})
		if err != nil {
			t.Fatal(err)
		}
		dotAll, dotInLine := regexp.MustCompile("^(?s:"+expr+")$"), regexp.MustCompile("^(?:"+expr+")$")
		if expr == ".*" || expr == ".+" {
			dotInLine = dotAll
		}
		for range 10 {
			value := randomText(rng, 3, "a", "b", "A", "\n", "\xff")
			if inSelector.Matches(value) != dotAll.MatchString(value) || (inFilter.Check(value, true) == stage.Yes) != dotInLine.MatchString(value) {
				t.Fatalf("=~%q on %q differs from Go's regexp", expr, value)
			}
		}
	}
}

func TestIP(t *testing.T) {
	for _, c := range []struct {
		addresses string
		in, out   []string
	}{
		{"10.0.0.7", []string{"10.0.0.7", "from 10.0.0.7.", "x=10.0.0.7:22", "::ffff:10.0.0.7"}, []string{"110.0.0.7", "10.0.0.77", "1.10.0.0.7", "10.0.0.7.1", ""}},
		{"10.0.0.9/29", []string{"10.0.0.8", "1.2.3.4 10.0.0.15"}, []string{"10.0.0.7", "10.0.0.16", "10.0.0.256"}},
		{"10.0.0.250 - 10.0.1.3", []string{"10.0.1.0"}, []string{"10.0.1.4"}},
		{"fd00::/8", []string{"[fd00::1]:22", "source:FD00::1", "peer :fd12::", "fd00:1:2:3:4:5:6:7:8080", "at fd00::1: down"}, []string{"fe80::1", "10.0.0.7", "xfd00::1"}},
		{"::/0", []string{"::1"}, []string{"12:30:01", "std::vector", "aa:bb:cc:dd:ee:ff", "10.0.0.7"}},
	} {
		filter := `|= ip("` + c.addresses + `")`
		for _, line := range c.in {
			check(t, []pipelineCase{{filter, line, ""}})
		}
		for _, line := range c.out {
			check(t, []pipelineCase{{filter, line, dropped}})
		}
	}
}

func TestLabelFilter(t *testing.T) {
	const filterErr = "__error__=LabelFilterErr"
	check(t, []pipelineCase{
		{`| logfmt | v=~"get.*"`, "v=forget", dropped},
		{`| logfmt | v=~""`, "v=x", dropped},
		{`| logfmt | v=~"get|"`, "w=1", "w=1"},
		{"| logfmt | v=~`\\Qa.b`", "v=a.b", "v=a.b"},
		{`| logfmt | v != 1`, "w=1", dropped},
		{`| logfmt | v > 1`, "v=n/a", filterErr + " v=n/a"},
		{`| logfmt | v > 1 | __error_details__ != ""`, "v=x", filterErr + " v=x"},
		{`| logfmt | v > 1 | __error__ > 1`, "v=x", dropped},
		{`| json | host > 1`, "text", jsonErr},
		{`| logfmt | w="1" or v > 1`, "v=x w=1", "v=x w=1"},
		{`| logfmt | w="2" and v > 1 or w="1"`, "v=x w=1", "v=x w=1"},
		{`| logfmt | a=1, b=1 or c=1`, "c=1", "c=1"},
		{`| logfmt | v == 1KiB`, "v=1024", "v=1024"},
		{`| logfmt | v >= 1d`, "v=24h", "v=24h"},
		{`| logfmt | v != ip("10.0.0.0/8")`, "w=1", dropped},
		{`| json | v = ip("10.0.0.0/8")`, "text", jsonErr},
		{`| v="" | logfmt`, "v=1", "v=1"},
		{`| logfmt | label_format v="x" | v="x"`, "v=1", "v=x"},
	})
}

func TestConvert(t *testing.T) {
	for conversion, c := range map[planv1.Conversion]struct {
		good map[string]float64
		bad  []string
	}{
		planv1.Conversion_CONVERSION_UNSPECIFIED: {
			map[string]float64{"0042": 42, "-1.5e2": -150, "+3": 3, "2_500": 2500, "12345678901234567890": 12345678901234567890},
			[]string{"", " 1", "1s", "0x1f", "1e999"},
		},
		planv1.Conversion_CONVERSION_DURATION: {map[string]float64{"0": 0, "1m0.5s": 60.5, "-250ms": -0.25}, []string{"", "5", "2d"}},
		planv1.Conversion_CONVERSION_BYTES: {
			map[string]float64{"7": 7, "2,048 b": 2048, "4.35kB": 4350, "1.7KiB": 1740, "3 mi": 3 << 20, "2G": 2e9, "9PB": 9e15, "1EiB": 1 << 60},
			[]string{"", "kB", "-1B", "1iB", "1kk", "1e3", "1.2.3B", "16EiB"},
		},
	} {
		for text, want := range c.good {
			if got, ok := stage.Convert(conversion, text); !ok || got != want {
				t.Errorf("Convert(%v, %q) = %v, %v; want %v", conversion, text, got, ok, want)
			}
		}
		for _, text := range c.bad {
			if got, ok := stage.Convert(conversion, text); ok {
				t.Errorf("Convert(%v, %q) = %v; want a failure", conversion, text, got)
			}
		}
	}
}
