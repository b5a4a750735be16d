package peer

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	"github.com/kerflog/kerf/internal/blob/diskcache"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
)

const (
	maxFetchBytes     = 4 << 20
	fetchMessageBytes = 256 << 10

	// A search for a range asks up to maxAsked nodes at once. Its outcome stands for
	// the region around the range, which is mostly one section and so had one owner.
	maxAsked    = 16
	regionBytes = 8 << 20
	holdersLast = time.Minute
)

// FetchRoute serves a disk cache to the Fetchers of other nodes.
func FetchRoute(cached diskcache.Peer) route.Route {
	pattern, handler := clusterv1connect.NewCacheServiceHandler(cacheService{cached}, wire.HandlerOptions())
	return route.Route{Pattern: pattern, Scope: route.Peer, Handler: handler}
}

type cacheService struct{ cached diskcache.Peer }

func (s cacheService) Fetch(ctx context.Context, req *clusterv1.FetchRequest, stream *connect.ServerStream[clusterv1.FetchResponse]) error {
	if req.GetOffset() < 0 || req.GetLength() < 0 || req.GetLength() > maxFetchBytes {
		return wire.ConnectError(fault.Invalid.Errorf("a range must not be negative, nor longer than %d MiB", maxFetchBytes>>20))
	}
	p := make([]byte, req.GetLength())
	n, ok := s.cached(ctx, req.GetKey(), p, req.GetOffset())
	if !ok {
		return wire.ConnectError(fault.NotFound.Errorf("the range is not cached here"))
	}
	for part := range slices.Chunk(p[:n], fetchMessageBytes) {
		if err := stream.Send(&clusterv1.FetchResponse{Data: part}); err != nil {
			return err
		}
	}
	return nil
}

// A Fetcher reads ranges from the disk caches of other nodes: the one that wrote
// a stripe has it whole, and a section's last owner has what queries use of it.
type Fetcher struct {
	client *Client
	addrs  func() []string

	mu      sync.Mutex
	holders map[region]string // "" where a search found none
	expires time.Time
}

type region struct {
	key    string
	number int64
}

// Fetcher returns a fetcher from the nodes whose addresses addrs returns, in a new slice each time.
func (c *Client) Fetcher(addrs func() []string) *Fetcher { return &Fetcher{client: c, addrs: addrs} }

// Fetch is a diskcache.Peer.
func (f *Fetcher) Fetch(ctx context.Context, key string, p []byte, off int64) (int, bool) {
	at := region{key, off / regionBytes}
	var addrs []string
	holder, searched := f.holder(at)
	if !searched {
		addrs = f.addrs()
		rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	} else if holder != "" {
		addrs = []string{holder}
	}
	holder, data := f.first(ctx, addrs[:min(len(addrs), maxAsked)], &clusterv1.FetchRequest{Key: key, Offset: off, Length: int64(len(p))})
	if !searched || ctx.Err() != nil { // a holder that has become slow is dropped
		f.mu.Lock()
		f.holders[at] = holder
		f.mu.Unlock()
	}
	return copy(p, data), holder != ""
}

func (f *Fetcher) holder(at region) (addr string, searched bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); now.After(f.expires) {
		f.holders, f.expires = map[region]string{}, now.Add(holdersLast)
	}
	addr, searched = f.holders[at]
	return addr, searched
}

// first returns the first node to send the whole range, or "".
func (f *Fetcher) first(ctx context.Context, addrs []string, req *clusterv1.FetchRequest) (holder string, data []byte) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var asking sync.WaitGroup
	var won sync.Once
	for _, addr := range addrs {
		asking.Go(func() {
			if got, ok := f.from(ctx, addr, req); ok {
				won.Do(func() { holder, data = addr, got })
				cancel()
			}
		})
	}
	asking.Wait()
	return holder, data
}

func (f *Fetcher) from(ctx context.Context, addr string, req *clusterv1.FetchRequest) (data []byte, ok bool) {
	stream, err := clusterv1connect.NewCacheServiceClient(f.client, f.client.URL(addr), wire.ClientOptions()).Fetch(ctx, req)
	if err != nil {
		return nil, false
	}
	defer stream.Close()
	for stream.Receive() {
		if data = append(data, stream.Msg().GetData()...); int64(len(data)) > req.GetLength() {
			return nil, false
		}
	}
	return data, stream.Err() == nil
}
