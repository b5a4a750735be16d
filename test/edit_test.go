package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

const deletePath = "/loki/api/v1/delete"

type deleteRequest struct {
	ID     string `json:"request_id"`
	Query  string
	Status string
}

func listDeletes(t *testing.T, c *harness.Client) (list []deleteRequest) {
	t.Helper()
	if res := c.Get(deletePath, nil); json.Unmarshal([]byte(res.Body), &list) != nil {
		t.Fatalf("listing deletes gave %d %s", res.Status, res.Body)
	}
	return list
}

func submitDelete(c *harness.Client, query string) harness.Response {
	return c.Post(deletePath+"?"+url.Values{"query": {query}, "start": {"1"}}.Encode(), "", "")
}

// filesWith returns the files of a folder that hold the text as it is.
func filesWith(t *testing.T, dir, text string) (found []string) {
	t.Helper()
	if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			found = append(found, path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestFieldCaseS1_NoDeleteIsForgotten(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--edit-delay", "0s")
	var want []string
	for i := range 60 {
		s.Push(map[string]string{"app": "web", "pod": fmt.Sprint(i)}, harness.Line(time.Now(), fmt.Sprint("line of ", i)))
		if i%4 == 0 {
			s.Flush() // so that there is much to merge
		}
		if i >= 50 {
			want = append(want, fmt.Sprint("line of ", i))
		}
	}
	for half := range 2 {
		var group sync.WaitGroup
		for i := range 25 {
			group.Go(func() {
				if res := submitDelete(&s.Client, fmt.Sprintf(`{pod="%d"}`, 2*i+half)); res.Status != http.StatusNoContent {
					t.Errorf("got %d %s", res.Status, res.Body)
				}
			})
		}
		if group.Wait(); half == 0 {
			s.Kill()
			s.Restart()
		}
	}
	if got := s.Lines(`{app="web"}`); !slices.Equal(got, want) {
		t.Errorf("at once: got %q", got)
	}
	harness.Await(t, "all 50 are processed", func() bool {
		return len(slices.DeleteFunc(listDeletes(t, &s.Client), func(d deleteRequest) bool { return d.Status != "processed" })) == 50
	})
	stored := s.Kerf("verify", "--data-dir", s.DataDir)
	if got := s.Lines(`{app="web"}`); !slices.Equal(got, want) || !strings.HasPrefix(stored, "checked: 10 lines") {
		t.Errorf("in the end: got %q, and %s", got, stored)
	}
}

func TestARedactedSecretIsNowhere(t *testing.T) {
	t.Parallel()
	const secret, query = "Zq8xWv3KpL", `{app="web"} |= "Zq8xWv3KpL"`
	s := harness.Start(t, "--edit-delay", "0s")
	s.Push(harness.App("web"), harness.Line(time.Now(), "key="+secret), harness.Line(time.Now(), "other"))
	s.As("other").Push(harness.App("web"), harness.Line(time.Now(), "key=theirs"))
	redact := []string{"edit", "redact", "--from", "1h", "--text", secret, query}
	if preview := s.Kerf(redact...); !strings.Contains(preview, "key=[redacted]") || len(s.Lines(query)) != 1 || len(filesWith(t, s.DataDir, secret)) == 0 {
		t.Fatalf("the preview must show the change and not make it:\n%s", preview)
	}
	report := s.Kerf(append(redact, "--yes", "--wait", "--reason", "leaked key")...) + s.Kerf("edit", "list", "-o", "jsonl") + s.Log()
	if files := filesWith(t, s.DataDir, secret); len(files) > 0 || strings.Contains(report, secret) || !strings.Contains(report, "leaked key") {
		t.Errorf("the secret is in %q, or in:\n%s", files, report)
	}
	s.Kerf("edit", "set", "--from", "1h", "--yes", `{app="web"} |= "other"`, "note=a;b", "who=me")
	s.Kerf("edit", "drop", "--from", "1h", "--yes", `{app="web"}`, "who")
	if got := slices.Concat(s.Lines(`{app="web"} | note=""`), s.Lines(`{app="web"} | note="a;b" | who=""`)); !slices.Equal(got, []string{"key=[redacted]", "other"}) {
		t.Errorf("got %q", got)
	}
	if list := s.As("other").Kerf("edit", "list", "-o", "jsonl"); list != "" {
		t.Errorf("another tenant sees %s", list)
	}
}

func TestDeleteRequestsAreCheckedAndCanBeCanceled(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--edit-delay", "1h")
	s.Push(harness.App("web"), harness.Line(time.Now(), "line"))
	for _, params := range []string{
		`start=1`, `query={app="web"}`, `query={app="web"}&start=x`, `query={app="web"}&start=5&end=4`,
		`query=rate({app="web"}[1m])&start=1`, `query={app="web"}|decolorize&start=1`, `query={}&start=1`,
	} {
		if res := s.Post(deletePath, "application/x-www-form-urlencoded", params); res.Status != http.StatusBadRequest {
			t.Errorf("%s: got %d %s", params, res.Status, res.Body)
		}
	}
	submitDelete(&s.Client, `{app="web"}`)
	list := listDeletes(t, &s.Client)
	if len(list) != 1 || list[0].Status != "received" || len(s.Lines(`{app="web"}`)) > 0 {
		t.Fatalf("got %v", list)
	}
	cancel := func(c *harness.Client) int {
		return c.Do(c.Request(http.MethodDelete, deletePath+"?request_id="+list[0].ID, "")).Status
	}
	if got := []int{cancel(s.As("other")), cancel(&s.Client), cancel(&s.Client)}; !slices.Equal(got, []int{404, 204, 400}) {
		t.Errorf("canceling gave %v", got)
	}
	if len(listDeletes(t, &s.Client)) > 0 || len(s.Lines(`{app="web"}`)) != 1 {
		t.Error("the delete is still in effect")
	}
}

func TestFieldCaseI3_LinesPastRetentionAreRefusedAloud(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.Kerf("retention", "set", "forever", "--app", "audit")
	s.Kerf("retention", "set", "7d")
	s.Restart()
	now, old := time.Now(), time.Now().Add(-40*24*time.Hour)
	record := func(at time.Time) string {
		return fmt.Sprintf(`{"timeUnixNano":"%d","body":{"stringValue":"x"}}`, at.UnixNano())
	}
	res := s.Post("/v1/logs", "application/json", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[`+record(now)+","+record(old)+","+record(now)+`]}]}]}`)
	if body := strings.ReplaceAll(res.Body, " ", ""); !strings.Contains(body, `"rejectedLogRecords":"1"`) || !strings.Contains(body, "retention") {
		t.Errorf("OTLP answered %d %s", res.Status, res.Body)
	}
	res = s.Post("/loki/api/v1/push", "application/json", fmt.Sprintf(`{"streams":[{"stream":{"app":"web"},"values":[["%d","x"]]}]}`, old.UnixNano()))
	if res.Status != http.StatusBadRequest || !strings.Contains(res.Body, "retention") {
		t.Errorf("Loki's push answered %d %s", res.Status, res.Body)
	}
	s.Push(harness.App("audit"), harness.Line(old, "kept"))
	if got := s.Lines(`{service_name=~".+"}`); !slices.Equal(got, []string{"kept", "x", "x"}) {
		t.Errorf("got %q", got)
	}
	if !slices.ContainsFunc(strings.Split(s.Get("/metrics", nil).Body, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "kerf_gateway_entries_refused_total") && strings.HasSuffix(line, " 1")
	}) {
		t.Error("no counter shows a refusal")
	}
}
