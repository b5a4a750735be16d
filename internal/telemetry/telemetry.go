// Package telemetry sets up a process's own log and metrics. Services record
// through an OpenTelemetry meter, and Prometheus reads the result. Nothing is
// sent anywhere.
package telemetry

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
)

// Config shapes the process's own log.
type Config struct {
	LogLevel  slog.Level `name:"log-level" default:"info" help:"Least severe message of Kerf's own log: debug, info, warn or error."`
	LogFormat string     `name:"log-format" default:"text" enum:"text,json" help:"Format of Kerf's own log: text or json."`
}

// Logger returns a logger that writes to w.
func (c Config) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// NewMetrics returns a meter, and a handler that serves what it records, with
// the Go runtime's and the process's figures, in Prometheus's format.
func NewMetrics() (metric.Meter, http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, nil, fmt.Errorf("start the metrics exporter: %w", err)
	}
	meter := sdk.NewMeterProvider(sdk.WithReader(reader)).Meter("kerf")
	return meter, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
