package federation

import (
	"context"
	"sync/atomic"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/wire"
)

// NewRemote returns another datacenter, whose federators listen at the addresses.
func NewRemote(name string, addrs []string, client *peer.Client) Datacenter {
	return Datacenter{Name: name, Remote: true, Source: &remote{name: name, addrs: addrs, client: client}}
}

// A remote stays with one federator, whose cache is warm, until that one fails.
type remote struct {
	name    string
	addrs   []string
	client  *peer.Client
	current atomic.Int64 // an index in addrs
}

// round returns the address to call, and a function that moves it on after an
// error and says whether it is one that has not been tried.
func (r *remote) round() (addr *string, again func(error) bool) {
	at, left := r.current.Load(), len(r.addrs)
	addr = new(r.addrs[at])
	return addr, func(err error) bool {
		if fault.KindOf(err) != fault.Unavailable {
			return false
		}
		at, left = (at+1)%int64(len(r.addrs)), left-1
		r.current.Store(at)
		*addr = r.addrs[at]
		return left > 0
	}
}

func (r *remote) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	addr, again := r.round()
	return scan.Retry(ctx, scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		return r.client.Scanner(*addr, peer.Datacenter).Scan(ctx, req, emit)
	}), req, emit, again)
}

func (r *remote) Positions(ctx context.Context) ([]int64, error) {
	return r.positions(ctx, &clusterv1.PositionsRequest{Datacenter: r.name})
}

func (r *remote) Wait(ctx context.Context, past []int64) ([]int64, error) {
	return r.positions(ctx, &clusterv1.PositionsRequest{Datacenter: r.name, Wait: true, Past: past})
}

func (r *remote) positions(ctx context.Context, req *clusterv1.PositionsRequest) ([]int64, error) {
	// The deadline stays here. Were the remote to meet it first, a quiet tail would end in an error.
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for addr, again := r.round(); ; {
		resp, err := clusterv1connect.NewFeedServiceClient(r.client, r.client.URL(*addr), wire.ClientOptions()).Positions(call, req)
		if err = peer.Error(ctx, *addr, err); err == nil || !again(err) {
			return resp.GetOffsets(), err
		}
	}
}

// Routes offers a datacenter's own logs to the others.
func Routes(local Datacenter, memory *budget.Pool) []route.Route {
	s := service{local}
	prefix, handler := clusterv1connect.NewFeedServiceHandler(s, wire.HandlerOptions())
	return []route.Route{peer.ScanRoute(peer.Datacenter, s, memory), {Pattern: prefix, Scope: route.Peer, Handler: handler}}
}

type service struct{ local Datacenter }

// check refuses a call that was meant for another datacenter. With a wrong
// address, one datacenter's lines would be counted twice and another's never.
func (s service) check(name string) error {
	if name != s.local.Name {
		return fault.Unavailable.Errorf("this is datacenter %q, not %q: check --remote", s.local.Name, name)
	}
	return nil
}

func (s service) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	if err := s.check(req.GetDatacenter()); err != nil {
		return err
	}
	return s.local.Scan(ctx, req, emit)
}

func (s service) Positions(ctx context.Context, req *clusterv1.PositionsRequest) (*clusterv1.PositionsResponse, error) {
	resp := new(clusterv1.PositionsResponse)
	err := s.check(req.GetDatacenter())
	switch {
	case err != nil:
	case req.GetWait():
		resp.Offsets, err = s.local.Wait(ctx, req.GetPast())
	default:
		resp.Offsets, err = s.local.Positions(ctx)
	}
	return resp, wire.ConnectError(err)
}
