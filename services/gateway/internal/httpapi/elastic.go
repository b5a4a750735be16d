package httpapi

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

// Refusals past this many share one reason, so that a reply's size follows its request's.
const maxItemReasons = 1000

var elasticProtocol = pipeline.NewProtocol("elasticsearch")

type object = map[string]any

// elasticRoutes returns the bulk API, and the answers that shippers want from a cluster before they use it.
func (a api) elasticRoutes(version string) []route.Route {
	var routes []route.Route
	add := func(handler http.HandlerFunc, methods string, paths ...string) {
		for _, path := range paths {
			for method := range strings.FieldsSeq(methods) {
				routes = append(routes, write(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("X-Elastic-Product", "Elasticsearch") // the official clients insist on it
					handler(w, r)
				}))
			}
		}
	}
	always := func(value object) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { respondJSON(w, http.StatusOK, value) }
	}
	add(a.bulk, "POST PUT", "/_bulk", "/{index}/_bulk", "/{index}/_doc/_bulk")
	add(always(object{
		"name": "kerf", "cluster_name": "kerf", "cluster_uuid": "kerf", "tagline": "You Know, for Search",
		"version": object{"number": version, "build_flavor": "default"},
	}), "GET", "/{$}")
	add(always(object{"cluster_name": "kerf", "status": "green"}), "GET", "/_cluster/health")
	add(always(object{"license": object{"uid": "kerf", "type": "basic", "status": "active"}}), "GET", "/_license")
	add(always(object{"features": object{"ilm": object{"available": true, "enabled": true}}}), "GET", "/_xpack")
	add(always(object{"nodes": object{}}), "GET", "/_nodes", "/_nodes/")
	// Kerf needs no templates, policies or pipelines: each is said to exist, and a new one is ignored.
	setup := []string{"/_ilm/", "/_index_template/", "/_component_template/", "/_template/", "/_ingest/", "/_data_stream/", "/_alias/"}
	add(always(object{}), "GET", setup...)
	add(always(object{"acknowledged": true}), "PUT", setup...)
	return routes
}

// A bulkItem is the outcome of one action.
type bulkItem struct {
	action  intake.BulkAction
	refused bool
}

func (a api) bulk(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	options, err := lineOptions(r)
	if err != nil {
		writeElasticError(w, err)
		return
	}
	var items []bulkItem
	var reasons []string
	report, err := a.ingest(r, elasticProtocol, decompressed(r, func(d *intake.Decoder, body []byte) error {
		return d.Bulk(body, r.PathValue("index"), options, func(action intake.BulkAction, refusal error) {
			items = append(items, bulkItem{action, refusal != nil})
			if refusal != nil && len(reasons) < maxItemReasons {
				reasons = append(reasons, refusal.Error())
			}
		})
	}))
	if err != nil {
		writeElasticError(w, err)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"took":%d,"errors":%t,"items":[`, time.Since(began).Milliseconds(), report.Refused > 0)
	writeBulkItems(out, items, reasons)
	fmt.Fprintln(out, "]}")
	_ = out.Flush() // fails only if the caller has gone
}

// writeBulkItems writes one item for each action, in order: Beats resends an event that has none.
func writeBulkItems(out *bufio.Writer, items []bulkItem, reasons []string) {
	var w jx.Writer
	for i, item := range items {
		if w.Reset(); i > 0 {
			w.Comma()
		}
		w.ObjStart()
		w.FieldStart(item.action.String())
		if item.refused {
			reason := "refused, as were the earlier items that say why"
			if len(reasons) > 0 {
				reason, reasons = reasons[0], reasons[1:]
			}
			w.RawStr(`{"status":400,"error":{"type":"illegal_argument_exception","reason":`)
			w.Str(reason)
			w.RawStr(`}}}`)
		} else {
			w.RawStr(`{"status":201,"result":"created"}}`)
		}
		_, _ = out.Write(w.Buf) // the error stays in out
	}
}

func writeElasticError(w http.ResponseWriter, err error) {
	kind := "illegal_argument_exception"
	if wire.Retryable(err) {
		kind = "es_rejected_execution_exception"
	}
	status := wire.Status(w.Header(), err)
	respondJSON(w, status, object{"status": status, "error": object{"type": kind, "reason": wire.Message(err)}})
}
