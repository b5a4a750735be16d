package node

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/kerflog/kerf/internal/route"
)

// endpoints says what every route and RPC needs. A key is a path, for all its
// methods, or a method and a path. Decide it from what the handler shows or
// changes; do not copy it from the route.
var endpoints = map[string]route.Scope{
	"/grpc.health.v1.Health/Check":               route.Public,
	"/grpc.health.v1.Health/List":                route.Public,
	"/grpc.health.v1.Health/Watch":               route.Public,
	"/grpc.reflection.v1.ServerReflection/":      route.Public,
	"/grpc.reflection.v1alpha.ServerReflection/": route.Public,
	"/ready":                        route.Public,
	"/loki/api/v1/status/buildinfo": route.Public,
	"/ui/{$}":                       route.Public,
	"/ui/{page}":                    route.Public,
	"/ui/assets/{name}":             route.Public,

	"/loki/api/v1/query_range":                  route.Read,
	"/loki/api/v1/query":                        route.Read,
	"/loki/api/v1/labels":                       route.Read,
	"/loki/api/v1/label":                        route.Read,
	"/loki/api/v1/label/{name}/values":          route.Read,
	"/loki/api/v1/series":                       route.Read,
	"/loki/api/v1/index/stats":                  route.Read,
	"/loki/api/v1/index/volume":                 route.Read,
	"/loki/api/v1/index/volume_range":           route.Read,
	"/loki/api/v1/detected_labels":              route.Read,
	"/loki/api/v1/detected_fields":              route.Read,
	"/loki/api/v1/detected_field/{name}/values": route.Read,
	"/loki/api/v1/patterns":                     route.Read,
	"/loki/api/v1/format_query":                 route.Read,
	"/loki/api/v1/drilldown-limits":             route.Read,
	"/loki/api/v1/tail":                         route.Read,
	"/export":                                   route.Read,
	"/kerf.query.v1.QueryService/Query":         route.Read,
	"/kerf.query.v1.QueryService/Export":        route.Read,
	"/kerf.query.v1.QueryService/Context":       route.Read,
	"/kerf.query.v1.QueryService/Tail":          route.Read,
	"/kerf.query.v1.QueryService/Explain":       route.Read,
	"/kerf.query.v1.QueryService/Labels":        route.Read,
	"/kerf.query.v1.QueryService/LabelValues":   route.Read,
	"/kerf.query.v1.QueryService/Series":        route.Read,
	"/kerf.query.v1.QueryService/Fields":        route.Read,
	"/kerf.query.v1.QueryService/Patterns":      route.Read,
	"/kerf.query.v1.QueryService/Volume":        route.Read,

	"/loki/api/v1/push":                  route.Write,
	"/ingest/jsonl":                      route.Write,
	"/v1/logs":                           route.Write,
	"/otlp/v1/logs":                      route.Write,
	"/kerf.ingest.v1.IngestService/Push": route.Write,
	"/opentelemetry.proto.collector.logs.v1.LogsService/Export": route.Write,

	// Elasticsearch's. A browser that opens / is sent to the console's public page instead.
	"/_bulk":                route.Write,
	"/{index}/_bulk":        route.Write,
	"/{index}/_doc/_bulk":   route.Write,
	"/{$}":                  route.Write,
	"/_alias/":              route.Write,
	"/_cluster/health":      route.Write,
	"/_component_template/": route.Write,
	"/_data_stream/":        route.Write,
	"/_ilm/":                route.Write,
	"/_index_template/":     route.Write,
	"/_ingest/":             route.Write,
	"/_license":             route.Write,
	"/_nodes":               route.Write,
	"/_nodes/":              route.Write,
	"/_template/":           route.Write,
	"/_xpack":               route.Write,

	"/kerf.console.v1.ConsoleService/ListQueries": route.Read,
	"/kerf.console.v1.ConsoleService/SaveQuery":   route.Read,
	"/kerf.console.v1.ConsoleService/DeleteQuery": route.Read,
	"/kerf.console.v1.ConsoleService/Samples":     route.Write,

	"/kerf.admin.v1.TokenService/WhoAmI": route.SignedIn,

	"/kerf.admin.v1.TokenService/CreateToken":    route.Admin,
	"/kerf.admin.v1.TokenService/ListTokens":     route.Admin,
	"/kerf.admin.v1.TokenService/RevokeToken":    route.Admin,
	"/kerf.admin.v1.SettingsService/GetSettings": route.Admin,
	"/kerf.admin.v1.SettingsService/UpdateApp":   route.Admin,
	"/kerf.admin.v1.UsageService/GetUsage":       route.Admin,

	"/kerf.edit.v1.EditService/Preview":           route.Admin,
	"/kerf.edit.v1.EditService/Submit":            route.Admin,
	"/kerf.edit.v1.EditService/Get":               route.Admin,
	"/kerf.edit.v1.EditService/List":              route.Admin,
	"/kerf.edit.v1.EditService/Cancel":            route.Admin,
	"/kerf.edit.v1.RetentionService/GetRetention": route.Admin,
	"/kerf.edit.v1.RetentionService/SetRetention": route.Admin,
	"/loki/api/v1/delete":                         route.Admin,

	// Alerts quote lines of any stream.
	"/kerf.ruler.v1.RulerService/ListGroups":        route.ReadAll,
	"/kerf.ruler.v1.RulerService/ListAlerts":        route.ReadAll,
	"/kerf.ruler.v1.RulerService/TestRule":          route.ReadAll,
	"/kerf.ruler.v1.RulerService/PutGroup":          route.Admin,
	"/kerf.ruler.v1.RulerService/DeleteGroup":       route.Admin,
	"/prometheus/api/v1/rules":                      route.ReadAll,
	"/prometheus/api/v1/alerts":                     route.ReadAll,
	"GET /loki/api/v1/rules":                        route.ReadAll,
	"GET /loki/api/v1/rules/{namespace}":            route.ReadAll,
	"GET /loki/api/v1/rules/{namespace}/{group}":    route.ReadAll,
	"POST /loki/api/v1/rules/{namespace}":           route.Admin,
	"DELETE /loki/api/v1/rules/{namespace}":         route.Admin,
	"DELETE /loki/api/v1/rules/{namespace}/{group}": route.Admin,
	"GET /api/prom/rules":                           route.ReadAll,
	"GET /api/prom/rules/{namespace}":               route.ReadAll,
	"GET /api/prom/rules/{namespace}/{group}":       route.ReadAll,
	"POST /api/prom/rules/{namespace}":              route.Admin,
	"DELETE /api/prom/rules/{namespace}":            route.Admin,
	"DELETE /api/prom/rules/{namespace}/{group}":    route.Admin,

	"/metrics": route.Monitor,

	"/flush":               route.Operator,
	"/debug/pprof/":        route.Operator,
	"/debug/pprof/profile": route.Operator,
	"/debug/pprof/trace":   route.Operator,
	"/kerf.admin.v1.SettingsService/UpdateLimits": route.Operator,
	"/kerf.cluster.v1.ClusterService/Status":      route.Operator,
}

// An endpoint is one method and path that a node serves.
type endpoint struct {
	method, path string
	rpc          bool
}

// endpointsOf lists the routes' endpoints: an RPC service's route stands for each of its methods.
func endpointsOf(routes []route.Route) (found []endpoint) {
	for _, rt := range routes {
		method, path, _ := strings.Cut(rt.Pattern, "/")
		method = cmp.Or(strings.TrimSpace(method), http.MethodPost)
		name, procedure, _ := strings.Cut(path, "/")
		described, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
		service, rpc := described.(protoreflect.ServiceDescriptor)
		if !rpc || procedure != "" {
			found = append(found, endpoint{method, "/" + path, rpc})
			continue
		}
		for i := range service.Methods().Len() {
			found = append(found, endpoint{method, "/" + path + string(service.Methods().Get(i).Name()), true})
		}
	}
	slices.SortFunc(found, func(a, b endpoint) int { return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.method, b.method)) })
	return slices.Compact(found)
}

var wildcard = regexp.MustCompile(`\{[^$}]*\}`)

// try calls the endpoint with a body that no handler takes, and returns 401, 403, or else 0.
func (e endpoint) try(c caller, protocol string) int {
	path := strings.TrimSuffix(wildcard.ReplaceAllString(e.path, "x"), "{$}") + "?seconds=1" // which ends a profile
	a := c.send(e.method, path, "!", "Content-Type", protocol)
	if code := a.header.Get("Grpc-Status"); code != "" {
		return map[string]int{"16": http.StatusUnauthorized, "7": http.StatusForbidden}[code]
	}
	if a.status == http.StatusUnauthorized || a.status == http.StatusForbidden {
		return a.status
	}
	return 0
}

func TestEveryEndpointChecksItsCaller(t *testing.T) {
	r := startRig(t, withTokens)
	operator, revoked := r.operator, r.operator.issue("*", "", "admin")
	operator.revoke(revoked)
	admin := operator.issue("acme", "", "admin")
	type scopes = []route.Scope
	callers := []struct {
		name    string
		caller  caller
		refusal int
		holds   scopes
	}{
		{"no token", r.as("", ""), 401, nil},
		{"no token but a tenant", r.as("", "acme"), 401, nil},
		{"an unknown token", r.as("kerf_UNKNOWN", "acme"), 401, nil},
		{"a revoked token", revoked, 401, nil},
		{"an admin naming another tenant", admin.naming("globex"), 403, nil},
		{"an admin naming its own tenant and another", admin.naming("acme|globex"), 403, nil},
		{"an admin naming the tenant *", admin.naming("*"), 403, nil},
		{"a writer", operator.issue("acme", "", "write"), 403, scopes{route.SignedIn, route.Write}},
		{"a reader", operator.issue("acme", "", "read").naming("acme"), 403, scopes{route.SignedIn, route.Read, route.ReadAll}},
		{"a reader with a selector", operator.issue("acme", `{app="web"}`, "read"), 403, scopes{route.SignedIn, route.Read}},
		{"a reader of all tenants", operator.issue("*", "", "read"), 403, scopes{route.SignedIn, route.Read, route.ReadAll}},
		{"a monitor", operator.issue("*", "", "monitor"), 403, scopes{route.SignedIn, route.Monitor}},
		{"a tenant's admin", admin, 403, scopes{route.SignedIn, route.Read, route.ReadAll, route.Write, route.Admin}},
		{"the operator", operator, 403, scopes{route.SignedIn, route.Read, route.ReadAll, route.Write, route.Admin, route.Monitor, route.Operator}},
	}

	used := map[string]bool{}
	for _, e := range endpointsOf(r.server.Routes(r.backend)) {
		key := e.method + " " + e.path
		if endpoints[key] == "" {
			key = e.path
		}
		needs := endpoints[key]
		if used[key] = true; needs == "" {
			t.Errorf("%s %s is new. Add this line to `endpoints` in cmd/node/access_test.go, with the scope that it must need "+
				"(see internal/route):\n\t%q: route.SCOPE,", e.method, e.path, e.path)
			continue
		}
		protocols := []string{"application/json"}
		if e.rpc {
			protocols = append(protocols, "application/grpc")
		}
		for _, c := range callers {
			want := c.refusal
			if needs == route.Public || slices.Contains(c.holds, needs) {
				want = 0
			}
			for _, protocol := range protocols {
				if got := e.try(c.caller, protocol); got != want {
					t.Errorf("%s %s (%s) is listed as %s, but %s is %s, not %s", e.method, e.path, protocol, needs, c.name, verdict(got), verdict(want))
				}
			}
		}
	}
	for key := range endpoints {
		if !used[key] {
			t.Errorf("nothing serves %q: remove it from `endpoints` in cmd/node/access_test.go", key)
		}
	}
	for _, e := range endpointsOf(r.peers.routes) {
		if a := operator.send(e.method, e.path, "{}"); a.status != http.StatusNotFound && a.status != http.StatusMethodNotAllowed {
			t.Errorf("%s is for peers, but a public address answers %d", e.path, a.status)
		}
	}
}

func verdict(status int) string {
	if status == 0 {
		return "admitted"
	}
	return fmt.Sprint("refused with ", status)
}
