package server

import (
	"context"
	"io"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
)

var errStopping = fault.Unavailable.Errorf("the server is stopping")

// builtin returns the routes that every process has.
func (s *Server) builtin(backend Backend) []route.Route {
	h := health{server: s, backend: backend, services: rpcServices(backend.Routes)}
	reflector := grpcreflect.NewStaticReflector(slices.Concat(h.services, []string{grpchealth.HealthV1ServiceName})...)
	public := func(pattern string, handler http.Handler) route.Route {
		return route.Route{Pattern: pattern, Scope: route.Public, Handler: handler}
	}
	operator := func(pattern string, handler http.HandlerFunc) route.Route {
		return route.Route{Pattern: pattern, Scope: route.Operator, Handler: handler}
	}
	small := connect.WithReadMaxBytes(64 << 10)
	return []route.Route{
		public("GET /ready", h),
		public(grpchealth.NewHandler(h, small)),
		public(grpcreflect.NewHandlerV1(reflector, small)),
		public(grpcreflect.NewHandlerV1Alpha(reflector, small)),
		{Pattern: "GET /metrics", Scope: route.Monitor, Handler: backend.Metrics},
		operator("POST /flush", func(w http.ResponseWriter, r *http.Request) {
			if err := backend.Flush(r.Context()); err != nil {
				wire.WriteError(w, err)
				return
			}
			w.WriteHeader(http.StatusNoContent)
		}),
		// Not pprof.Cmdline: a command line can hold a database's password.
		operator("GET /debug/pprof/", pprof.Index),
		operator("GET /debug/pprof/profile", pprof.Profile),
		operator("GET /debug/pprof/trace", pprof.Trace),
	}
}

// rpcServices returns the protobuf services that the routes' paths name.
func rpcServices(routes []route.Route) []string {
	var names []string
	for _, rt := range routes {
		_, path, _ := strings.Cut(rt.Pattern, "/")
		name, _, _ := strings.Cut(path, "/")
		found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
		if _, ok := found.(protoreflect.ServiceDescriptor); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// health gives one answer over HTTP and gRPC.
type health struct {
	server   *Server
	backend  Backend
	services []string
}

func (h health) ready(ctx context.Context) error {
	if h.server.stopping.Load() {
		return errStopping
	}
	return fault.Unavailable.Wrap(h.backend.Ready(ctx))
}

func (h health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.ready(r.Context()); err != nil {
		wire.WriteError(w, err)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

func (h health) Check(ctx context.Context, req *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if req.Service != "" && !slices.Contains(h.services, req.Service) {
		return nil, wire.ConnectError(fault.NotFound.Errorf("this process has no service %q", req.Service))
	}
	if h.ready(ctx) != nil {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
