package peer

import (
	"context"
	"net/http"

	"connectrpc.com/connect"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/gen/kerf/scan/v1/scanv1connect"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/wire"
)

// A Tier is one of the scanners that a node may serve. Each has ScanService under its own path.
type Tier string

// The tiers. Primaries and backups are both Realtime.
const (
	Realtime   Tier = "/realtime"
	Historical Tier = "/historical"
	Datacenter Tier = "/datacenter"
)

// ScanRoute serves a scanner, giving each scan an account in memory.
func ScanRoute(tier Tier, scanner scan.Scanner, memory *budget.Pool) route.Route {
	prefix, handler := scanv1connect.NewScanServiceHandler(scanService{scanner, memory}, wire.HandlerOptions())
	return route.Route{Pattern: string(tier) + prefix, Scope: route.Peer, Handler: http.StripPrefix(string(tier), handler)}
}

type scanService struct {
	scanner scan.Scanner
	memory  *budget.Pool
}

func (s scanService) Scan(ctx context.Context, req *scanv1.ScanRequest, stream *connect.ServerStream[scanv1.ScanResponse]) (err error) {
	defer func() { err = wire.ConnectError(err) }()
	defer fault.Recover(&err)
	ctx, release := s.memory.Open(ctx)
	defer release()
	return s.scanner.Scan(ctx, req, func(r *scanv1.ScanResponse) error { return fault.Canceled.Wrap(stream.Send(r)) })
}

// A Scanner is a tier of another node. It is a scan.Scanner and, for Realtime, a scan.Pinner.
type Scanner struct {
	addr   string
	client scanv1connect.ScanServiceClient
}

// Scanner returns a tier of the node at addr.
func (c *Client) Scanner(addr string, tier Tier) Scanner {
	options := wire.ClientOptions()
	if tier == Datacenter {
		options = connect.WithReadMaxBytes(wire.MaxResponseBytes) // between datacenters, gzip pays
	}
	return Scanner{addr, scanv1connect.NewScanServiceClient(c, c.URL(addr)+string(tier), options)}
}

// Scan implements scan.Scanner.
func (s Scanner) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	c, err := s.call(ctx, req)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Run(ctx, emit)
}

// Pin implements scan.Pinner. The node starts on the scan at once, and Close stops it.
func (s Scanner) Pin(ctx context.Context, req *scanv1.ScanRequest) (scan.Pinned, error) {
	c, err := s.call(ctx, req)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, c.cancel)()
	if c.stream.Receive() {
		c.tails = c.stream.Msg().GetTails()
	}
	if err = Error(ctx, s.addr, c.stream.Err()); err == nil && len(c.tails) != len(req.GetTails()) {
		err = fault.Unavailable.Errorf("node %s pinned %d of %d partitions", s.addr, len(c.tails), len(req.GetTails()))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// A call is an open stream. It outlives the context that opened it, since a
// pinned scan is run under another.
type call struct {
	addr   string
	stream *connect.ServerStreamForClient[scanv1.ScanResponse]
	cancel context.CancelFunc
	tails  []*scanv1.Tail
}

func (s Scanner) call(ctx context.Context, req *scanv1.ScanRequest) (*call, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stream, err := s.client.Scan(life, req)
	if err != nil {
		cancel()
		return nil, Error(ctx, s.addr, err)
	}
	return &call{addr: s.addr, stream: stream, cancel: cancel}, nil
}

func (c *call) Tails() []*scanv1.Tail { return c.tails }

func (c *call) Run(ctx context.Context, emit scan.Emit) error {
	defer context.AfterFunc(ctx, c.cancel)()
	for c.stream.Receive() {
		if err := emit(c.stream.Msg()); err != nil {
			return err
		}
	}
	return Error(ctx, c.addr, c.stream.Err())
}

func (c *call) Close() {
	c.cancel() // first, or closing would read the stream to its end
	_ = c.stream.Close()
}
