package node

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/scan/scantest"
)

func (p *process) mustFlush() {
	p.t.Helper()
	if err := p.flush(p.t.Context()); err != nil {
		p.t.Fatal(err)
	}
}

// The suite goes over Connect to a federator, and from there to two historicals and a primary or a backup.
func TestScanSuiteOverConnect(t *testing.T) {
	t.Parallel()
	for _, tail := range []string{roleRealtime, roleBackup} {
		t.Run(tail, func(t *testing.T) {
			t.Parallel()
			scantest.Run(t, func(t *testing.T, batches []scantest.Batch) scan.Scanner {
				add := newCluster(t, 1)
				primary, front := add(roleRealtime), add(roleFederator, roleHistorical)
				add(roleBackup, roleHistorical)
				for i, b := range batches {
					// Two batches, one of them committed, are sent again at the end.
					records := b.Records(batch.NamedKey(fmt.Sprint(i)), batch.Router{})
					given(front.storage.journal.Append(t.Context(), records))(t)
					if i == len(batches)-1 {
						old := batches[100].Records(batch.NamedKey("100"), batch.Router{})
						given(front.storage.journal.Append(t.Context(), append(records, old...)))(t)
					}
					if i%30 == 0 && i <= 120 {
						front.mustFlush()
					}
					if i == 120 && tail == roleBackup {
						primary.stop()
					}
				}
				return front.peers.client.Scanner(front.PeerAddr(), peer.Datacenter)
			})
		})
	}
}

func TestFieldCaseC3_AMissingNodeNeverGivesASmallerAnswer(t *testing.T) {
	t.Parallel()
	add := newCluster(t, 6)
	front := add(roleGateway, roleFederator)
	nodes := []*process{add(roleRealtime, roleHistorical), add(roleRealtime, roleHistorical), add(roleRealtime, roleHistorical)}
	for i := range 30 {
		if front.push(fmt.Sprint("app", i), 300); i == 15 {
			front.mustFlush()
		}
	}
	hasty := launch(t, func(cfg *Config) {
		cfg.Roles, cfg.Backends, cfg.Cluster.FailoverTimeout = []string{roleFederator}, front.cfg.Backends, 50*time.Millisecond
	})
	for _, n := range nodes {
		front.want(countAll, "=9000")
		n.stop()
	}
	got, _, err := hasty.instant(&queryv1.QueryRequest{Query: countAll, AllowPartial: true})
	if connect.CodeOf(err) != connect.CodeUnavailable {
		t.Errorf("with no node left: got %v, %v", got, err)
	}
	until(t, "the status says what is missing", func() bool { return slices.Contains(front.status().GetProblems(), "partition 0 has no primary") })
}

func TestStaleReadsWaitForAPosition(t *testing.T) {
	t.Parallel()
	add := newCluster(t, 2, func(cfg *Config) { cfg.Scan.StaleReads = true })
	front := add(roleGateway, roleFederator, roleHistorical)
	add(roleRealtime)
	for i := range 20 {
		got, coverage, err := front.instant(&queryv1.QueryRequest{Query: countAll, WaitFor: front.push("web", 1)})
		if err != nil || !slices.Equal(got, []string{fmt.Sprint("=", i+1)}) || coverage.GetCompleteUntil() == nil {
			t.Fatalf("after %d pushes: %v, %v, %v", i+1, got, coverage, err)
		}
	}
	if _, _, err := front.instant(&queryv1.QueryRequest{Query: countAll, WaitFor: "soon"}); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("a bad position: %v", err)
	}
}

func TestATraceFollowsAQueryAcrossNodes(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	spans := map[string][]string{} // by trace
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data tracev1.TracesData // on the wire, the same as an export request
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &data); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range data.GetResourceSpans() {
			for _, span := range resource.GetScopeSpans()[0].GetSpans() {
				if span.GetKind() == tracev1.Span_SPAN_KIND_SERVER {
					spans[string(span.GetTraceId())] = append(spans[string(span.GetTraceId())], span.GetName())
				}
			}
		}
	}))
	defer collector.Close()
	add := newCluster(t, 1, func(cfg *Config) { cfg.Trace.Endpoint = collector.URL + "/v1/traces" })
	front, back := add(roleGateway, roleFederator), add(roleRealtime, roleHistorical)
	front.push("web", 1)
	front.mustFlush()
	front.push("web", 1)
	front.want(countAll, "=2")
	front.stop()
	back.stop()
	for _, names := range spans {
		if all := strings.Join(names, " "); strings.Contains(all, "QueryService") && strings.Contains(all, "/realtime/") && strings.Contains(all, "/historical/") {
			return
		}
	}
	t.Errorf("no trace has all three services: %q", spans)
}

func TestClusterSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	for want, tune := range map[string]func(*Config){
		"which is none of":         func(c *Config) { c.Roles = []string{"querier"} },
		"both realtime and backup": func(c *Config) { c.Roles = []string{roleRealtime, roleBackup} },
		"must be part of a":        func(c *Config) { c.Roles = []string{roleFederator} },
		"--peer-listen needs":      func(c *Config) { c.Peer.Listen = "127.0.0.1:0" },
		"at least 16 bytes":        func(c *Config) { c.Peer.Secret = "short" },
		"--remote needs":           func(c *Config) { c.Cluster.Datacenter, c.Cluster.Remotes = "a", []string{"b=127.0.0.1:1"} },
		"--datacenter must":        func(c *Config) { c.Peer.Secret, c.Cluster.Remotes = peerSecret, []string{"b=127.0.0.1:1"} },
		"NAME=HOST:PORT": func(c *Config) {
			c.Peer.Secret, c.Cluster.Datacenter, c.Cluster.Remotes = peerSecret, "a", []string{"b=http://127.0.0.1"}
		},
	} {
		cfg := DefaultConfig()
		cfg.DataDir, cfg.Server.Listen = t.TempDir(), []string{"127.0.0.1:0"}
		tune(&cfg)
		if _, err := Open(t.Context(), cfg, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
