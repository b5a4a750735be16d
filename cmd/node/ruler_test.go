package node

import (
	"fmt"
	"testing"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/gen/kerf/ruler/v1/rulerv1connect"
	"github.com/kerflog/kerf/internal/wire"
)

func TestARulerTakesOverAnothersGroups(t *testing.T) {
	t.Parallel()
	add := newCluster(t, 2)
	logs, first, second := add(roleGateway, roleRealtime, roleHistorical), add(roleRuler), add(roleRuler)
	client := rulerv1connect.NewRulerServiceClient(wire.Client(wire.ClientConfig{}), second.url)
	const groups = 8
	for i := range groups {
		given(client.PutGroup(t.Context(), &rulerv1.PutGroupRequest{Group: &rulerv1.Group{
			Namespace: "n", Name: fmt.Sprint(i), Interval: "1s",
			Rules: []*rulerv1.Rule{{Alert: "Any", Expr: `{service_name=~".+"}`, Window: "1d"}},
		}}))(t)
	}
	firing := func(want int) func() bool {
		return func() bool {
			return len(given(client.ListAlerts(t.Context(), &rulerv1.ListAlertsRequest{}))(t).GetAlerts()) == want
		}
	}
	logs.push("web", 1)
	until(t, "every group fires", firing(groups))
	until(t, "both rulers hold a lease", func() bool { return len(given(first.storage.catalog.Leases(t.Context(), "ruler"))(t)) == 2 })
	first.stop()
	logs.push("db", 1)
	until(t, "every group fires again", firing(2*groups))
}
