// Package gateway is every way into Kerf: it takes logs in the protocols that
// shippers speak and answers once they are durable in the journal.
//
// It keeps no state, so any number of gateways can run side by side, and a
// retry may reach any of them.
package gateway

import (
	"context"
	"errors"
	"log/slog"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/quota"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/services/gateway/internal/httpapi"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
	"github.com/kerflog/kerf/services/gateway/internal/syslog"
)

// Config holds the gateway's settings.
type Config struct {
	MaxPushMiB     int    `name:"max-push-mib" default:"64" help:"The largest push, in MiB, as sent and after decompression. A larger one gets 413."`
	MaxInFlightMiB int    `name:"max-push-in-flight-mib" default:"256" help:"How many MiB of pushes may be in progress. More get 503 and a hint to retry."`
	AppPartitions  int    `name:"app-partitions" default:"2" help:"Over how many journal partitions one app's streams are spread. All gateways need the same value."`
	ElasticVersion string `name:"elasticsearch-version" default:"9.2.0" help:"The version reported to Elasticsearch clients. Beats refuse a server older than they are."`

	Syslog SyslogConfig `embed:"" prefix:"syslog-"`
}

// SyslogConfig holds the settings of the syslog listeners.
type SyslogConfig = syslog.Config

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.MaxPushMiB < 1 || c.MaxPushMiB > 256:
		return errors.New("--max-push-mib must be from 1 to 256")
	case c.MaxInFlightMiB < 1:
		return errors.New("--max-push-in-flight-mib must be at least 1")
	case c.AppPartitions < 1:
		return errors.New("--app-partitions must be at least 1")
	}
	return c.Syslog.Validate()
}

// Admission is where retention decides on each entry.
type Admission = pipeline.Admission

// Deps is what a Gateway needs from its process.
type Deps struct {
	Logger  *slog.Logger
	Meter   metric.Meter
	Journal journal.Producer
	// Layouts follows a journal whose partitions can change. Nil means that they cannot.
	Layouts   func() []journal.Layout
	Admission Admission     // nil admits everything
	Quotas    *quota.Keeper // nil limits and counts nothing
}

// A Gateway takes logs in.
type Gateway struct {
	cfg      Config
	logger   *slog.Logger
	pipeline *pipeline.Pipeline
}

// New returns a gateway that writes to the journal.
func New(cfg Config, deps Deps) (*Gateway, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	p, err := pipeline.New(pipeline.Options{
		MaxRequestBytes:  cfg.MaxPushMiB << 20,
		MaxInFlightBytes: int64(cfg.MaxInFlightMiB) << 20,
		AppPartitions:    cfg.AppPartitions,
		Journal:          deps.Journal,
		Layouts:          deps.Layouts,
		Admission:        deps.Admission,
		Quotas:           deps.Quotas,
		Logger:           deps.Logger,
		Meter:            deps.Meter,
	})
	if err != nil {
		return nil, err
	}
	return &Gateway{cfg, deps.Logger, p}, nil
}

// Routes returns the HTTP and RPC endpoints.
func (g *Gateway) Routes() []route.Route { return httpapi.Routes(g.pipeline, g.cfg.ElasticVersion) }

// Run serves syslog, if that is configured, until ctx ends. It then stores what
// it has read, so the journal must stay open until it returns.
func (g *Gateway) Run(ctx context.Context) error {
	server, err := syslog.Listen(g.cfg.Syslog, g.pipeline, g.logger)
	if err != nil {
		return err
	}
	server.Run(ctx)
	return nil
}
