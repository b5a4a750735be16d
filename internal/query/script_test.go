package query_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
)

// TestScripts runs testdata/*.txt. A script is commands, each followed by indented lines:
//
//	load {app="web"}            entries, as a time and a line
//	at 1m QUERY                 an instant query and its series, in order
//	from 0s to 2m by 1m QUERY   a range query
//
// An answer of "refused: TEXT" wants an error that holds the text. Each query
// also runs on random splits of the entries, which must change nothing.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if must(t, err); len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			must(t, err)
			var records []record
			for command := range strings.SplitSeq(strings.ReplaceAll(string(text), "\n  ", "\x00"), "\n") {
				lines := strings.Split(command, "\x00")
				if selector, ok := strings.CutPrefix(lines[0], "load "); ok {
					records = load(t, records, selector, lines[1:]...)
				} else if command != "" && command[0] != '#' {
					runCommand(t, records, lines[0], strings.Join(lines[1:], "\n"))
				}
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func nanoseconds(t *testing.T, text string) int64 {
	t.Helper()
	d, err := time.ParseDuration(text)
	must(t, err)
	return int64(d)
}

func load(t *testing.T, records []record, selector string, lines ...string) []record {
	t.Helper()
	matchers, err := logql.ParseSelector(selector)
	must(t, err)
	var stream []labels.Label
	for _, m := range matchers {
		stream = append(stream, labels.Label{Name: m.GetName(), Value: string(m.GetValue())})
	}
	for _, line := range lines {
		at, line, _ := strings.Cut(line, " ")
		place := entry.Place{Time: nanoseconds(t, at), Stream: labels.New(stream...), Arrival: entry.Arrival{Offset: int64(len(records))}}
		records = append(records, record{place: place, line: line})
	}
	return records
}

func runCommand(t *testing.T, records []record, command, want string) {
	t.Helper()
	var p query.MetricParams
	words := strings.SplitN(command, " ", 3)
	if words[0] == "at" {
		p.End = nanoseconds(t, words[1])
	} else {
		words = strings.SplitN(command, " ", 7)
		p.Start, p.End, p.Step = nanoseconds(t, words[1]), nanoseconds(t, words[3]), time.Duration(nanoseconds(t, words[5]))
	}
	rng := rand.New(rand.NewPCG(1, uint64(len(command))))
	for shards := 1; shards <= 4; shards++ {
		got, err := answer(t.Context(), split(rng, records, shards), words[len(words)-1], p)
		if reason, ok := strings.CutPrefix(want, "refused: "); ok && fault.KindOf(err) == fault.Invalid && strings.Contains(err.Error(), reason) {
			continue
		}
		if got != want || err != nil {
			t.Errorf("%s\nin %d shards gives error %v and\n%s\nwant\n%s", command, shards, err, got, want)
			return
		}
	}
}

func split(rng *rand.Rand, records []record, shards int) *store {
	s := &store{shards: make([][]record, shards)}
	for _, i := range rng.Perm(len(records)) {
		shard := &s.shards[min(rng.IntN(shards), rng.IntN(shards))] // of unequal size
		*shard = append(*shard, records[i])
	}
	return s
}

// answer spells a result as scripts do: a series a line, with times in a range query.
func answer(ctx context.Context, s scan.Scanner, text string, p query.MetricParams) (string, error) {
	expr, err := logql.Parse(text)
	if err != nil {
		return "", err
	}
	result, _, err := query.New(s).Metric(ctx, expr, p)
	var lines []string
	for _, series := range result.Series {
		words := []string{series.Labels.String()}
		if result.Scalar {
			words[0] = "scalar"
		}
		for _, point := range series.Points {
			if p.Step == 0 && point.Time == p.End {
				words = append(words, fmt.Sprint(point.Value))
			} else {
				words = append(words, fmt.Sprint(time.Duration(point.Time), "=", point.Value))
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "\n"), err
}
