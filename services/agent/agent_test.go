package agent_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kerflog/kerf/services/agent"
)

func TestLostAcknowledgementAddsNoCopy(t *testing.T) {
	r := newRig(t, "*.log")
	r.setFault(func(w http.ResponseWriter, req *http.Request, serve http.Handler) {
		serve.ServeHTTP(httptest.NewRecorder(), req)
		w.WriteHeader(http.StatusBadGateway)
	})
	r.append("a.log", numbered(1, 10))
	r.start()
	r.finish(numbered(1, 10))
	r.setFault(nil)
	r.append("a.log", numbered(11, 20))
	r.start()
	r.finish(numbered(1, 20))
}

func TestOnlyKerfsAnswerAcknowledges(t *testing.T) {
	r := newRig(t, "*.log")
	var attempts atomic.Int32
	r.setFault(func(w http.ResponseWriter, req *http.Request, serve http.Handler) {
		if statuses := []int{200, 400, 401, 429}; int(attempts.Add(1)) <= len(statuses) {
			w.WriteHeader(statuses[attempts.Load()-1])
		} else {
			serve.ServeHTTP(w, req)
		}
	})
	r.append("a.log", "kept\n")
	r.start()
	r.finish("kept\n")
}

func TestBatchTooLargeForAProxyIsHalved(t *testing.T) {
	r := newRig(t, "*.log")
	r.setFault(func(w http.ResponseWriter, req *http.Request, serve http.Handler) {
		if req.ContentLength > 2000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			serve.ServeHTTP(w, req)
		}
	})
	r.append("a.log", numbered(1, 1000))
	r.append("b.log", numbered(1, 500))
	r.start()
	r.want(numbered(1, 500), "filename", r.path("b.log"))
	r.finish(numbered(1, 1000), "filename", r.path("a.log"))
}

func TestFullBufferStopsReading(t *testing.T) {
	r := newRig(t)
	r.configure("client: {batchsize: 1000}\nscrape_configs: [static_configs: [labels: {__path__: DIR/a.log}]]")
	r.cfg.BufferMiB = 1
	r.setFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	var text strings.Builder
	for text.Len() < 4<<20 {
		text.WriteString(rand.Text() + rand.Text() + rand.Text() + rand.Text() + "\n")
	}
	r.append("a.log", text.String())
	r.start()
	r.await("the warning", func() bool { return strings.Contains(r.logged(), "the buffer is full") })
	if batches, _ := os.ReadDir(r.path("state/buffer")); len(batches) > 8 {
		t.Errorf("%d batches of 256 KiB in a buffer of 1 MiB", len(batches))
	}
	r.setFault(nil)
	r.finish(text.String())
}

func TestStandardInput(t *testing.T) {
	r := newRig(t)
	r.cfg.Globs, r.deps.Stdin = []string{"-"}, strings.NewReader("\ufeffone\r\n\r\nnot \xff UTF-8\nlast")
	a, err := agent.New(r.cfg, r.deps)
	r.must(err)
	r.must(a.Run(t.Context()))
	r.want("one\nnot \xff UTF-8\nlast\n", "service_name", "web")
}

func TestStopsWhileStandardInputIsOpen(t *testing.T) {
	r := newRig(t)
	pipe, writer := io.Pipe()
	defer writer.Close()
	r.cfg.Stdin, r.deps.Stdin = true, pipe
	r.start()
	_, err := writer.Write([]byte("one\n"))
	r.must(err)
	r.finish("one\n")
}

func TestOwnStateIsNeverShipped(t *testing.T) {
	r := newRig(t)
	r.cfg.Globs = []string{r.path("**")}
	r.append("a.log", "one\n")
	r.start()
	r.finish("one\n")
}

func TestPromtailMigration(t *testing.T) {
	r := newRig(t)
	r.append("a.log", "sent by promtail\nlevel=warn user=ann password=hunter2\n")
	r.append("skip.log", "excluded\n")
	r.append("positions.yaml", fmt.Sprintf("positions:\n  %s: \"17\"\n", r.path("a.log")))
	r.configure(`
server: {http_listen_port: 0, grpc_listen_port: 0}
clients:
  - url: ` + r.cfg.Addr + `/loki/api/v1/push
    tenant_id: team
    basic_auth: {username: u, password: p}
    external_labels: {site: ams}
scrape_configs:
  - job_name: system
    static_configs:
      - targets: [localhost]
        labels: {job: varlogs, __path__: DIR/*.log, __path_exclude__: DIR/skip.*}
    relabel_configs:
      - {source_labels: [__address__], target_label: host}
    pipeline_stages:
      - replace: {expression: 'password=(\S+)', replace: '****'}
      - logfmt: {mapping: {level: , user: }}
      - labels: {level: }
      - structured_metadata: {user: }
`)
	r.cfg.Addr, r.cfg.App = "", ""
	r.setFault(func(w http.ResponseWriter, req *http.Request, serve http.Handler) {
		if user, password, _ := req.BasicAuth(); user+password+req.Header.Get("X-Scope-OrgID") != "upteam" {
			t.Errorf("headers: %v", req.Header)
		}
		serve.ServeHTTP(w, req)
	})
	r.start()
	r.finish("level=warn user=ann password=****\n")
	got := r.received()[0]
	want := map[string]string{"job": "varlogs", "host": "localhost", "site": "ams", "level": "warn", "filename": r.path("a.log")}
	if !maps.Equal(got.labels, want) || got.GetMetadata()["user"] != "ann" {
		t.Errorf("labels %v, metadata %v", got.labels, got.GetMetadata())
	}
	if !strings.Contains(r.logged(), "server.grpc_listen_port") {
		t.Errorf("the unused setting is not named:\n%s", r.logged())
	}
}

func TestDryRun(t *testing.T) {
	r := newRig(t)
	r.stages(`[json: {expressions: {level: , msg: }}, drop: {source: level, value: debug}, labels: {level: }, output: {source: msg}]`)
	var out strings.Builder
	r.cfg.DryRun, r.deps.Stdout = true, &out
	r.deps.Stdin = strings.NewReader(`{"level":"warn","msg":"\u001b[2J"}` + "\n" + `{"level":"debug"}`)
	a, err := agent.New(r.cfg, r.deps)
	r.must(err)
	r.must(a.Run(t.Context()))
	const want = `line 1: "{\"level\":\"warn\",\"msg\":\"\\u001b[2J\"}"
  json                 extracted {level="warn", msg="\x1b[2J"}
  drop                 passed
  labels               labels {level="warn", service_name="web"}
  output               line "\x1b[2J"
  => (when read) {level="warn", service_name="web"} "\x1b[2J"
line 2: "{\"level\":\"debug\"}"
  json                 extracted {level="debug"}
  drop                 dropped
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
	if _, err := os.Stat(r.cfg.StateDir); err == nil || len(r.received()) > 0 {
		t.Error("a dry run saved or sent something")
	}
}

func TestBadFlags(t *testing.T) {
	for want, change := range map[string]func(*agent.Config){
		"--app NAME":         func(c *agent.Config) { c.App = "" },
		"unclosed bracket":   func(c *agent.Config) { c.Globs = []string{"/logs/[a"} },
		"unknown encoding":   func(c *agent.Config) { c.Encoding = "klingon" },
		"cannot name a":      func(c *agent.Config) { c.Labels = map[string]string{"a-b": "c"} },
		"along with files":   func(c *agent.Config) { c.Globs = []string{"a.log", "-"} },
		"give no globs":      func(c *agent.Config) { c.File = "agent.yaml" },
		"--buffer-mib must ": func(c *agent.Config) { c.BufferMiB = 0 },
	} {
		cfg := agent.Config{App: "web", StateDir: "state", Globs: []string{"a.log"}, BufferMiB: 1}
		change(&cfg)
		if _, err := agent.New(cfg, agent.Deps{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
