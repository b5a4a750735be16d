package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"
	"go.opentelemetry.io/otel/metric/noop"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/gen/kerf/scan/v1/scanv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/telemetry"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
)

// A fixture is a running server, whose /tenants route prints the request's tenants.
type fixture struct {
	cfg     Config
	access  Access
	handler http.HandlerFunc // of /test
	unready error

	addr string
	stop func()
}

func (f *fixture) start(t *testing.T) *fixture {
	t.Helper()
	meter, metrics, err := telemetry.NewMetrics()
	if err != nil {
		t.Fatal(err)
	}
	f.cfg.Listen = []string{"127.0.0.1:0"}
	if f.cfg.ClientTimeout == 0 {
		f.cfg.ClientTimeout = time.Minute
	}
	s, err := Listen(f.cfg, Deps{Logger: slog.New(slog.DiscardHandler), Meter: meter, Access: f.access})
	if err != nil {
		t.Fatal(err)
	}
	scanPath, scanHandler := scanv1connect.NewScanServiceHandler(scanv1connect.UnimplementedScanServiceHandler{})
	backend := Backend{
		Metrics: metrics,
		Ready:   func(context.Context) error { return f.unready },
		Flush:   func(context.Context) error { return nil },
		Routes: []route.Route{
			{Pattern: scanPath, Scope: route.Peer, Handler: scanHandler},
			{Pattern: "/test", Scope: route.Read, Handler: http.HandlerFunc(f.handler.ServeHTTP)},
			{Pattern: "/tenants", Scope: route.Read, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, strings.Join(tenant.All(r.Context()), ","))
			})},
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.Serve(ctx, backend); err != nil {
			t.Error(err)
		}
	})
	f.addr, f.stop = s.Addrs()[0], func() { cancel(); serving.Wait() }
	t.Cleanup(f.stop)
	return f
}

// call sends "METHOD /path" with headers given as "Name: value".
func (f *fixture) call(t *testing.T, request string, headers ...string) (status int, body string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, _ := http.NewRequestWithContext(t.Context(), method, "http://"+f.addr+path, nil)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	res, err := wire.Client(wire.ClientConfig{}).Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		return 0, err.Error()
	}
	return res.StatusCode, string(text)
}

func TestHostAndOrigin(t *testing.T) {
	plain := new(fixture).start(t)
	named := (&fixture{cfg: Config{AllowHosts: []string{"Logs.example"}}}).start(t)
	proxied := (&fixture{cfg: Config{BehindAuthProxy: true}}).start(t)
	for headers, want := range map[string][3]int{
		"Host: LOCALHOST.:1":                                   {200, 200, 200},
		"Host: [::1]:1":                                        {200, 200, 200},
		"Host: logs.example:8443":                              {403, 200, 200},
		"Host: 127.0.0.1.other.example":                        {403, 403, 200},
		"Host: notlocalhost":                                   {403, 403, 200},
		"Host: localhost:1\nOrigin: http://localhost:1":        {200, 200, 200},
		"Host: localhost:1\nOrigin: http://localhost:2":        {403, 403, 403},
		"Origin: https://logs.example":                         {403, 200, 403},
		"Origin: null":                                         {403, 403, 403},
		"Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: image":    {403, 403, 403},
		"Sec-Fetch-Site: same-site\nSec-Fetch-Dest: iframe":    {403, 403, 403},
		"Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: document": {200, 200, 200},
	} {
		for i, f := range []*fixture{plain, named, proxied} {
			for _, request := range []string{"GET /ready", "POST /tenants"} {
				if status, body := f.call(t, request, strings.Split(headers, "\n")...); status != want[i] {
					t.Errorf("server %d, %s with %q: got %d %s", i, request, headers, status, body)
				}
			}
		}
	}
}

func TestTenants(t *testing.T) {
	f := new(fixture).start(t)
	if _, got := f.call(t, "GET /tenants"); got != tenant.Default {
		t.Errorf("no header gave %q", got)
	}
	if _, got := f.call(t, "GET /tenants", "X-Scope-OrgID: b|a|b"); got != "a,b" {
		t.Errorf("b|a|b gave %q", got)
	}
	for _, headers := range [][]string{{"X-Scope-OrgID: ../a"}, {"X-Scope-OrgID: a", "X-Scope-OrgID: b"}} {
		if status, body := f.call(t, "GET /tenants", headers...); status != 400 {
			t.Errorf("%q gave %d %s", headers, status, body)
		}
	}
}

// readOnly admits reads, as one fixed tenant.
type readOnly struct{}

func (readOnly) Required() bool { return true }

func (readOnly) Admit(ctx context.Context, _ string, scope route.Scope, _ []string) (context.Context, func(), error) {
	if scope != route.Read {
		return nil, nil, fault.Forbidden.Errorf("no %s scope", scope)
	}
	return tenant.With(ctx, "fixed"), func() {}, nil
}

func TestAccessGuardsAllButPublicRoutes(t *testing.T) {
	f := (&fixture{access: readOnly{}}).start(t)
	if _, got := f.call(t, "GET /tenants", "X-Scope-OrgID: other"); got != "fixed" {
		t.Errorf("the tenant is %q", got)
	}
	for request, want := range map[string]int{
		"GET /ready": 200, "GET /metrics": 403, "POST /flush": 403, "GET /debug/pprof/heap": 403, "GET /debug/pprof/profile": 403,
	} {
		if status, _ := f.call(t, request); status != want {
			t.Errorf("%s gave %d", request, status)
		}
	}
	client := scanv1connect.NewScanServiceClient(wire.Client(wire.ClientConfig{H2C: true}), "http://"+f.addr, connect.WithGRPC())
	stream, err := client.Scan(t.Context(), &scanv1.ScanRequest{})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	if stream.Receive() || wire.FromConnect(stream.Err()).Error() != "no peer scope" {
		t.Errorf("gRPC got %v", stream.Err())
	}
}

func TestOnlyLoopbackWithoutAuthentication(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := Listen(Config{Listen: []string{"127.0.0.1:0", addr}}, Deps{Meter: noop.Meter{}})
		if err == nil || !strings.Contains(err.Error(), "--behind-auth-proxy") {
			t.Errorf("%s gave %v", addr, err)
		}
	}
}

func TestABusyOptionalPortIsAWarning(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	var log strings.Builder
	s := &Server{deps: Deps{Logger: slog.New(slog.NewTextHandler(&log, nil))}}
	defer s.Close()
	taken, free := busy.Addr().String(), "127.0.0.1:0"
	if err := s.bindAll([]string{free}, []string{taken, free}); err != nil || len(s.Addrs()) != 2 || !strings.Contains(log.String(), taken) {
		t.Errorf("bound %v, %v, and logged %q", s.Addrs(), err, &log)
	}
	if s.bindAll([]string{taken}, nil) == nil {
		t.Error("a busy required port was no error")
	}
}

func TestBuiltinRoutes(t *testing.T) {
	f := new(fixture).start(t)
	starting := (&fixture{unready: errors.New("replaying")}).start(t)
	if status, body := starting.call(t, "GET /ready"); status != 503 || body != "replaying\n" {
		t.Errorf("/ready gave %d %q", status, body)
	}
	const check = "GET /grpc.health.v1.Health/Check"
	for request, want := range map[string]int{"POST /flush": 204, "GET /flush": 405, "GET /debug/pprof/heap": 200, "GET /debug/pprof/cmdline": 404, check: 405} {
		if status, _ := f.call(t, request); status != want {
			t.Errorf("%s gave %d", request, status)
		}
	}
	if _, body := f.call(t, "GET /metrics"); !strings.Contains(body, `kerf_http_request_duration_seconds_count{route="POST /flush",status="204"} 1`) {
		t.Errorf("/metrics gave\n%s", body)
	}
	for server, want := range map[*fixture]string{f: "_SERVING", starting: "_NOT_SERVING"} {
		res, err := http.Post("http://"+server.addr+"/grpc.health.v1.Health/Check", "application/json", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		res.Body.Close()
		if !strings.Contains(string(body), "STATUS"+want) {
			t.Errorf("health gave %s, want %s", body, want)
		}
	}
}

func TestReflectionListsTheMountedServices(t *testing.T) {
	f := new(fixture).start(t)
	stream := grpcreflect.NewClient(wire.Client(wire.ClientConfig{H2C: true}), "http://"+f.addr, connect.WithGRPC()).NewStream(t.Context())
	defer func() { _, _ = stream.Close() }()
	names, err := stream.ListServices()
	if err != nil || len(names) != 2 || names[0] != scanv1connect.ScanServiceName {
		t.Fatalf("got %v, %v", names, err)
	}
	for _, name := range names {
		if _, err := stream.FileContainingSymbol(name); err != nil {
			t.Errorf("describe %s: %v", name, err)
		}
	}
}

func TestAPanicFailsOnlyItsRequest(t *testing.T) {
	f := (&fixture{handler: func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			_, _ = io.WriteString(w, "half an answer")
		}
		panic("secret")
	}}).start(t)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	if status, body := f.call(t, "GET /test"); status != 500 || strings.Contains(body, "secret") {
		t.Errorf("got %d %q", status, body)
	}
	if status, body := f.call(t, "POST /test"); status != 0 {
		t.Errorf("half an answer passed for a whole one: %d %q", status, body)
	}
}

func TestStopLetsARequestFinish(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	f := (&fixture{cfg: Config{StopTimeout: time.Hour}, handler: func(w http.ResponseWriter, r *http.Request) {
		close(entered)
		<-release
		if r.Context().Err() == nil {
			_, _ = io.WriteString(w, "done")
		}
	}}).start(t)
	go func() {
		<-entered
		go f.stop()
		for status := 200; status == 200; {
			status, _ = f.call(t, "GET /ready")
		}
		close(release)
	}()
	if _, body := f.call(t, "GET /test"); body != "done" {
		t.Errorf("got %q", body)
	}
}

func TestStopEndsStreamsAndWaitsForThem(t *testing.T) {
	for _, hijack := range []bool{false, true} {
		entered, returned := make(chan struct{}), false
		f := (&fixture{handler: func(w http.ResponseWriter, r *http.Request) {
			if hijack {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
			}
			close(entered)
			<-r.Context().Done()
			returned = true
		}}).start(t)
		go f.call(t, "GET /test")
		<-entered
		if f.stop(); !returned {
			t.Errorf("hijack %t: Serve returned before its handler", hijack)
		}
	}
}
