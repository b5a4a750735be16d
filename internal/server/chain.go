package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"connectrpc.com/connect"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
)

// Access decides who may use the routes that are not public.
type Access interface {
	// Admit checks that the request's credentials hold the scope for the tenants
	// that it names, which may be none. It returns the context to serve it in,
	// derived from the request's and carrying its tenants.
	Admit(r *http.Request, scope route.Scope, named []string) (context.Context, error)
}

// handler mounts the backend's routes and the built-in ones behind the guards.
func (s *Server) handler(backend Backend) http.Handler {
	mux := newRouter()
	for _, rt := range slices.Concat(backend.Routes, s.builtin(backend)) {
		mux.add(rt, s.admit(rt))
	}
	return http.HandlerFunc(func(raw http.ResponseWriter, r *http.Request) {
		if !s.handlers.TryRLock() {
			refuse(raw, r, errStopping)
			return
		}
		defer s.handlers.RUnlock()
		w, r := watchStalls(raw, r, s.cfg.ClientTimeout)
		defer w.finish()
		defer s.measure(w, r, time.Now())
		defer s.recoverPanic(w, r)

		// Log lines are other people's text: a browser must never guess that they are a page.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := cmp.Or(s.checkHost(r), s.checkOrigin(r)); err != nil {
			refuse(w, r, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) admit(rt route.Route) http.Handler {
	if rt.Scope == route.Public {
		return rt.Handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := s.identify(r, rt.Scope)
		if err != nil {
			refuse(w, r, err)
			return
		}
		rt.Handler.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) identify(r *http.Request, scope route.Scope) (context.Context, error) {
	// A proxy that adds its header to the caller's must not leave the choice to the caller.
	if values := r.Header.Values(tenant.Header); len(values) > 1 && len(slices.Compact(slices.Clone(values))) > 1 {
		return nil, fault.Invalid.Errorf("the request has %s headers that differ: join the tenants of a read with |", tenant.Header)
	}
	named, err := tenant.Parse(r.Header.Get(tenant.Header))
	if err != nil {
		return nil, err
	}
	if s.deps.Access != nil {
		return s.deps.Access.Admit(r, scope, named)
	}
	return tenant.With(r.Context(), named...), nil
}

// recoverPanic keeps a bug to the request that met it.
func (s *Server) recoverPanic(w *response, r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
		err := fmt.Errorf("panic in %s: %v\n%s", r.Pattern, cause, debug.Stack())
		if w.status == 0 {
			refuse(w, r, err)
			return
		}
		s.deps.Logger.Error("request failed", "error", err)
	}
	// Break the connection, so that half an answer does not pass for a whole one.
	panic(http.ErrAbortHandler)
}

func (s *Server) measure(w *response, r *http.Request, began time.Time) {
	s.durations.Record(r.Context(), time.Since(began).Seconds(), metric.WithAttributeSet(attribute.NewSet(
		attribute.String("route", cmp.Or(r.Pattern, "none")),
		attribute.Int("status", cmp.Or(w.status, http.StatusOK)),
	)))
}

// Without the option, any JSON request would be taken for a Connect call.
var rpcErrors = connect.NewErrorWriter(connect.WithRequireConnectProtocolHeader())

// refuse answers with err in the request's own protocol.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if rpcErrors.IsSupported(r) {
		_ = rpcErrors.Write(w, r, wire.ConnectError(err)) // fails only if the caller has gone
		return
	}
	wire.WriteError(w, err)
}
