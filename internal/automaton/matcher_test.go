package automaton

import (
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var (
	atoms = []string{
		"a", "b", "c", "ab", "abc", "bca", "k", "s", "K", "1", "12", " ", "=", "_", "é", "σ", "ſ", "日", `\n`, `\x{FFFD}`,
		".", "(?s:.)", `\d`, `\w`, `\W`, `\s`, `\pL`, "[ab]", "[^a]", "[a-c]", "[Kk]", "[é日]", `[^\x00-\x{10FFFF}]`, "^", "$", "",
	}
	lookAtoms = []string{`\b`, `\B`, "(?m:^)", "(?m:$)"}
	// pieces are whole UTF-8 sequences, or bytes that cannot become part of one.
	pieces = []string{"a", "a", "b", "b", "c", "ab", "abc", "A", "B", "k", "K", "\u212a", "s", "ſ", "1", "2", " ", "=", "_", "\n", "é", "É", "ς", "日", "\ufffd", "\xff"}
)

func pick[T any](rng *rand.Rand, list []T) T { return list[rng.IntN(len(list))] }

func randomRegexp(rng *rand.Rand, depth int) string {
	if depth == 0 {
		if rng.IntN(25) == 0 {
			return pick(rng, lookAtoms)
		}
		return pick(rng, atoms)
	}
	sub := func() string { return randomRegexp(rng, rng.IntN(depth)) }
	switch rng.IntN(7) {
	case 0:
		return "(?:" + sub() + "|" + sub() + ")"
	case 1:
		return "(?:" + sub() + ")" + pick(rng, []string{"*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}"})
	case 2:
		return "(" + sub() + ")"
	case 3:
		return "(?i:" + sub() + sub() + ")"
	}
	return sub() + sub() + sub()
}

func randomText(rng *rand.Rand, from []string, most int) string {
	var text strings.Builder
	for range rng.IntN(most + 1) {
		text.WriteString(pick(rng, from))
	}
	return text.String()
}

func mustCompile(t testing.TB, expr string) *Matcher {
	t.Helper()
	m, err := Compile(expr)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// holdsWords is the condition that Words states.
func holdsWords(text string, lists [][]Word) bool {
	lower := strings.NewReplacer("\u212a", "k", "ſ", "s").Replace(text)
	lower = strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, lower)
	for _, words := range lists {
		all := true
		for _, w := range words {
			all = all && (strings.Contains(text, w.Text) || w.Fold && strings.Contains(lower, w.Text))
		}
		if all {
			return true
		}
	}
	return lists == nil
}

func checkMatch(t *testing.T, m *Matcher, re *regexp.Regexp, text string) {
	t.Helper()
	want := re.MatchString(text)
	if got := m.Match(text); got != want {
		t.Fatalf("%#q on %q: got %v, want %v", re, text, got, want)
	}
	if want && !holdsWords(text, m.Words()) {
		t.Fatalf("%#q matches %q, which lacks the words %+v", re, text, m.Words())
	}
}

func TestFieldCaseQ2_ShortcutsKeepTheMeaning(t *testing.T) {
	for _, expr := range []string{"(?i)timeout|terminated", "(?i)terminated|timeout"} {
		m := mustCompile(t, expr)
		for text, want := range map[string]bool{"Timeout": true, "TERMINATED": true, "timeout": true, "ok": false} {
			if m.Match(text) != want || holdsWords(text, m.Words()) != want {
				t.Errorf("%#q on %q: want %v from Match and from the words %v", expr, text, want, m.Words())
			}
		}
	}
	rng := rand.New(rand.NewPCG(2, 2))
	broken := append([]string{"\xe6", "\x97", "\xed\xa0\x80"}, pieces...)
	for range 2500 {
		expr := randomRegexp(rng, 1+rng.IntN(4))
		m, re := mustCompile(t, expr), regexp.MustCompile(expr)
		for range 30 {
			checkMatch(t, m, re, randomText(rng, broken, 12))
		}
	}
}

func TestMatchOutgrowsItsCache(t *testing.T) {
	const expr = `a[ab]{18}c`
	m, re, rng := mustCompile(t, expr), regexp.MustCompile(expr), rand.New(rand.NewPCG(3, 3))
	for range 40 {
		checkMatch(t, m, re, randomText(rng, []string{"a", "b"}, 3000)+"c")
	}
	if m.dfa.flushes < 2 || m.dfa.bytes > 2*cacheBytes {
		t.Errorf("%d flushes and %d bytes: the cache must have been dropped", m.dfa.flushes, m.dfa.bytes)
	}
}

func TestWords(t *testing.T) {
	for expr, want := range map[string][][]Word{
		`from [0-9.]+ port 5\d{4}`: {{{Text: "from"}, {Text: "port"}, {Text: "5"}}},
		`(?i)deadlock|timed out`:   {{{"deadlock", true}}, {{"timed", true}, {"out", true}}},
		`[Ee]rror_code`:            {{{"error", true}, {Text: "code"}}},
		`(?i)ok日本`:                 {{{"ok", true}, {Text: "日本"}}},
		`a.b|\d`:                   nil,
		`x*`:                       nil,
		`, `:                       nil,
	} {
		if got := mustCompile(t, expr).Words(); !reflect.DeepEqual(got, want) {
			t.Errorf("%#q: got %v, want %v", expr, got, want)
		}
	}
	if got, want := Literal("a\xff b").Words(), [][]Word{{{Text: "a\xff"}, {Text: "b"}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("literal: got %v, want %v", got, want)
	}
}

func FuzzMatcher(f *testing.F) {
	f.Add(`(?i)k+\b|^é.$`, "x ", "\u212a", " y")
	f.Add(`city=(?P<c>[a-z]+)`, "?city=", "rome", "&")
	f.Fuzz(func(t *testing.T, expr, before, value, after string) {
		re, err := regexp.Compile(expr)
		m, ownErr := Compile(expr)
		if (err == nil) != (ownErr == nil) {
			t.Fatalf("%#q: got error %v, want %v", expr, ownErr, err)
		}
		if err != nil {
			return
		}
		checkMatch(t, m, re, before+value+after)
		valid := func(s string) string { return strings.ToValidUTF8(s, "\xff") }
		values := [][]string{{valid(value), valid(value + value), valid(after)}}
		checkAnalysis(t, m, re.FindStringSubmatch, expr, []string{valid(before), valid(after)}, values)
	})
}

func BenchmarkMatch(b *testing.B) {
	const line = `2027-01-02 10:11:12,345 INFO  [http-nio-8080-exec-12] c.e.b.core.ReservationService - Reserved 3 rooms at hotel 4711 for order 5f0c1d2e in 45.3 ms`
	for _, expr := range []string{`(?i)deadlock|timed out`, `from [0-9.]+ port 5\d{4}`, `\b\d{6}\b`} {
		b.Run(expr, func(b *testing.B) {
			m := mustCompile(b, expr)
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				m.Match(line)
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, `(?i)deadlock|timed out`)
	}
}
