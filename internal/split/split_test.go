package split

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/logtest"
)

// split returns the forms of the lines, spelled with each slot's kind. It fails
// if a line's pieces do not add up to it, or a cut is in a forbidden place.
func split(t *testing.T, lines []string) []string {
	t.Helper()
	var s Splitter
	s.Reset(0)
	for _, line := range lines {
		s.Add([]byte(line), len(line))
	}
	var spelled []string
	rows := 0
	for _, f := range s.Split() {
		for i, row := range f.Rows {
			line, at := lines[row], 0
			take := func(piece string) {
				if !strings.HasPrefix(line[at:], piece) {
					t.Fatalf("%q has no %q at %d", line, piece, at)
				}
				if at += len(piece); at > 0 && at < len(line) && column.IsWordByte(line[at]) && (column.IsWordByte(line[at-1]) || line[at-1] == '\\') {
					t.Fatalf("%q is cut before %q", line[:at], line[at:])
				}
			}
			for k, slot := range f.Slots {
				if take(f.Text[k]); slot.Format.Kind.IsInteger() {
					take(string(slot.Format.AppendText(nil, slot.Values[i])))
				} else {
					take(s.Value(slot.Values[i]))
				}
			}
			if take(f.Text[len(f.Slots)]); at != len(line) {
				t.Fatalf("%q lost its end", line)
			}
		}
		text := f.Text[0]
		for k, slot := range f.Slots {
			text += "<" + slot.Format.Kind.String() + ">" + f.Text[k+1]
		}
		spelled, rows = append(spelled, text), rows+len(f.Rows)
	}
	if rows != len(lines) {
		t.Fatalf("%d of %d rows have a form", rows, len(lines))
	}
	slices.Sort(spelled)
	return spelled
}

func TestForms(t *testing.T) {
	word := func(i int) string { return string([]byte{'a' + byte(i%26), 'a' + byte(i/26%26), 'z'}) }
	for want, line := range map[string]func(i int) string{
		`{"level":"info","msg":"order <hex> paid","n": <number>}`: func(i int) string {
			return fmt.Sprintf(`{"level":"info","msg":"order %08x-1aaa-4bbb-8ccc-0123456789ab paid","n": %d}`, i*7919+0xabcdef00, i)
		},
		`{"log":"{\"a\":<number>,\"b\":\"<text>\"}\n"}`: func(i int) string {
			return fmt.Sprintf(`{"log":"{\"a\":%d,\"b\":\"%s\"}\n"}`, i, word(i%3))
		},
		`{"n":<number>} | {"n":null}`: func(i int) string { return []string{fmt.Sprintf(`{"n":%d}`, i%4), `{"n":null}`}[i%10/9] },
		`at=<time> took=<number> msg="ok"`: func(i int) string {
			return fmt.Sprintf(`at=2024-01-01T00:00:%02d.%03dZ took=%d.5ms msg="ok"`, i%60, i, i)
		},
		`<ipv4> "GET /city/<text>/<number> HTTP/1.1"`: func(i int) string {
			return fmt.Sprintf(`10.0.0.%d "GET /city/%s/%d HTTP/1.1"`, i%200, word(i%9), i)
		},
		`user <text> signed in after <number> tries`: func(i int) string { return fmt.Sprintf("user %s signed in after %d tries", word(i), i%7) },
		"failed <number>\n<text>":                    func(i int) string { return fmt.Sprintf("failed %d\n\tat %s(A.java:1)", i, word(i%2)) },
		`{"id":<number>,"rare":<number>} | {"id":<number>}`: func(i int) string {
			return []string{fmt.Sprintf(`{"id":%d}`, i), fmt.Sprintf(`{"id":%d,"rare":%d}`, i, i)}[i%500/499]
		},
	} {
		lines := make([]string, 1000)
		for i := range lines {
			lines[i] = line(i)
		}
		if got := strings.Join(split(t, lines), " | "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCutsKeepLinesAndWordsWhole(t *testing.T) {
	for seed := range uint64(40) {
		g := logtest.New(seed)
		g.Odd = float64(seed%5) / 10
		lines := make([]string, 1<<(seed%12))
		for i := range lines {
			_, e := g.Next()
			lines[i] = e.Line
		}
		split(t, lines)
	}
}

func TestFormsAreBounded(t *testing.T) {
	lines := make([]string, 40000)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"n":%d,"key%d":true}`, i, i%8000)
	}
	if got := len(split(t, lines)); got > 2*maxForms {
		t.Errorf("got %d forms", got)
	}
}

// FuzzSplit fills a pattern's % signs in many ways, so that it yields forms.
func FuzzSplit(f *testing.F) {
	g := logtest.New(1)
	for range 30 {
		_, e := g.Next()
		f.Add(strings.ReplaceAll(e.Line, "1", "%"), `a\u0041`)
	}
	f.Fuzz(func(t *testing.T, pattern, odd string) {
		lines := make([]string, 40)
		for i := range lines {
			lines[i] = strings.ReplaceAll(pattern, "%", []string{fmt.Sprint(i), fmt.Sprint(-i), odd, string(rune('A' + i))}[i%4])
		}
		split(t, lines)
	})
}
