package test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

func TestTheBannersCommandsWork(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	var out string
	for line := range strings.Lines(s.Log()) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "$ "); ok {
			out = harness.Output(t, harness.Command(t, "sh", "-c", command))
		}
	}
	if !strings.Contains(out, "hello") {
		t.Errorf("the last command printed %q", out)
	}
}

func TestForeignPagesReachNoRoute(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const push = `{"streams":[{"stream":{"app":"intruder"},"values":[["1700000000000000000","x"]]}]}`
	for _, route := range []string{
		"POST /loki/api/v1/push", "POST /v1/logs", "POST /kerf.ingest.v1.IngestService/Push", "POST /kerf.query.v1.QueryService/Labels",
		"GET /loki/api/v1/labels", "GET /loki/api/v1/tail", "POST /flush", "GET /metrics", "GET /debug/pprof/heap",
	} {
		method, path, _ := strings.Cut(route, " ")
		rebound, crossSite := s.Request(method, path, push), s.Request(method, path, push)
		rebound.Host = "other.example"
		crossSite.Header.Set("Origin", "https://other.example")
		for _, req := range []*http.Request{rebound, crossSite} {
			req.Header.Set("Content-Type", "application/json")
			if res := s.Do(req); res.Status != http.StatusForbidden {
				t.Errorf("%s with Host %s: %d %s", route, req.Host, res.Status, res.Body)
			}
		}
	}
	if got := s.Lines(`{app="intruder"}`); got != nil {
		t.Errorf("stored %q", got)
	}
}

func TestAnOpenAddressIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	r := harness.Run(t, harness.Command(t, harness.Binary(t, "kerf"), "serve", "--listen", ":0", "--data-dir", dir))
	if _, err := os.Stat(dir); r.Code != 2 || !strings.Contains(r.Stderr, "--behind-auth-proxy") || err == nil {
		t.Errorf("got %+v; the data folder: %v", r, err)
	}
}

func TestTenantsStayApart(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	for i, tenant := range []string{"", "a", "A"} {
		s.As(tenant).Push(harness.App("web"), harness.Line(time.Now().Add(time.Duration(i-9)*time.Second), "of "+tenant))
	}
	s.AtEachMoment(func(moment string) {
		for tenant, want := range map[string][]string{"default": {"of "}, "a": {"of a"}, "A|a": {"of a", "of A"}, "c": nil} {
			if got := s.As(tenant).Lines(`{app="web"}`); !slices.Equal(got, want) {
				t.Errorf("%s sees %q %s", tenant, got, moment)
			}
		}
	})
	if got := s.Kerf("query", "--tenant", "a", "-o", "raw", `{app="web"}`); got != "of a\n" {
		t.Errorf("--tenant a sees %q", got)
	}
}

func TestSettingsFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "kerf.yaml")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("allow-host: [logs.example]\nmemory-mib: 512\n")
	s := harness.Start(t, "--config", file)
	req := s.Request(http.MethodGet, "/metrics", "")
	req.Host = "logs.example"
	// Nine tenths of 512 MiB.
	if res := s.Do(req); !strings.Contains(res.Body, "\ngo_gc_gomemlimit_bytes 4.83183819e+08\n") {
		t.Errorf("/metrics gave %d:\n%s", res.Status, res.Body)
	}

	write("alow-host: [logs.example]\n")
	r := harness.Run(t, s.Command("serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--config", file))
	if r.Code != 2 || !strings.Contains(r.Stderr, `did you mean "allow-host"?`) {
		t.Errorf("got %+v", r)
	}
}
