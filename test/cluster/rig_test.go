//go:build cluster

package cluster

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.yaml.in/yaml/v3"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	"github.com/kerflog/kerf/test/harness"
	"github.com/kerflog/kerf/test/servers"
)

// backends is the servers that stand in for compose.yaml's containers.
type backends struct {
	kafka    *servers.Process
	postgres servers.PostgresServer
	s3       servers.S3Server
}

func startBackends(t *testing.T) backends {
	harness.Binary(t, "kerf") // first, so that the compiler has the cores to itself
	return backends{servers.Kafka(t), servers.Postgres(t), servers.S3(t)}
}

// A cluster is compose.yaml's nodes, on a topic, a database and a bucket of their own.
type cluster struct {
	backends
	t     *testing.T
	topic string
	// The nodes reach PostgreSQL and S3 through these.
	catalog, store *relay
	nodes          []*node
	turn           atomic.Uint64
}

// A node takes a new port at each start, since another program may have taken its old one.
type node struct {
	*harness.Server
	name  string
	roles []string
	url   atomic.Pointer[string] // for other goroutines
}

func (n *node) start() {
	n.Stop()
	n.Addr = "127.0.0.1:0"
	n.Restart()
	n.url.Store(new(n.URL))
}

// start runs each `kerf serve` of compose.yaml with its file of settings. Flags
// override only the addresses, and whatever the test adds.
func (b backends) start(t *testing.T, flags ...string) *cluster {
	c := &cluster{backends: b, t: t, topic: rand.Text(), catalog: newRelay(t, b.postgres.Addr), store: newRelay(t, b.s3.Addr)}
	flags = append(flags,
		"--config="+filepath.Join(harness.Root(t), "deploy/cluster/kerf.yaml"), "--peer-listen=127.0.0.1:0", "--peer-secret="+rand.Text(),
		"--kafka-brokers="+b.kafka.Addr, "--kafka-topic="+c.topic, "--kafka-group="+c.topic,
		"--catalog="+strings.Replace(b.postgres.NewDatabase(t), b.postgres.Addr, c.catalog.addr, 1),
		"--store="+strings.Replace(b.s3.NewBucket(t), b.s3.Addr, c.store.addr, 1))
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	check(t, yaml.Unmarshal(must(os.ReadFile(filepath.Join(harness.Root(t), "compose.yaml")))(t), &compose))
	for _, name := range slices.Sorted(maps.Keys(compose.Services)) {
		if command := compose.Services[name].Command; len(command) > 1 && command[0] == "serve" {
			n := &node{name: name, roles: strings.Split(strings.TrimPrefix(command[1], "--roles="), ",")}
			n.Server = harness.Start(t, slices.Concat(command[1:], flags)...)
			n.url.Store(new(n.URL))
			c.nodes = append(c.nodes, n)
		}
	}
	c.awaitHealth()
	return c
}

func (c *cluster) with(role string) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !slices.Contains(n.roles, role) })
}

// next returns the URL of each node of a role in turn, up or not.
func (c *cluster) next(role string) string {
	nodes := c.with(role)
	return *nodes[c.turn.Add(1)%uint64(len(nodes))].url.Load()
}

func (c *cluster) status() *clusterv1.StatusResponse {
	n := c.with("federator")[0]
	return must(clusterv1connect.NewClusterServiceClient(n.HTTP, n.URL).Status(c.t.Context(), new(clusterv1.StatusRequest)))(c.t)
}

// awaitHealth waits until all nodes are listed, every primary has work, and each partition has a backup.
func (c *cluster) awaitHealth() {
	harness.Await(c.t, "a healthy cluster", func() bool {
		status, primaries := c.status(), map[string]bool{}
		for _, p := range status.GetPartitions() {
			if primaries[p.GetPrimary()] = true; p.GetBackup() == "" {
				return false
			}
		}
		return len(status.GetProblems()) == 0 && len(status.GetNodes()) == len(c.nodes) && len(primaries) == len(c.with("realtime"))
	})
}

var isPush = regexp.MustCompile(`/push$|/v1/logs$`).MatchString

// front returns the URL of a load balancer that sends pushes to the gateways and the rest to the federators.
func (c *cluster) front() string {
	return serve(c.t, proxy(func(r *http.Request) string {
		if isPush(r.URL.Path) {
			return c.next("gateway")
		}
		return c.next("federator")
	}))
}

func proxy(target func(*http.Request) string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		u, _ := url.Parse(target(r.In))
		r.SetURL(u)
		r.Out.URL.RawQuery = r.In.URL.RawQuery // as it came, even if it is malformed
	}}
}

func serve(t *testing.T, h http.Handler) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}
