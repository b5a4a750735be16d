// Package server is a Kerf process's front door. It binds the listeners, puts
// every service's routes behind one chain of guards, and adds the routes that
// each process has.
//
// A request passes, in order: the watch for stalled clients, recovery from
// panics, the Host and Origin checks, routing, and [Access], which decides its
// tenants. A handler therefore never reads credentials or the tenant header.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/route"
)

const (
	headerTimeout = 10 * time.Second
	// Longer than clients keep idle connections, so that they close first and no request is lost.
	idleTimeout = 5 * time.Minute
)

// Config says where a process listens and whom it answers.
type Config struct {
	Listen          []string      `name:"listen" placeholder:"ADDR" help:"Addresses to listen on, as host:port. Each serves every protocol. Unset means 127.0.0.1 on 3100, and on 4317 and 4318 if they are free."`
	BehindAuthProxy bool          `name:"behind-auth-proxy" help:"A proxy in front authenticates every request and sets X-Scope-OrgID. Allows addresses other than loopback."`
	AllowHosts      []string      `name:"allow-host" placeholder:"NAME" help:"Names besides localhost under which this server is reached, for the Host and Origin checks."`
	TLSCert         string        `name:"tls-cert" placeholder:"FILE" help:"A PEM certificate chain. Every address then takes TLS only. A renewed file is in use within 10 seconds."`
	TLSKey          string        `name:"tls-key" placeholder:"FILE" help:"The PEM key of tls-cert."`
	ClientTimeout   time.Duration `name:"client-timeout" default:"1m" help:"How long a client may stall while it sends a request or takes a response. Then it is dropped."`
	StopTimeout     time.Duration `name:"stop-timeout" default:"5s" help:"How long running requests get to finish at shutdown. Then their connections are closed."`
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	for _, addr := range c.Listen {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return fmt.Errorf("--listen takes host:port, such as 127.0.0.1:3100: %w", err)
		}
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together")
	}
	if c.ClientTimeout <= 0 {
		return errors.New("--client-timeout must be above zero")
	}
	return nil
}

// Deps is what a Server needs from its process.
type Deps struct {
	Logger *slog.Logger
	Meter  metric.Meter
	// Access checks credentials. Nil admits everyone, as the tenants that they
	// name, which is safe only on loopback or behind a proxy that authenticates.
	Access Access
}

// A Backend is what a Server serves.
type Backend struct {
	Routes []route.Route
	// Metrics answers GET /metrics.
	Metrics http.Handler
	// Ready returns why the process cannot work yet, or nil.
	Ready func(context.Context) error
	// Flush returns once everything acknowledged so far is in stripes.
	Flush func(context.Context) error
}

// A Server serves one Backend on several listeners.
type Server struct {
	cfg       Config
	deps      Deps
	listeners []net.Listener
	tls       *tls.Config // nil without a certificate
	durations metric.Float64Histogram
	stopping  atomic.Bool
	// Each handler holds it for reading, so taking it waits for them all.
	// http.Server does not wait for WebSockets, nor for anything after Close.
	handlers sync.RWMutex
}

// Listen binds the addresses, so that a busy port fails before the services
// start. Connections wait until Serve. The caller must call Close.
func Listen(cfg Config, deps Deps) (*Server, error) {
	durations, err := deps.Meter.Float64Histogram("kerf.http.request.duration",
		metric.WithUnit("s"), metric.WithDescription("Time to answer a request, by route and HTTP status."),
		metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60))
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, deps: deps, durations: durations}
	if s.tls, err = newTLS(cfg, deps.Logger); err != nil {
		return nil, err
	}
	required, optional := cfg.Listen, []string(nil)
	if len(required) == 0 {
		required, optional = []string{DefaultAddr}, defaultOTLPAddrs
	}
	if err := s.bindAll(required, optional); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Serve answers requests until ctx ends, then lets the running ones finish. No
// handler is running when it returns.
func (s *Server) Serve(ctx context.Context, backend Backend) error {
	requests, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRequests()
	srv := s.httpServer(requests, s.handler(backend))

	serve := srv.Serve
	if s.tls != nil {
		serve = func(l net.Listener) error { return srv.ServeTLS(l, "", "") }
	}

	g, ctx := errgroup.WithContext(ctx)
	for _, l := range s.listeners {
		g.Go(func() error {
			if err := serve(l); !errors.Is(err, http.ErrServerClosed) {
				return fmt.Errorf("serve on %s: %w", l.Addr(), err)
			}
			return nil
		})
	}
	<-ctx.Done()

	s.stopping.Store(true)
	grace, cancel := context.WithTimeout(requests, s.cfg.StopTimeout)
	defer cancel()
	if srv.Shutdown(grace) != nil {
		// Close before cancelling: shippers retry a broken connection, but drop a batch answered 499.
		_ = srv.Close()
	}
	cancelRequests()
	s.handlers.Lock()
	defer s.handlers.Unlock()
	return g.Wait()
}

// httpServer has no read or write timeout, since those would cut tails and
// exports. Stalled clients are dropped by watchStalls instead.
func (s *Server) httpServer(base context.Context, handler http.Handler) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(s.tls != nil)
	protocols.SetUnencryptedHTTP2(s.tls == nil)
	return &http.Server{
		Handler:           handler,
		TLSConfig:         s.TLS(),
		Protocols:         protocols,
		ReadHeaderTimeout: min(headerTimeout, s.cfg.ClientTimeout),
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return base },
		ErrorLog:          slog.NewLogLogger(s.deps.Logger.Handler(), slog.LevelWarn),
		HTTP2: &http.HTTP2Config{
			SendPingTimeout:  s.cfg.ClientTimeout,
			WriteByteTimeout: s.cfg.ClientTimeout,
			// The default of 1 MiB makes a large push wait for window updates.
			MaxReceiveBufferPerConnection: 4<<20 - 1,
			MaxReceiveBufferPerStream:     4<<20 - 1,
		},
	}
}
