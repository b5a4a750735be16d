package node

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
)

const anyApp = `{app=~".+"}`

// A read is a request whose answer names the tenant and app of each stream that it draws on.
type read struct{ path, body string }

func everyRead() (reads []read) {
	loki := func(path, query string) read {
		return read{path: path + "?" + url.Values{"query": {query}, "match[]": {query}, "since": {"1h"}}.Encode()}
	}
	for _, path := range []string{"query_range", "labels", "series", "detected_fields", "patterns"} {
		reads = append(reads, loki("/loki/api/v1/"+path, anyApp))
	}
	for _, method := range []string{"Query", "Labels", "Series", "Fields", "Patterns"} {
		reads = append(reads, read{"/kerf.query.v1.QueryService/" + method, fmt.Sprintf(`{"query":%q}`, anyApp)})
	}
	// These have fixed times, so that every caller's plan is the same and a cache could mix them.
	const span = `"start":"2001-01-01T00:00:00Z","end":"2101-01-01T00:00:00Z"`
	return append(reads,
		loki("/export", anyApp),
		read{"/kerf.query.v1.QueryService/Query", fmt.Sprintf(`{"query":%q,%s}`, anyApp, span)},
		read{"/kerf.query.v1.QueryService/Series", fmt.Sprintf(`{%s}`, span)},
		read{"/kerf.query.v1.QueryService/Query", fmt.Sprintf(`{"query":%q,"instant":true,%s}`,
			`sum by (from) (count_over_time(`+anyApp+` | logfmt [100y]))`, span)},
	)
}

func TestNoCacheOrSharedQueryCrossesTenantsOrSelectors(t *testing.T) {
	r := startRig(t, withTokens)
	for _, tenant := range []string{"acme", "globex"} {
		r.operator.naming(tenant).push(pushOf(40, tenant, "web", "pay")).want(t, 204, "") // enough to make a pattern
	}
	all := []string{"acme_web", "acme_pay", "globex_web", "globex_pay"}
	readers := map[caller]string{
		r.operator.issue("acme", "", "read"):                               "acme_web acme_pay",
		r.operator.issue("globex", "", "read"):                             "globex_web globex_pay",
		r.operator.issue("acme", `{app="web"}`, "read"):                    "acme_web",
		r.operator.issue("acme", `{app!="web"}`, "read"):                   "acme_pay",
		r.operator.issue("acme", `{app="none"}`, "read"):                   "",
		r.operator.issue("*", `{app="pay"}`, "read").naming("globex"):      "globex_pay",
		r.operator.issue("*", `{app="web"}`, "read").naming("acme|globex"): "acme_web globex_web",
	}
	for _, moment := range []string{"in the head", "cached", "in stripes", "cached from stripes"} {
		if moment == "in stripes" {
			r.operator.send(http.MethodPost, "/flush", "").want(t, 204, "")
		}
		for _, q := range everyRead() {
			var together sync.WaitGroup
			for reader, sees := range readers {
				together.Go(func() {
					a := reader.send(http.MethodPost, q.path, q.body)
					for _, name := range all {
						if a.status != http.StatusOK || strings.Contains(a.body, name) != strings.Contains(sees, name) {
							t.Errorf("%s, %s %s: a reader of [%s] is wrong about %s: %d %.400s", moment, q.path, q.body, sees, name, a.status, a.body)
							return
						}
					}
				})
			}
			together.Wait()
		}
	}
	r.operator.send(http.MethodGet, "/metrics", "").want(t, 200, `outcome="hit"`)
}

func TestATailIsConfinedAndEndsWithItsToken(t *testing.T) {
	r := startRig(t, withTokens)
	reader := r.operator.issue("acme", `{app="web"}`, "read")
	tail, err := queryv1connect.NewQueryServiceClient(reader.http(), r.url).Tail(t.Context(), &queryv1.TailRequest{Query: anyApp})
	if err != nil || !tail.Receive() {
		t.Fatal(err, tail.Err())
	}
	defer tail.Close()
	r.operator.naming("globex").push(pushBody("globex", "web")).want(t, 204, "")
	r.operator.naming("acme").push(pushBody("acme", "pay", "web")).want(t, 204, "")
	var lines []string
	for tail.Receive() {
		for _, e := range tail.Msg().GetEntries() {
			lines = append(lines, e.GetLine())
			r.operator.revoke(reader)
		}
	}
	if len(lines) != 1 || !strings.Contains(lines[0], "acme_web") || connect.CodeOf(tail.Err()) != connect.CodeUnauthenticated {
		t.Errorf("the tail had %q and ended with %v", lines, tail.Err())
	}
}

func TestASelectorConfinesWrites(t *testing.T) {
	r := startRig(t, withTokens)
	narrow, wide := r.operator.issue("acme", `{app="web"}`, "write"), r.operator.issue("acme", "", "read", "write")
	stored := func() string { return wide.send(http.MethodGet, "/export?query="+url.QueryEscape(anyApp), "").body }

	narrow.push(pushBody("acme", "pay")).want(t, 403, `only to streams that match {app="web"}`)
	mixed := pushBody("acme", "pay", "web")
	narrow.push(mixed).want(t, 400, "refused 1 of 2")
	narrow.push(mixed).want(t, 400, "refused 1 of 2")
	if got := stored(); strings.Contains(got, "acme_pay") || strings.Count(got, "from=acme_web") != 1 {
		t.Errorf("stored %q", got)
	}
	wide.push(mixed).want(t, 204, "")
	if got := stored(); !strings.Contains(got, "acme_pay") {
		t.Errorf("the push was taken for a retry of the one that was partly refused: %q", got)
	}
}
