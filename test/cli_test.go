package test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/test/harness"
)

// sameLines reports the first line at which two texts differ.
func sameLines(t *testing.T, what, got string, want []string) {
	t.Helper()
	lines := strings.Split(got, "\n")
	for i, line := range append(slices.Clone(want), "") {
		if i >= len(lines) || lines[i] != line || i == len(want) && len(lines) > i+1 {
			t.Errorf("%s: got %d lines, want %d; line %d is %.200q, want %.200q", what, len(lines)-1, len(want), i+1, lines[min(i, len(lines)-1)], line)
			return
		}
	}
}

func TestPushedFilesComeBackLineForLine(t *testing.T) {
	t.Parallel()
	want := []string{"007 1.50 +1 1e3", `{"a": 1,"a":"\u0061" }`, "nul \x00 and \xff\xfe", "\x1b[31mred", "  spaced\t", "again", "again", strings.Repeat("long ", 40_000)}
	for i := range 5000 {
		want = append(want, fmt.Sprintf(`level=info msg="served page" ms=%d.%d user=u%d`, i%97, i%10, i*7919%1000))
	}
	file := filepath.Join(t.TempDir(), "web.log")
	if err := os.WriteFile(file, []byte(strings.Join(want, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	backward := slices.Clone(want)
	slices.Reverse(backward)

	s := harness.Start(t)
	s.Kerf("push", "--app", "web", file)
	s.AtEachMoment(func(moment string) {
		sameLines(t, "forward, "+moment, s.Kerf("query", "-o", "raw", "--limit", "0", "--forward", `{app="web"}`), want)
		sameLines(t, "backward, "+moment, s.Kerf("query", "-o", "raw", "--limit", "0", `{app="web"}`), backward)
		sameLines(t, "by default, "+moment, s.Kerf("query", "-o", "raw", `{app="web"}`), backward[:100])
		sameLines(t, "export, "+moment, s.Kerf("export", "-o", "raw", `{app="web"}`), want)
	})
}

func TestCommandsPrintWhatTheDocsShow(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	at := func(second int) time.Time { return time.Date(2025, 3, 1, 10, 0, second, 0, time.UTC) }
	s.Push(harness.App("web"), harness.Line(at(1), `{"level":"error","ms":30}`), harness.Line(at(70), `{"level":"info","ms":10}`))
	s.Push(harness.App("db"), harness.Line(at(2), "bell \a"))
	const count = `sum by (app) (count_over_time({app=~".+"}[2m]))`

	s.AtEachMoment(func(moment string) {
		for _, c := range []struct {
			args []string
			want string
		}{
			{[]string{"query", "-n2", `{app=~".+"}`}, "2025-03-01 10:01:10.000 INF web {\"level\":\"info\",\"ms\":10}\n2025-03-01 10:00:02.000  -  db bell \\x07\n"},
			{[]string{"export", `{app="web"} | json ms | ms > 20`}, `{"time":"2025-03-01T10:00:01Z","line":"{\"level\":\"error\",\"ms\":30}","labels":{"app":"web","service_name":"web"},"metadata":{"detected_level":"error"},"parsed":{"ms":"30"}}` + "\n"},
			{[]string{"query", "--instant", count}, "VALUE  SERIES\n1      {app=\"db\"}\n2      {app=\"web\"}\n"},
			{[]string{"query", "--step", "1m", count}, "MIN  MEAN  MAX  LAST  CHART  SERIES\n1    1     1    1      ██    {app=\"db\"}\n1    1.5   2    2      ▅█    {app=\"web\"}\n2025-03-01 10:00:00 to 2025-03-01 10:02:00, step 1m0s\n"},
			{[]string{"labels"}, "app\nservice_name\n"},
			{[]string{"labels", "app", "--match", `{app=~"w.*"}`}, "web\n"},
			{[]string{"series"}, "{app=\"db\", service_name=\"db\"}\n{app=\"web\", service_name=\"web\"}\n"},
		} {
			if got := s.Kerf(append(c.args, "--from", "2025-03-01 10:00", "--to", "2025-03-01 10:02")...); got != c.want {
				t.Errorf("%q, %s:\n%swant\n%s", c.args, moment, got, c.want)
			}
		}
		got := s.Kerf("explain", "--from", "2025-03-01", `{app="web"} | json | ms > 20`)
		if !strings.Contains(got, "\n1 results;") || !strings.Contains(got, "ON COLUMNS") {
			t.Errorf("explain, %s:\n%s", moment, got)
		}
	})
}

func TestContextLinesAreMergedAsGrepDoes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	var entries []*ingestv1.Entry
	for i, now := 1, time.Now(); i <= 20; i++ {
		entries = append(entries, harness.Line(now, fmt.Sprint(i)))
	}
	s.Push(harness.App("steps"), entries...)
	const query = `{app="steps"} |~ "^(1|5|6|9|15)$"`
	for flags, want := range map[string]string{
		"-C1 --forward": "1 2 -- 4 5 6 7 8 9 10 -- 14 15 16",
		"-C1":           "16 15 14 -- 10 9 8 7 6 5 4 -- 2 1",
		"-B2 --forward": "1 -- 3 4 5 6 7 8 9 -- 13 14 15",
		"-A1 -n1":       "16 15",
	} {
		sameLines(t, flags, s.Kerf(append([]string{"query", "-o", "raw", query}, strings.Fields(flags)...)...), strings.Fields(want))
	}
	if got := s.Kerf("query", "-C3", query); strings.Count(got, "> ") != 5 {
		t.Errorf("the five matches are not the marked lines:\n%s", got)
	}
}

func TestTailSurvivesRestartsWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--stop-timeout", "0s")
	push := func(line string) { s.Push(harness.App("live"), harness.Line(time.Now(), line)) }
	push("too old")
	push("recent")

	tail := s.Command("tail", "-n1", "-o", "raw", `{app="live"}`)
	out, err := tail.StdoutPipe()
	if err != nil || tail.Start() != nil {
		t.Fatal("tail did not start", err)
	}
	defer time.AfterFunc(time.Minute, func() { _ = tail.Process.Kill() }).Stop()
	lines := bufio.NewScanner(out)
	expect := func(want string) {
		t.Helper()
		if !lines.Scan() || lines.Text() != want {
			t.Fatalf("tail printed %q, want %q", lines.Text(), want)
		}
	}
	expect("recent")
	s.AtEachMoment(func(moment string) {
		push(moment)
		expect(moment)
	})
	if err := tail.Process.Signal(os.Interrupt); err != nil || lines.Scan() || tail.Wait() != nil {
		t.Errorf("after an interrupt tail printed %q and ended with %v", lines.Text(), tail.ProcessState)
	}
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	expect := func(code int, message string, args ...string) {
		t.Helper()
		if r := harness.Run(t, s.Command(args...)); r.Code != code || !strings.Contains(r.Stderr, message) || r.Stdout != "" {
			t.Errorf("%q: got %+v, want code %d and %q", args, r, code, message)
		}
	}
	expect(0, "", "query", `{app="none"}`)
	expect(5, "", "query", "--fail-on-empty", `{app="none"}`)
	expect(2, "kerf: ", "query", `{app=`)
	expect(2, "soon", "query", "--since", "soon", `{app="none"}`)
	expect(2, "tenant name", "labels", "--tenant", "a/b")
	expect(1, "in use", "serve", "--listen", s.Addr, "--data-dir", t.TempDir())
	expect(1, s.DataDir, "serve", "--listen", "127.0.0.1:0", "--data-dir", s.DataDir)

	// A port that is bound but closes every connection.
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	go func() {
		for conn, err := mute.Accept(); err == nil; conn, err = mute.Accept() {
			conn.Close()
		}
	}()
	expect(3, "kerf: ", "labels", "--addr", mute.Addr().String())
	s.Stop()
	expect(3, "no server answers", "tail", `{app="none"}`)
}
