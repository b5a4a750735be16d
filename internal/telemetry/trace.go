package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/kerflog/kerf/internal/build"
)

// lastExport bounds the sending of the spans that are left at shutdown.
const lastExport = 2 * time.Second

// TraceConfig says where traces go.
type TraceConfig struct {
	Endpoint string  `name:"trace-endpoint" placeholder:"URL" help:"Where to send traces of queries by OTLP over HTTP, such as http://127.0.0.1:4318/v1/traces. Unset means no tracing."`
	Ratio    float64 `name:"trace-ratio" default:"1" help:"The share of queries to trace, from 0 to 1, where the caller's traceparent header has not decided."`
}

// Validate reports the first setting that cannot work.
func (c TraceConfig) Validate() error {
	if u, err := url.Parse(c.Endpoint); c.Endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("--trace-endpoint takes a URL, such as http://127.0.0.1:4318/v1/traces")
	}
	if !(c.Ratio >= 0 && c.Ratio <= 1) {
		return errors.New("--trace-ratio must be from 0 to 1")
	}
	return nil
}

// A Tracer gives each request a span, and each call that it makes to another
// node one under it. A nil Tracer adds nothing, and so costs nothing.
type Tracer struct {
	provider *sdk.TracerProvider
	options  []otelhttp.Option
}

// NewTracer returns the tracer of the named node, or nil if no endpoint is set. The caller must call Close.
func NewTracer(ctx context.Context, cfg TraceConfig, node string) (*Tracer, error) {
	if cfg.Endpoint == "" {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(cfg.Endpoint))
	if err != nil {
		return nil, fmt.Errorf("start the trace exporter: %w", err)
	}
	provider := sdk.NewTracerProvider(
		sdk.WithBatcher(exporter), sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(cfg.Ratio))),
		sdk.WithResource(resource.NewSchemaless(
			attribute.String("service.name", "kerf"), attribute.String("service.version", build.Version), attribute.String("service.instance.id", node))),
	)
	return &Tracer{provider, []otelhttp.Option{
		otelhttp.WithTracerProvider(provider), otelhttp.WithMeterProvider(noop.NewMeterProvider()), otelhttp.WithPropagators(propagation.TraceContext{}),
		otelhttp.WithSpanNameFormatter(func(_ string, r *http.Request) string {
			if r.Pattern != "" {
				return r.Pattern
			}
			return r.URL.Path
		}),
	}}, nil
}

// Handler traces the requests that next serves.
func (t *Tracer) Handler(next http.Handler) http.Handler {
	if t == nil {
		return next
	}
	return otelhttp.NewHandler(next, "", t.options...)
}

// Transport traces the requests that next sends, and passes their traces on.
func (t *Tracer) Transport(next http.RoundTripper) http.RoundTripper {
	if t == nil {
		return next
	}
	return otelhttp.NewTransport(next, t.options...)
}

// Close sends the remaining spans, if the endpoint takes them promptly.
func (t *Tracer) Close() {
	if t != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastExport)
		defer cancel()
		_ = t.provider.Shutdown(ctx)
	}
}
