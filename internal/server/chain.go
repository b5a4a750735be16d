package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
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
	// Required reports whether strangers are kept out. Once true, it stays so.
	Required() bool
	// Admit checks that a request's secret holds the scope for the tenants that it
	// names, which may be none. It returns the context to serve it in, which
	// carries its tenants, and a function to call afterwards.
	Admit(ctx context.Context, secret string, scope route.Scope, named []string) (context.Context, func(), error)
}

// Routes returns all that the server mounts for a backend: its routes and the built-in ones.
func (s *Server) Routes(backend Backend) []route.Route {
	return slices.Concat(backend.Routes, s.builtin(backend))
}

// handler mounts the backend's routes and the built-in ones behind the guards.
func (s *Server) handler(backend Backend) http.Handler {
	mux := newRouter()
	for _, rt := range s.Routes(backend) {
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
		ctx, done, err := s.identify(r, rt.Scope)
		if err != nil {
			challenge(w, r, err)
			refuse(w, r, err)
			return
		}
		defer done()
		rt.Handler.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) identify(r *http.Request, scope route.Scope) (context.Context, func(), error) {
	// A proxy that adds its header to the caller's must not leave the choice to the caller.
	if values := r.Header.Values(tenant.Header); len(values) > 1 && len(slices.Compact(slices.Clone(values))) > 1 {
		return nil, nil, fault.Invalid.Errorf("the request has %s headers that differ: join the tenants of a read with |", tenant.Header)
	}
	named, err := tenant.Parse(r.Header.Get(tenant.Header))
	if err != nil {
		return nil, nil, err
	}
	if s.deps.Access != nil {
		return s.deps.Access.Admit(r.Context(), secretOf(r), scope, named)
	}
	return tenant.With(r.Context(), named...), func() {}, nil
}

// secretOf returns a request's bearer token or Basic password. The user name
// means nothing, since the token says who the caller is.
func secretOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return strings.TrimSpace(password)
}

// challenge says how to authenticate. Some clients send a password only when
// asked for Basic, but a page's own calls must not open the browser's dialog.
func challenge(w http.ResponseWriter, r *http.Request, err error) {
	if fault.KindOf(err) != fault.Unauthenticated {
		return
	}
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode == "navigate" || mode == "" && !strings.HasPrefix(r.UserAgent(), "Mozilla/") {
		w.Header().Add("WWW-Authenticate", `Basic realm="kerf"`)
	}
	w.Header().Add("WWW-Authenticate", `Bearer realm="kerf"`)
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
