package member

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
)

// silentAfter is how long a node may go without renewing its lease before the status says so.
const silentAfter = 4 * beat

// A Reporter serves ClusterService. It is most needed when something is down, so
// what it cannot learn becomes a problem in its answer, and never an error.
type Reporter struct {
	Datacenter string
	Journal    journal.Watcher
	Catalog    *catalog.Catalog
	Nodes      func() []*clusterv1.Node
	Remotes    func(context.Context) []*clusterv1.Remote
}

// Route returns the service's endpoint.
func (r *Reporter) Route() route.Route {
	prefix, handler := clusterv1connect.NewClusterServiceHandler(r, wire.HandlerOptions())
	return route.Route{Pattern: prefix, Scope: route.Operator, Handler: handler}
}

// Status implements ClusterService.
func (r *Reporter) Status(ctx context.Context, _ *clusterv1.StatusRequest) (*clusterv1.StatusResponse, error) {
	s := report{&clusterv1.StatusResponse{Datacenter: r.Datacenter, Nodes: r.Nodes(), Remotes: r.Remotes(ctx)}}
	for _, remote := range s.GetRemotes() {
		if remote.GetError() != "" {
			s.problemf("datacenter %s cannot be reached: %s", remote.GetName(), remote.GetError())
		}
	}
	ends, err := promptly(ctx, r.Journal.Ends)
	if err != nil {
		s.problemf("the journal cannot be reached: %s", wire.Message(err))
	}
	snapshot, err := promptly(ctx, r.Catalog.Refresh)
	if err != nil {
		s.problemf("the catalog cannot be reached: %s", wire.Message(err))
		snapshot = new(catalog.Snapshot)
	}
	for id := range uint32(len(ends)) {
		committed := snapshot.Position(id).Offset
		s.Partitions = append(s.Partitions, &clusterv1.Partition{
			Partition: id, End: ends[id].Offset, Committed: committed, Lag: max(ends[id].Offset-committed, 0),
		})
	}
	for _, node := range s.GetNodes() {
		s.addNode(node)
	}
	for _, p := range s.GetPartitions() {
		if p.GetPrimary() == "" {
			s.problemf("partition %d has no primary", p.GetPartition())
		}
	}
	return s.StatusResponse, nil
}

func promptly[T any](ctx context.Context, ask func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return ask(ctx)
}

type report struct{ *clusterv1.StatusResponse }

func (s report) problemf(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

// addNode enters a node in the partitions that it reads.
func (s report) addNode(node *clusterv1.Node) {
	if silence := time.Since(node.GetSeen().AsTime()); silence > silentAfter {
		s.problemf("node %s has been silent for %s", node.GetName(), silence.Round(time.Second))
		return
	}
	for _, replica := range node.GetReplicas() {
		if int(replica.GetPartition()) >= len(s.Partitions) {
			continue
		}
		p := s.Partitions[replica.GetPartition()]
		if !replica.GetReady() {
			s.problemf("node %s is replaying partition %d", node.GetName(), p.GetPartition())
		}
		if replica.GetBackup() {
			p.Backup = node.GetName()
			continue
		}
		p.Primary, p.Lag = node.GetName(), max(p.GetEnd()-replica.GetOffset(), 0)
		if oldest := replica.GetOldest(); oldest != nil {
			p.CommitAge = durationpb.New(max(time.Since(oldest.AsTime()), 0))
		}
	}
}
