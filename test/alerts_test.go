package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/test/harness"
)

type hookAlert struct {
	Status, Query, URL  string
	Labels, Annotations map[string]string
	Count               int
	Lines               []string
}

// A hook is a webhook's server.
type hook struct {
	url    string
	down   atomic.Bool
	alerts chan hookAlert
}

func startHook(t testing.TB) *hook {
	h := &hook{alerts: make(chan hookAlert, 10_000)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Alerts []hookAlert }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || h.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for _, a := range body.Alerts {
			h.alerts <- a
		}
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *hook) next(t testing.TB, status string) hookAlert {
	t.Helper()
	harness.Await(t, "a notification", func() bool { return len(h.alerts) > 0 })
	a := <-h.alerts
	if a.Status != status {
		t.Fatalf("got %+v, want it %s", a, status)
	}
	return a
}

func postGroup(t testing.TB, c *harness.Client, group string) {
	t.Helper()
	if res := c.Post("/loki/api/v1/rules/shop", "application/yaml", group); res.Status != http.StatusAccepted {
		t.Fatalf("%d %s", res.Status, res.Body)
	}
}

func ruleFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFieldCaseR2_TheEvidenceIsWhatWasCounted(t *testing.T) {
	t.Parallel()
	h := startHook(t)
	s := harness.Start(t, "--alert-webhook", h.url, "--external-url", "https://logs.example/kerf/")
	const match = `team=billing msg="card declined"`
	now := time.Now()
	entries := []*ingestv1.Entry{harness.Line(now, match)}
	for i := range 150 {
		at := now.Add(time.Duration(i-75) * time.Microsecond)
		entries = append(entries, harness.Line(at, `team=search msg="query declined"`), harness.Line(at, `team=billing msg="card accepted"`))
	}
	s.Push(harness.App("shop"), entries...)
	postGroup(t, &s.Client, `
name: payments
interval: 1s
rules:
  - alert: Declined
    expr: sum(count_over_time({app="shop"} |= "declined" | logfmt | team="billing" [5m])) > 0
    annotations: {summary: "{{ $value }} declined"}`)

	a := h.next(t, "firing")
	if a.Count != 1 || !slices.Equal(a.Lines, []string{match}) || a.Annotations["summary"] != "1 declined" {
		t.Errorf("got %+v", a)
	}
	link, err := url.Parse(a.URL)
	if err != nil || !strings.HasPrefix(a.URL, "https://logs.example/kerf/ui/explore?") {
		t.Fatalf("the link is %s", a.URL)
	}
	s.Push(harness.App("shop"), harness.Line(time.Now(), match+" later=true"))
	p := link.Query()
	if got := s.Kerf("query", "-o", "raw", "--from", p.Get("from"), "--to", p.Get("to"), p.Get("q")); got != match+"\n" {
		t.Errorf("the link %s gives %q", a.URL, got)
	}
}

func TestANotificationOutlastsACrashAndADeadWebhook(t *testing.T) {
	t.Parallel()
	h := startHook(t)
	h.down.Store(true)
	s := harness.Start(t, "--alert-webhook", h.url+"/secret-path")
	team := s.As("team")
	postGroup(t, team, `{name: g, interval: 1s, rules: [{alert: Panic, expr: '{app="web"} |= "panic"', keep_firing_for: 1h}]}`)
	team.Push(harness.App("web"), harness.Line(time.Now().Add(time.Second), "panic: oh"))
	harness.Await(t, "a failed delivery", func() bool { return strings.Contains(s.Log(), "not delivered") })
	s.Kill()
	h.down.Store(false)
	s.Restart()
	if a := h.next(t, "firing"); a.Labels["kerf_tenant"] != "team" || a.Labels["service_name"] != "web" || !strings.Contains(a.URL, "tenant=team") {
		t.Errorf("got %+v", a)
	}
	if body := s.Get("/prometheus/api/v1/alerts", nil).Body; strings.Contains(body, "Panic") || strings.Contains(s.Log(), "secret-path") {
		t.Errorf("another tenant sees the alert, or the log has the URL: %s", body)
	}
	team.Kerf("rules", "delete", "shop", "g")
	h.next(t, "resolved")
}

func TestRulerAPIs(t *testing.T) {
	t.Parallel()
	const file = "groups: [{name: filed, rules: [{alert: A, expr: vector(1)}]}]"
	dir := t.TempDir()
	ruleFile(t, dir, "team/base.yml", file)
	s := harness.Start(t, "--rules", dir)
	check := func(c *harness.Client, method, path, body string, status int, has ...string) {
		t.Helper()
		res := c.Do(c.Request(method, path, body))
		if res.Status != status || slices.ContainsFunc(has, func(part string) bool { return !strings.Contains(res.Body, part) }) {
			t.Errorf("%s %s: got %d %s, want %d with %q", method, path, res.Status, res.Body, status, has)
		}
	}
	c := &s.Client
	check(c, "GET", "/prometheus/api/v1/rules", "", 200, `"groups":[]`, `"status":"success"`)
	check(c, "GET", "/loki/api/v1/rules", "", 404, "no rule groups found")
	check(c, "GET", "/api/prom/rules/test/test", "", 404, "group does not exist")
	check(c, "POST", "/api/prom/rules/n", "{name: g, rules: [{alert: A, expr: 'sum('}]}", 400, `rule 1, "A"`)
	check(c, "POST", "/api/prom/rules/a%2Fb", "{name: g, rules: [{alert: A, expr: vector(2), for: 1h}, {record: r, expr: vector(1)}]}", 202)
	check(c, "GET", "/loki/api/v1/rules", "", 200, "a/b:", "for: 1h")
	check(c, "GET", "/loki/api/v1/rules/a%2Fb/g", "", 200, "name: g")
	harness.Await(t, "both rules are evaluated", func() bool { return !strings.Contains(c.Get("/prometheus/api/v1/rules", nil).Body, "unknown") })
	check(c, "GET", "/prometheus/api/v1/rules?type=alert", "", 200, `"file":"a/b"`, `"interval":60`, `"duration":3600`, `"state":"pending"`, `"value":"2e+00"`)
	check(c, "GET", "/prometheus/api/v1/rules?type=record", "", 200, `"type":"recording"`, `"health":"err"`, "--remote-write")
	check(c, "GET", "/prometheus/api/v1/rules?rule_name[]=other", "", 200, `"groups":[]`)
	check(c, "GET", "/prometheus/api/v1/alerts", "", 200, `"alertname":"A"`, "KerfRuleFailed")
	check(c, "DELETE", "/loki/api/v1/rules/a%2Fb", "", 202)
	check(c, "GET", "/loki/api/v1/rules/a%2Fb", "", 404)

	team := s.As("team")
	check(team, "GET", "/loki/api/v1/rules/base/filed", "", 200, "alert: A")
	check(team, "DELETE", "/loki/api/v1/rules/base/filed", "", 400, "comes from a file")
	ruleFile(t, dir, "team/base.yml", strings.Replace(file, "filed", "renamed", 1))
	s.Restart()
	check(team, "GET", "/loki/api/v1/rules/base/filed", "", 404)
	check(team, "GET", "/loki/api/v1/rules/base/renamed", "", 200)
}

func TestRulesCommands(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	began := time.Now().Truncate(time.Minute).Add(-30 * time.Minute)
	for minute := range 4 {
		s.Push(harness.App("web"), harness.Line(began.Add(time.Duration(minute)*time.Minute), fmt.Sprint("error \x1b[2J", minute)))
	}
	path := ruleFile(t, t.TempDir(), "web.yaml", `groups: [{name: g, rules: [{alert: Errors, expr: '{app="web"} |= "error"', for: 2m}]}]`)
	at := func(d time.Duration) string { return began.Add(d).Format(time.DateTime) }
	for _, c := range [][2]string{
		{"check", "ok web/g"},
		{"apply", "applied web/g"},
		{"test", "Errors: 1 fired"},
		{"test", at(2*time.Minute) + ", until " + at(4*time.Minute)},
		{"test", `error \x1b[2J2`},
	} {
		if got := s.Kerf("rules", c[0], path); !strings.Contains(got, c[1]) {
			t.Errorf("rules %s printed %q, want %q", c[0], got, c[1])
		}
	}
	if got := s.Kerf("rules", "list"); !strings.Contains(got, "Errors") {
		t.Errorf("rules list printed %q", got)
	}
	bad := ruleFile(t, t.TempDir(), "bad.yaml", "groups: [{name: g, rules: [{alert: A, expr: vector(1), fro: 1m}]}]")
	if got := harness.Run(t, s.Command("rules", "check", bad)); got.Code != 2 || !strings.Contains(got.Stderr, `"fro"`) {
		t.Errorf("got %+v", got)
	}
}
