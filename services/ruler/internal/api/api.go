// Package api serves rule groups and their state: over Connect, as Loki's ruler
// API, and in Prometheus's shapes. All of it comes from the catalog, so any ruler can answer.
package api

import (
	"context"
	"net/http"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/gen/kerf/ruler/v1/rulerv1connect"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
	"github.com/kerflog/kerf/services/ruler/internal/group"
)

// An API holds what the handlers need.
type API struct {
	Store *group.Store
	// Tester reads with the caller's rights.
	Tester       *eval.Evaluator
	Destinations int
}

// Routes returns the handlers. Alerts quote lines of any stream, so reading them takes the right to read all.
func (a *API) Routes() []route.Route {
	_, rpc := rulerv1connect.NewRulerServiceHandler(service{a}, wire.HandlerOptions())
	routes := []route.Route{
		{Pattern: rulerv1connect.RulerServiceListGroupsProcedure, Scope: route.ReadAll, Handler: rpc},
		{Pattern: rulerv1connect.RulerServiceListAlertsProcedure, Scope: route.ReadAll, Handler: rpc},
		{Pattern: rulerv1connect.RulerServiceTestRuleProcedure, Scope: route.ReadAll, Handler: rpc},
		{Pattern: rulerv1connect.RulerServicePutGroupProcedure, Scope: route.Admin, Handler: rpc},
		{Pattern: rulerv1connect.RulerServiceDeleteGroupProcedure, Scope: route.Admin, Handler: rpc},
		{Pattern: "GET /prometheus/api/v1/rules", Scope: route.ReadAll, Handler: handler(a.promRules)},
		{Pattern: "GET /prometheus/api/v1/alerts", Scope: route.ReadAll, Handler: handler(a.promAlerts)},
	}
	for _, root := range []string{"/loki/api/v1/rules", "/api/prom/rules"} {
		routes = append(routes,
			route.Route{Pattern: "GET " + root, Scope: route.ReadAll, Handler: handler(a.listGroups)},
			route.Route{Pattern: "GET " + root + "/{namespace}", Scope: route.ReadAll, Handler: handler(a.listGroups)},
			route.Route{Pattern: "GET " + root + "/{namespace}/{group}", Scope: route.ReadAll, Handler: handler(a.getGroup)},
			route.Route{Pattern: "POST " + root + "/{namespace}", Scope: route.Admin, Handler: handler(a.putGroup)},
			route.Route{Pattern: "DELETE " + root + "/{namespace}", Scope: route.Admin, Handler: handler(a.deleteNamespace)},
			route.Route{Pattern: "DELETE " + root + "/{namespace}/{group}", Scope: route.Admin, Handler: handler(a.deleteGroup)},
		)
	}
	return routes
}

// A handler writes its answer or returns an error.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		wire.WriteError(w, err)
	}
}

func (a *API) list(ctx context.Context, namespace string) ([]*rulerv1.Record, error) {
	name, err := tenant.One(ctx)
	if err != nil {
		return nil, err
	}
	return a.Store.List(ctx, name, namespace)
}

func (a *API) put(ctx context.Context, def *rulerv1.Group) error {
	name, err := tenant.One(ctx)
	if err != nil {
		return err
	}
	return a.Store.Put(ctx, name, def, false)
}

func (a *API) delete(ctx context.Context, namespace, groupName string) error {
	name, err := tenant.One(ctx)
	if err != nil {
		return err
	}
	return a.Store.Delete(ctx, name, namespace, groupName)
}
