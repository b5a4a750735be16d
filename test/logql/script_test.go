package logql

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
)

// origin is time 0 of every script.
var origin = time.Date(2024, time.May, 6, 7, 0, 0, 0, time.UTC).UnixNano()

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.test")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		rows, queries := readScript(t, path)
		for name, lay := range layouts {
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				runner := newRunner(lay(t, rows))
				for _, c := range queries {
					c.check(t, runner)
				}
			})
		}
	}
}

type command struct {
	place string // file:line
	text  string
	body  []string
}

func readScript(t *testing.T, path string) (rows []row, queries []*command) {
	t.Helper()
	text, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		t.Fatal(err)
	}
	var commands []*command
	for i, line := range strings.Split(string(text), "\n") {
		if item, ok := strings.CutPrefix(line, "  "); ok && len(commands) > 0 {
			last := commands[len(commands)-1]
			last.body = append(last.body, item)
		} else if line != "" && line[0] != '#' {
			commands = append(commands, &command{place: fmt.Sprintf("%s:%d", path, i+1), text: line})
		}
	}
	for _, c := range commands {
		if strings.HasPrefix(c.text, "load ") {
			rows = append(rows, c.rows(t)...)
		} else {
			queries = append(queries, c)
		}
	}
	return rows, queries
}

// words reads a command from left to right.
type words struct {
	t           *testing.T
	place, rest string
}

func (w *words) accept(prefix string) (ok bool) {
	w.rest, ok = strings.CutPrefix(w.rest, prefix)
	return ok
}

func (w *words) next() (word string) {
	word, w.rest, _ = strings.Cut(w.rest, " ")
	return word
}

func (w *words) must(err error) {
	if err != nil {
		w.t.Fatalf("%s: %v", w.place, err)
	}
}

func (w *words) duration() time.Duration {
	d, err := time.ParseDuration(w.next())
	w.must(err)
	return d
}

func (w *words) time() int64 { return origin + int64(w.duration()) }

func (w *words) labels(selector string) labels.Set {
	matchers, err := logql.ParseSelector(selector)
	w.must(err)
	var list []labels.Label
	for _, m := range matchers {
		list = append(list, labels.Label{Name: m.GetName(), Value: string(m.GetValue())})
	}
	return labels.New(list...)
}

func (c *command) rows(t *testing.T) (rows []row) {
	t.Helper()
	w := words{t: t, place: c.place}
	selector, with, _ := strings.Cut(strings.TrimPrefix(c.text, "load "), " with ")
	stream, metadata := w.labels(selector), w.labels(cmp.Or(with, "{}"))
	for _, w.rest = range c.body {
		e := entry.Entry{Time: w.time(), Metadata: metadata}
		e.Line = w.rest
		if unquoted, err := strconv.Unquote(e.Line); err == nil {
			e.Line = unquoted
		}
		rows = append(rows, row{stream, e})
	}
	return rows
}

func (c *command) check(t *testing.T, runner *query.Runner) {
	t.Helper()
	got, err := answer(t.Context(), runner, &words{t, c.place, c.text})
	want := strings.Join(c.body, "\n")
	if reason, ok := strings.CutPrefix(want, "refused: "); ok && fault.KindOf(err) == fault.Invalid && strings.Contains(err.Error(), reason) {
		return
	}
	if err != nil || strings.Join(got, "\n") != want {
		t.Errorf("%s: %s\nerror: %v\ngot:\n%s\nwant:\n%s", c.place, c.text, err, strings.Join(got, "\n"), want)
	}
}

func answer(ctx context.Context, runner *query.Runner, w *words) ([]string, error) {
	switch {
	case w.accept("logs "):
		return logs(ctx, runner, w)
	case w.accept("eval at "):
		at := w.time()
		return metric(ctx, runner, query.MetricParams{Start: at, End: at}, w)
	case w.accept("eval "):
		return metric(ctx, runner, query.MetricParams{Start: w.time(), End: w.time(), Step: w.duration()}, w)
	}
	return nil, fmt.Errorf("unknown command %q", w.next())
}

func logs(ctx context.Context, runner *query.Runner, w *words) (lines []string, err error) {
	p := query.LogParams{Start: w.time(), End: w.time(), Forward: w.accept("forward ")}
	if w.accept("limit=") {
		p.Limit, err = strconv.ParseInt(w.next(), 10, 64)
		w.must(err)
	}
	if w.accept("interval=") {
		p.Interval = w.duration()
	}
	log, err := logql.ParseLogQuery(w.rest)
	if err != nil {
		return nil, err
	}
	_, err = runner.Logs(ctx, log, p, func(rows []*scanv1.Row) error {
		for _, r := range rows {
			set := labels.View(r.GetStream()).Merge(labels.View(r.GetMetadata())).Merge(labels.View(r.GetParsed()))
			lines = append(lines, fmt.Sprint(time.Duration(r.GetPlace().GetTime()-origin), " ", showLabels(set), " ", showLine(string(r.GetLine()))))
		}
		return nil
	})
	return lines, err
}

func metric(ctx context.Context, runner *query.Runner, p query.MetricParams, w *words) (lines []string, err error) {
	expr, err := logql.Parse(w.rest)
	if err != nil {
		return nil, err
	}
	result, _, err := runner.Metric(ctx, expr, p)
	for _, series := range result.Series {
		line, points := showLabels(series.Labels), series.Points
		for at := p.Start; at <= p.End; at += int64(cmp.Or(p.Step, 1)) {
			value := "_"
			if len(points) > 0 && points[0].Time == at {
				value, points = strconv.FormatFloat(points[0].Value, 'g', 9, 64), points[1:]
			}
			line += " " + value
		}
		if len(points) > 0 {
			line += fmt.Sprint(" and off the steps ", points)
		}
		lines = append(lines, line)
	}
	return lines, err
}

func showLabels(set labels.Set) string {
	m := set.Map()
	delete(m, labels.ErrorDetails)
	return labels.FromMap(m).String()
}

func showLine(line string) string {
	if line == "" || strings.ContainsFunc(line, func(c rune) bool { return !strconv.IsPrint(c) }) {
		return strconv.Quote(line)
	}
	return line
}
