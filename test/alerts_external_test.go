//go:build external

package test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

// startMonitor runs Prometheus or Alertmanager on loopback until the test ends, and returns its URL.
func startMonitor(t *testing.T, program, config string, flags ...string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := l.Addr().String()
	l.Close()
	cmd := harness.Command(t, program, append(flags, "--web.listen-address="+addr, "--config.file="+ruleFile(t, t.TempDir(), "config.yml", config))...)
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	awaitPage(t, "http://"+addr+"/-/ready", "")
	return "http://" + addr
}

// awaitPage waits until a page has some text, and returns it.
func awaitPage(t *testing.T, address, text string) (page string) {
	t.Helper()
	harness.Await(t, address+" has "+text, func() bool {
		res, err := http.Get(address)
		if err != nil {
			return false
		}
		defer res.Body.Close()
		body, _ := io.ReadAll(res.Body)
		page = string(body)
		return res.StatusCode == http.StatusOK && strings.Contains(page, text)
	})
	return page
}

func TestAlertmanagerGetsFiringAndResolvedAlerts(t *testing.T) {
	t.Parallel()
	h := startHook(t) // Alertmanager's own webhook has the same outline as Kerf's
	manager := startMonitor(t, "prometheus-alertmanager",
		"route: {receiver: r, group_wait: 0s, group_interval: 1s}\nreceivers: [{name: r, webhook_configs: [{url: '"+h.url+"'}]}]",
		"--storage.path="+t.TempDir(), "--cluster.listen-address=")
	s := harness.Start(t, "--alertmanager", manager)
	postGroup(t, &s.Client, `{name: g, interval: 1s, rules: [{alert: Panic, expr: '{app="web"} |= "panic"', window: 4s}]}`)
	s.Push(harness.App("web"), harness.Line(time.Now(), "panic: oh"))

	if a := h.next(t, "firing"); a.Labels["alertname"] != "Panic" || a.Annotations["kerf_count"] != "1" || a.Annotations["kerf_lines"] != "panic: oh" {
		t.Errorf("got %+v", a)
	}
	h.next(t, "resolved")
}

func TestPrometheusGetsARecordedSeries(t *testing.T) {
	t.Parallel()
	prometheus := startMonitor(t, "prometheus", "{}", "--storage.tsdb.path="+t.TempDir(), "--web.enable-remote-write-receiver")
	s := harness.Start(t, "--remote-write", prometheus+"/api/v1/write")
	postGroup(t, &s.Client, `{name: g, interval: 1s, rules: [{record: "app:lines", expr: 'sum by (app) (count_over_time({app="web"}[3s]))', labels: {Team: a}}]}`)
	s.Push(harness.App("web"), harness.Line(time.Now().Add(time.Second), "one"), harness.Line(time.Now().Add(time.Second), "two"))

	ask := func(query string) string { return prometheus + "/api/v1/query?query=" + url.QueryEscape(query) }
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	page := awaitPage(t, ask("max_over_time(app:lines[5m])"), `"2"`)
	if err := json.Unmarshal([]byte(page), &answer); err != nil || answer.Data.Result[0].Metric["Team"] != "a" || answer.Data.Result[0].Metric["app"] != "web" {
		t.Errorf("got %s", page)
	}
	awaitPage(t, ask("app:lines"), `"result":[]`) // by its stale marker, not after five minutes
}
