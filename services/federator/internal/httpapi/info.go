package httpapi

import (
	"net/http"
	"runtime"

	"github.com/kerflog/kerf/internal/build"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/federator/internal/jsonw"
)

// advisedEntries is the most lines that Logs Drilldown offers to fetch. Only memory limits a query.
const advisedEntries = 100_000

// formatQuery is the one endpoint whose errors are JSON too.
func formatQuery(b *reply, _ *http.Request, p *params) error {
	expr := p.expr()
	if p.err != nil {
		b.status = wire.Status(b.w.Header(), p.err)
		b.buf = append(jsonw.String(append(b.buf, `{"status":"invalid-query","error":`...), wire.Message(p.err)), '}')
		return nil
	}
	b.buf = append(jsonw.String(append(b.buf, successData...), logql.Format(expr)), '}')
	return nil
}

func buildInfo(b *reply, _ *http.Request, _ *params) error {
	return b.addValue(map[string]string{
		"version": build.Version, "revision": build.Revision(), "goVersion": runtime.Version(),
		"branch": "", "buildUser": "", "buildDate": "", // a build records none of these
	})
}

// drilldownLimits tells Logs Drilldown which of its views will work. A duration of 0s means no limit.
func drilldownLimits(b *reply, _ *http.Request, _ *params) error {
	return b.addValue(map[string]any{
		"version":                  build.Version,
		"pattern_ingester_enabled": true,
		"limits": map[string]any{
			"retention_period":            "0s",
			"max_query_length":            "0s",
			"max_query_lookback":          "0s",
			"max_entries_limit_per_query": advisedEntries,
			"volume_enabled":              true,
			"discover_log_levels":         true,
		},
	})
}
