package engine

import (
	"fmt"
	"strconv"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
)

const cornerRows = 2000

// numbered returns rows whose lines and metadata come from their number.
func numbered(line func(n int) (string, labels.Set)) []row {
	rows := make([]row, cornerRows)
	for i := range rows {
		r := &rows[i]
		r.stream, r.Time, r.Offset = streams[0], epoch+1+int64(i), int64(i)
		r.Line, r.Metadata = line(i)
	}
	return rows
}

// Random data seldom fills a whole column with values that change how the text around them is read.
func TestValuesThatChangeTheJSONAroundThem(t *testing.T) {
	const strayQuote = "| line_format `" + `{"o":{"a":5","b":"{{.v}}","c":6"},"x":"1","_entry":"e"}` + "`"
	for name, c := range map[string]struct {
		even, odd string // the metadata value v, with the row's number
		stages    string
		want      int
	}{
		"half a surrogate pair":  {`%d \ud83d`, `%d b`, "| line_format `" + `{"a":"{{.v}}\ude00"}` + "` | json | a!=``", cornerRows / 2},
		"stray quote, with path": {`p %d`, `q} %d`, strayQuote + ` | json x | x!="1"`, cornerRows / 2},
		"stray quote, unpacked":  {`p %d`, `q} %d`, strayQuote + ` | unpack | x!="1"`, cornerRows / 2},
		"number in brackets":     {`[%d]`, `[%d]`, `| line_format "{{.v}} {{.n}}" | json a="[0]" | a >= 10`, cornerRows - 10},
		"number in an object":    {`{"a":%d}`, `{"a":%d}`, `| line_format "{{.v}} {{.n}}" | json | a >= 10`, cornerRows - 10},
	} {
		rows := numbered(func(n int) (string, labels.Set) {
			return "line", labels.FromStrings("n", strconv.Itoa(n), "v", fmt.Sprintf([]string{c.even, c.odd}[n%2], n))
		})
		for _, cfg := range []Config{{}, {PlainOnly: true}} {
			got, _ := answer(t, runnerOf(cfg, stored(t, rows)), parse(t, `{app="shop"} `+c.stages), query.LogParams{Start: epoch, End: wholeHour.End}, wholeHour)
			if len(got) != c.want {
				t.Errorf("%s, plain only %t: %d lines, want %d", name, cfg.PlainOnly, len(got), c.want)
			}
		}
	}
}

// In a filter, <_> stands for at least one character.
func TestPatternsMatchLinesWithEmptyValues(t *testing.T) {
	rows := numbered(func(n int) (string, labels.Set) {
		user, note := "u"+strconv.Itoa(n), "see "+strconv.Itoa(n)
		return fmt.Sprintf(`{"user":%q,"note":%q,"n":%d}`, user[:len(user)*min(n%2, 1)], note[:len(note)*min(n%5, 1)], n), ""
	})
	plan := &planv1.Plan{Start: epoch, End: wholeHour.End, Output: &planv1.Plan_Patterns{Patterns: &planv1.Patterns{Step: wholeHour.End}}}
	runner := runnerOf(Config{}, stored(t, rows))
	inEachTier(t, rows, plan, func(tier string, responses []*scanv1.ScanResponse) {
		total := 0
		for _, r := range responses {
			for _, p := range r.GetPatterns() {
				found, _ := answer(t, runner, parse(t, fmt.Sprintf(`{app="shop"} |> %q`, p.GetText())), query.LogParams{Start: epoch, End: wholeHour.End}, wholeHour)
				if total += len(found); int64(len(found)) != p.GetCounts()[0] {
					t.Errorf("%s: %s counts %d lines and matches %d", tier, p.GetText(), p.GetCounts()[0], len(found))
				}
			}
		}
		if total != cornerRows {
			t.Errorf("%s: the patterns match %d lines, want %d", tier, total, cornerRows)
		}
	})
}
