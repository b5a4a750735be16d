package automaton

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func slotOf(bytes string, minLen, maxLen int) Slot {
	s := Slot{MinLen: minLen, MaxLen: maxLen}
	for _, b := range []byte(bytes) {
		s.Bytes[b>>6] |= 1 << (b & 63)
	}
	return s
}

// checkAnalysis holds an analysis against every line that the slots' values make.
// find returns the text of the match and its groups, or nil.
func checkAnalysis(t *testing.T, m *Matcher, find func(string) []string, name string, text []string, values [][]string) {
	t.Helper()
	slots, lines := make([]Slot, len(values)), 1
	for i, list := range values {
		byLength := func(a, b string) int { return len(a) - len(b) }
		slots[i] = slotOf(strings.Join(list, ""), len(slices.MinFunc(list, byLength)), len(slices.MaxFunc(list, byLength)))
		lines *= len(list)
	}
	verdict, touched := m.Analyze(text, slots)
	// line builds the n'th line, but with the first value in the slot reset.
	line := func(n, reset int) string {
		s := text[0]
		for i, list := range values {
			value := list[n%len(list)]
			if n /= len(list); i == reset {
				value = list[0]
			}
			s += value + text[i+1]
		}
		return s
	}
	for n := range lines {
		found := find(line(n, -1))
		if verdict != Maybe && (verdict == Yes) != (found != nil) {
			t.Fatalf("%#q on %q with %q: verdict %d is wrong for %q", name, text, values, verdict, line(n, -1))
		}
		for i := range values {
			if !touched[i] && !slices.Equal(found, find(line(n, i))) {
				t.Fatalf("%#q on %q with %q: slot %d is untouched, but %q and %q differ", name, text, values, i, line(n, -1), line(n, i))
			}
		}
	}
}

func randomTemplate(rng *rand.Rand) (text []string, values [][]string) {
	from := pieces
	if rng.IntN(2) == 0 {
		from = []string{"a", "b", "c", "1"}
	}
	text = []string{randomText(rng, from, 3)}
	for range rng.IntN(4) {
		own := []string{pick(rng, from), pick(rng, from)}
		text = append(text, randomText(rng, from, 3))
		values = append(values, []string{randomText(rng, own, 3), randomText(rng, own, 3), pick(rng, own)})
	}
	return text, values
}

func TestAnalyzeAgreesWithRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 2500 {
		expr := randomRegexp(rng, 1+rng.IntN(3))
		m, re := mustCompile(t, expr), regexp.MustCompile(expr)
		for range 5 {
			text, values := randomTemplate(rng)
			checkAnalysis(t, m, re.FindStringSubmatch, expr, text, values)
		}
	}
}

func TestAnalyzeAgreesWithContains(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 4000 {
		literal := randomText(rng, pieces, 3)
		literal = literal[rng.IntN(len(literal)/2+1):] // may start inside a rune
		find := func(line string) []string {
			if strings.Contains(line, literal) {
				return []string{literal}
			}
			return nil
		}
		text, values := randomTemplate(rng)
		checkAnalysis(t, Literal(literal), find, literal, text, values)
	}
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
)

var (
	accessText  = []string{"", " - - [", `] "GET /s?city=`, "&d=", ` HTTP/1.1" `, ` "`, `"`}
	accessSlots = []Slot{
		slotOf(digits+".", 7, 15), slotOf(digits+letters+"J/: +", 26, 26), slotOf(letters, 4, 9),
		slotOf(digits, 1, 2), slotOf(digits, 3, 3), slotOf(letters+digits+" /.;()", 0, 120),
	}
)

func TestAnalyzeIsPrecise(t *testing.T) {
	for _, c := range []struct {
		expr    string
		verdict Verdict
		touched string
	}{
		{`city=(?P<c>[a-z]+)`, Yes, "..x..."},
		{`city=rome`, Maybe, "..x..."},
		{`"GET /`, Yes, "......"},
		{`(?i)http`, Yes, ".xx..."},
		{`OutOfMemory`, No, "......"},
		{`1" 5\d\d `, Maybe, "....x."},
		{`1" \d{4} "`, No, "......"},
		{`1" \d{3} "`, Yes, "....x."},
		{`- -`, Yes, "......"},
		{`c.ty`, Yes, ".x...."},
		{`^\S+ -`, Yes, "x....."},
		{`bot"$`, Maybe, ".....x"},
		{`GET.*HTTP`, Yes, "..xx.."},
		{`\bPOST\b`, No, "......"},
		{`\bGET\b`, Yes, "xxxxxx"},
	} {
		verdict, touched := mustCompile(t, c.expr).Analyze(accessText, accessSlots)
		got := []byte("......")
		for i := range touched {
			if touched[i] {
				got[i] = 'x'
			}
		}
		if verdict != c.verdict || string(got) != c.touched {
			t.Errorf("%#q: got %d %s, want %d %s", c.expr, verdict, got, c.verdict, c.touched)
		}
	}
}

func TestAnalyzeTellsManySlotsApart(t *testing.T) {
	text, slots := slices.Repeat([]string{" n="}, 201), slices.Repeat([]Slot{slotOf(digits, 1, 3)}, 200)
	text[130] = " status="
	verdict, touched := mustCompile(t, `status=5\d`).Analyze(text, slots)
	if at := slices.Index(touched, true); verdict != Maybe || at != 130 || slices.Contains(touched[at+1:], true) {
		t.Errorf("got %d %v, want Maybe and slot 130 alone", verdict, touched)
	}
}

func TestAnalyzeGivesUpOnTooManyStates(t *testing.T) {
	verdict, touched := mustCompile(t, `a[ab]{20}c`).Analyze([]string{"", "c ", ""}, []Slot{slotOf("ab", 0, 100), slotOf(digits, 1, 1)})
	if verdict != Maybe || !slices.Equal(touched, []bool{true, false}) {
		t.Errorf("got %d %v, want Maybe and the first slot", verdict, touched)
	}
}

func BenchmarkAnalyze(b *testing.B) {
	for _, expr := range []string{`city=(?P<c>[a-z]+)`, `(?i)deadlock|timed out`, `OutOfMemory`, `failed`} {
		b.Run(expr, func(b *testing.B) {
			m := mustCompile(b, expr)
			for b.Loop() {
				m.Analyze(accessText, accessSlots)
			}
		})
	}
}

func TestAnalyzeSeesAnEmptySlotBreakATie(t *testing.T) {
	for _, expr := range []string{`a|^`, `a|`} {
		checkAnalysis(t, mustCompile(t, expr), regexp.MustCompile(expr).FindStringSubmatch, expr, []string{"", "a"}, [][]string{{"", "b"}})
	}
}
