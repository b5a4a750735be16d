// Package httpapi gives each ingest protocol its HTTP face: which decoder reads
// a request, and how success, partial refusal and failure are spelled.
package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

type api struct{ pipeline *pipeline.Pipeline }

// Routes returns the endpoints of every protocol.
func Routes(p *pipeline.Pipeline, elasticVersion string) []route.Route {
	a := api{p}
	return slices.Concat([]route.Route{
		write("POST /loki/api/v1/push", a.lokiPush),
		write("POST /ingest/jsonl", a.lines),
		write("POST /v1/logs", a.otlpHTTP(http.StatusOK)),
		write("POST /otlp/v1/logs", a.otlpHTTP(http.StatusNoContent)), // as Loki answers
		write("POST "+otlpProcedure, a.otlpRPC()),
		write("POST "+ingestv1connect.IngestServicePushProcedure, a.pushRPC()),
	}, a.elasticRoutes(elasticVersion))
}

func write(pattern string, handler http.HandlerFunc) route.Route {
	return route.Route{Pattern: pattern, Scope: route.Write, Handler: handler}
}

// A decodeFunc feeds a request's body, as it was sent, to a push. It returns the
// decompressed body and any idempotency key that was in it.
type decodeFunc func(push *pipeline.Push, sent []byte) (body []byte, key string, err error)

// ingest takes a request through the pipeline.
func (a api) ingest(r *http.Request, protocol pipeline.Protocol, decode decodeFunc) (intake.Report, error) {
	name, err := tenant.One(r.Context())
	if err != nil {
		return intake.Report{}, err
	}
	push := a.pipeline.Begin(r.Context(), name, protocol)
	defer push.Close()
	sent, err := push.Read(r.Body, r.ContentLength)
	if err != nil {
		return intake.Report{}, err
	}
	body, key, err := decode(push, sent)
	if err != nil {
		return intake.Report{}, err
	}
	if key == "" {
		key = r.Header.Get("Idempotency-Key")
	}
	return push.Commit(r.Context(), push.Key(key, r.URL.RequestURI(), body))
}

// decompressed is the decodeFunc of a protocol with no compression or key of its own.
func decompressed(r *http.Request, decode func(*intake.Decoder, []byte) error) decodeFunc {
	return func(push *pipeline.Push, sent []byte) ([]byte, string, error) {
		body, err := push.Decompress(sent, contentEncoding(r))
		if err != nil {
			return nil, "", err
		}
		return body, "", decode(&push.Decoder, body)
	}
}

func contentEncoding(r *http.Request) string {
	return strings.ToLower(r.Header.Get("Content-Encoding"))
}

// mediaType returns the content type without its parameters.
func mediaType(r *http.Request) string {
	name, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func respond(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the caller has gone
}
