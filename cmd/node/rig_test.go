package node

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/journal/kafka/kafkatest"
	"github.com/kerflog/kerf/internal/wire"
)

const peerSecret = "a secret that only nodes know"

// A process is a running node.
type process struct {
	*Node
	t    *testing.T
	url  string
	stop func()
}

// launch runs a node with a peer address, until it is stopped or the test ends.
func launch(t *testing.T, tune func(*Config)) *process {
	t.Helper()
	cfg := DefaultConfig()
	cfg.DataDir, cfg.Server.Listen, cfg.Server.StopTimeout = t.TempDir(), []string{"127.0.0.1:0"}, 100*time.Millisecond
	cfg.Peer.Listen, cfg.Peer.Secret = "127.0.0.1:0", peerSecret
	cfg.Roles = []string{roleGateway, roleRealtime, roleHistorical, roleFederator}
	tune(&cfg)
	n := given(Open(t.Context(), cfg, slog.New(slog.NewTextHandler(t.Output(), nil))))(t)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ended := make(chan error)
	go func() { ended <- n.Run(ctx) }()
	p := &process{Node: n, t: t, url: "http://" + n.Addrs()[0], stop: sync.OnceFunc(func() {
		cancel()
		if runErr, closeErr := <-ended, n.Close(); runErr != nil || closeErr != nil {
			t.Error(runErr, closeErr)
		}
	})}
	t.Cleanup(p.stop)
	until(t, "the node is ready", func() bool { return n.ready(ctx) == nil })
	return p
}

// newCluster returns a function that adds a node to a cluster on a fake broker, an SQLite file and a folder.
func newCluster(t *testing.T, partitions int32, tune ...func(*Config)) func(roles ...string) *process {
	dir, kafka := t.TempDir(), kafkatest.Config(kafkatest.Start(t).ListenAddrs()...)
	kafka.Partitions = partitions
	return func(roles ...string) *process {
		return launch(t, func(cfg *Config) {
			cfg.Roles, cfg.Realtime.ChunkRows = roles, 60
			cfg.Backends.Kafka, cfg.Backends.Catalog, cfg.Backends.Store = kafka, filepath.Join(dir, "catalog.db"), filepath.Join(dir, "stripes")
			for _, change := range tune {
				change(cfg)
			}
		})
	}
}

// push sends the lines "app 0" to "app n-1", dated now, and returns their position.
func (p *process) push(app string, n int) string {
	p.t.Helper()
	stream := &ingestv1.Stream{Labels: map[string]string{"app": app}}
	for i := range n {
		stream.Entries = append(stream.Entries, &ingestv1.Entry{Line: fmt.Sprint(app, " ", i)})
	}
	return p.send(stream)
}

func (p *process) send(stream *ingestv1.Stream) string {
	p.t.Helper()
	client := ingestv1connect.NewIngestServiceClient(wire.Client(wire.ClientConfig{}), p.url)
	return given(client.Push(p.t.Context(), &ingestv1.PushRequest{Streams: []*ingestv1.Stream{stream}}))(p.t).GetPosition()
}

func (p *process) queries() queryv1connect.QueryServiceClient {
	return queryv1connect.NewQueryServiceClient(wire.Client(wire.ClientConfig{}), p.url)
}

func (p *process) status() *clusterv1.StatusResponse {
	client := clusterv1connect.NewClusterServiceClient(wire.Client(wire.ClientConfig{}), p.url)
	return given(client.Status(p.t.Context(), new(clusterv1.StatusRequest)))(p.t)
}

const countAll = `sum(count_over_time({app=~".+"}[1h]))`

// instant evaluates a metric query, and spells each series as "datacenter=value".
func (p *process) instant(req *queryv1.QueryRequest) (series []string, _ *queryv1.Coverage, _ error) {
	req.Instant, req.NoCache, req.End = true, true, timestamppb.New(time.Now().Add(time.Minute))
	res, err := p.queries().Query(p.t.Context(), req)
	for _, s := range res.GetSeries() {
		series = append(series, fmt.Sprint(s.GetLabels()["datacenter"], "=", s.GetPoints()[0].GetValue()))
	}
	return series, res.GetCoverage(), err
}

// want requires a whole answer.
func (p *process) want(query string, want ...string) {
	p.t.Helper()
	if got, coverage, err := p.instant(&queryv1.QueryRequest{Query: query}); err != nil || coverage != nil || !slices.Equal(got, want) {
		p.t.Errorf("%s: got %v, %v, %v, want %v", query, got, coverage, err, want)
	}
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func given[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}
