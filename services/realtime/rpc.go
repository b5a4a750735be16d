package realtime

import (
	"context"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/wire"
)

// Routes returns what other nodes may ask of a primary besides scans.
func (n *Node) Routes() []route.Route {
	prefix, handler := clusterv1connect.NewPrimaryServiceHandler(primaryService{n}, wire.HandlerOptions())
	return []route.Route{{Pattern: prefix, Scope: route.Peer, Handler: handler}}
}

type primaryService struct{ node *Node }

func (s primaryService) Flush(ctx context.Context, req *clusterv1.FlushRequest) (*clusterv1.FlushResponse, error) {
	return new(clusterv1.FlushResponse), wire.ConnectError(s.node.FlushPartition(ctx, req.GetPartition(), scan.PositionOf(req.GetEnd())))
}
