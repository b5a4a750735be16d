//go:build external

package test

import (
	"bufio"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

func TestLogcli(t *testing.T) {
	s, start := harness.Start(t), time.Now().Add(-10*time.Minute)
	lines := stepLines(1, 250)
	for i := 0; i < len(lines); i += 5 {
		pushAt(&s.Client, harness.App("job"), start.Add(time.Duration(i)*time.Second), lines[i])
		pushAt(&s.Client, harness.App("job"), start.Add(time.Duration(i+1)*time.Second), lines[i+1:i+5]...)
	}
	s.Flush()
	pushAt(&s.Client, map[string]string{"app": "till", "env": "prod"}, start, `{"qty":3,"item":"oak"}`)
	command := func(args ...string) *exec.Cmd {
		cmd := harness.Command(t, "logcli", append([]string{"--addr", s.URL, "--quiet"}, args...)...)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "LOKI_") })
		return cmd
	}

	// A small batch makes logcli page by timestamp.
	out := harness.Output(t, command("query", "-o", "raw", "--forward", "--limit=0", "--batch=30", `{app="job"}`))
	wantSameLines(t, "query", strings.Split(strings.TrimSpace(out), "\n"), lines)

	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"query", "--stats", "-o", "jsonl", `{app="till"} | json`}, `"line":"\{\\"qty\\":3`},
		{[]string{"query", "--step=1h", `sum(count_over_time({app="till"}[2h]))`}, `"values":.*"1"`},
		{[]string{"instant-query", `sum(count_over_time({app="job"}[1h]))`}, `"250"`},
		{[]string{"labels"}, `^app\nenv\nservice_name\n$`},
		{[]string{"labels", "app"}, `^job\ntill\n$`},
		{[]string{"series", `{env="prod"}`}, `^\{app="till", env="prod", service_name="till"\}\n$`},
		{[]string{"stats", `{app=~".+"}`}, `streams.*: 2\b.*entries.*: 251\b`},
		{[]string{"volume", `{app=~".+"}`}, `"job".*"1892".*"till".*"22"`},
		{[]string{"volume_range", "--targetLabels=env", `{app=~".+"}`}, `"env": "prod".*"22"`},
		{[]string{"detected-fields", `{app="till"}`}, `qty[^\n]*int`},
		{[]string{"detected-fields", `{app="till"}`, "item"}, `^oak\n$`},
	} {
		if out := harness.Output(t, command(c.args...)); !regexp.MustCompile("(?s)" + c.want).MatchString(out) {
			t.Errorf("logcli %q printed:\n%s", c.args, out)
		}
	}

	tail := command("query", "--tail", "-o", "raw", "--limit=2", `{app="job"}`)
	printed := bufio.NewScanner(answer(tail.StdoutPipe())(t))
	if err := tail.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tail.Process.Kill(); _ = tail.Wait() }()
	var got []string
	for len(got) < 4 && printed.Scan() {
		if got = append(got, printed.Text()); len(got) == 2 {
			pushAt(&s.Client, harness.App("job"), time.Now(), stepLines(251, 252)...)
		}
	}
	wantSameLines(t, "tail", got, stepLines(249, 252))
}
