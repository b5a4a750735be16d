package kube

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
)

// A real API server cannot be made to page, forget history and fail on cue.
// The rest is tested against one, in test/agent.
func TestPagesAndExpiredWatch(t *testing.T) {
	pod := func(name, version string) string {
		return fmt.Sprintf(`{"metadata":{"name":%[1]q,"uid":%[1]q,"resourceVersion":%q,"labels":{"a.b/c":"d"}},"spec":{"containers":[{"name":"main"}]}}`, name, version)
	}
	script := []struct{ query, answer string }{
		{"|", `{"metadata":{"resourceVersion":"5","continue":"next"},"items":[` + pod("a", "1") + `]}`},
		{"next|", `{"metadata":{"resourceVersion":"5"},"items":[` + pod("b", "2") + `]}`},
		{"|5", `{"type":"ADDED","object":` + pod("c", "6") + `}{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}}`},
		{"|9", `{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":410}}`},
		{"|", `{"metadata":{"resourceVersion":"20"},"items":[` + pod("d", "19") + `]}`},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		if len(script) == 0 || q.Get("continue")+"|"+q.Get("resourceVersion") != script[0].query || q.Get("fieldSelector") != "spec.nodeName=here" {
			t.Errorf("unexpected request %s", r.URL)
			return
		}
		_, _ = fmt.Fprint(w, script[0].answer)
		script = script[1:]
	}))
	defer server.Close()
	watchers, err := NewWatchers(Config{Role: "pod", APIServer: server.URL}, "here", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := watchers[0]
	w.Run(ctx, func(containers []map[string]string) {
		if len(containers) == 4 || t.Failed() {
			cancel()
		}
	})
	if got := w.current()[3]; len(w.deletedAt) != 3 || got[metaPrefix+"pod_name"] != "d" || got[metaPrefix+"pod_label_a_b_c"] != "d" {
		t.Errorf("deleted %v, last %v", w.deletedAt, got)
	}
}
