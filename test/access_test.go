package test

import (
	"strings"
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

func TestTokensSettingsAndUsageFromTheCommandLine(t *testing.T) {
	s := harness.Start(t)
	run := func(token string, code int, want string, args ...string) string {
		t.Helper()
		cmd := s.Command(args...)
		cmd.Env, cmd.Stdin = append(cmd.Env, "KERF_TOKEN="+token), strings.NewReader("hello\n")
		r := harness.Run(t, cmd)
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Fatalf("kerf %v: want exit code %d and %q, got %+v", args, code, want, r)
		}
		return strings.TrimSpace(r.Stdout)
	}
	operator := run("", 0, "kerf_", "token", "create", "--all-tenants", "--scope", "admin")
	writer := run(operator, 0, "kerf_", "token", "create", "--tenant", "acme", "--scope", "write", "--name", "a\x1b[31mb", "--expires", "1d")
	run("", 4, "needs a token", "token", "list")
	run(writer, 0, "pushed", "push", "--app", "web")
	run(writer, 4, "scope read", "query", `{app="web"}`)
	run(operator, 0, "5.0 MiB", "settings", "--tenant", "acme", "--app", "web", "--rate", "5MiB")
	run(operator, 2, "--app", "settings", "--partitions", "4")

	s.Restart()
	run(operator, 0, "5.0 MiB", "settings", "--tenant", "acme")
	usage := strings.ReplaceAll(run(operator, 0, "web", "usage", "--all-tenants", "-o", "jsonl"), " ", "")
	if !strings.Contains(usage, `"lines":"1"`) || !strings.Contains(usage, `"storedLineBytes":"5"`) {
		t.Errorf("usage is %s", usage)
	}
	_, row, _ := strings.Cut(run(operator, 0, `a\x1b[31mb`, "token", "list", "--tenant", "acme"), "\n")
	run(operator, 0, "revoked", "token", "revoke", strings.Fields(row)[0])
	run(writer, 4, "revoked", "push", "--app", "web")
}
