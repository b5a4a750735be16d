// Package httpapi serves reads over plain HTTP: Loki's API, as Grafana, Logs
// Drilldown and logcli use it, and an export for curl.
//
// A handler parses parameters, asks the read package and spells the answer. It
// has the whole result before it writes, so an error is always a plain status.
// The exceptions are the two streams: tail and export.
package httpapi

import (
	"net/http"

	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

const lokiPrefix = "/loki/api/v1/"

// An api is the HTTP face of a reader and a tailer.
type api struct {
	reader *read.Reader
	tailer *tail.Tailer
}

// Routes returns the endpoints. Reads take GET, or POST with a form.
func Routes(reader *read.Reader, tailer *tail.Tailer) []route.Route {
	a := &api{reader: reader, tailer: tailer}
	routes := []route.Route{
		{Pattern: "GET " + lokiPrefix + "status/buildinfo", Scope: route.Public, Handler: handler(buildInfo)},
		{Pattern: "GET " + lokiPrefix + "tail", Scope: route.Read, Handler: http.HandlerFunc(a.tail)},
	}
	for path, h := range map[string]handler{
		lokiPrefix + "query_range":                  mayBePartial(a.queryRange),
		lokiPrefix + "query":                        mayBePartial(a.queryInstant),
		lokiPrefix + "labels":                       a.labelNames,
		lokiPrefix + "label":                        a.labelNames,
		lokiPrefix + "label/{name}/values":          a.labelValues,
		lokiPrefix + "series":                       a.series,
		lokiPrefix + "index/stats":                  a.indexStats,
		lokiPrefix + "index/volume":                 a.volume,
		lokiPrefix + "index/volume_range":           a.volumeRange,
		lokiPrefix + "detected_labels":              a.detectedLabels,
		lokiPrefix + "detected_fields":              a.detectedFields,
		lokiPrefix + "detected_field/{name}/values": a.detectedFieldValues,
		lokiPrefix + "patterns":                     a.patterns,
		lokiPrefix + "format_query":                 formatQuery,
		lokiPrefix + "drilldown-limits":             drilldownLimits,
		"/export":                                   a.export,
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			routes = append(routes, route.Route{Pattern: method + " " + path, Scope: route.Read, Handler: reader.Scoped(h)})
		}
	}
	return routes
}

// A handler appends an answer to b. If it returns an error, what it appended is discarded.
type handler func(b *reply, r *http.Request, p *params) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b := newReply(w, r)
	defer b.release()
	switch err := h(b, r, newParams(r)); {
	case err == nil:
		b.finish()
	case b.out == nil:
		wire.WriteError(w, err)
	default:
		// The status has gone out. Say why, then break the connection, so that the
		// client cannot take a part for the whole.
		b.add("error: " + wire.Message(err) + "\n")
		b.finish()
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}
