package node

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/wire"
)

const countEach = `sum by (datacenter) (count_over_time({app=~".+"}[1h]))`

// A link is the network to a datacenter. It has an address before the datacenter does.
type link struct {
	net.Listener
	target atomic.Pointer[string]
	bytes  atomic.Int64 // from the datacenter
}

func (l *link) Write(p []byte) (int, error) {
	l.bytes.Add(int64(len(p)))
	return len(p), nil
}

func newLink(t *testing.T) *link {
	l := &link{Listener: given(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", *l.target.Load())
			if err != nil {
				_ = near.Close()
				continue
			}
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			go func() { _, _ = io.Copy(near, io.TeeReader(far, l)); _ = near.Close() }()
		}
	}()
	return l
}

// twoDatacenters returns a cluster and a single process that name each other, and the link to the second.
func twoDatacenters(t *testing.T) (east, west *process, toWest *link) {
	toEast, toWest := newLink(t), newLink(t)
	remotes := []string{"east=" + toEast.Addr().String(), "west=" + toWest.Addr().String()}
	add := newCluster(t, 3, func(c *Config) { c.Cluster.Datacenter, c.Cluster.Remotes = "east", remotes })
	add(roleRealtime, roleHistorical)
	east = add(roleGateway, roleFederator)
	west = launch(t, func(c *Config) { c.Cluster.Datacenter, c.Cluster.Remotes = "west", remotes })
	toEast.target.Store(new(east.PeerAddr()))
	toWest.target.Store(new(west.PeerAddr()))
	return east, west, toWest
}

func TestDatacentersSelectAndGroup(t *testing.T) {
	t.Parallel()
	east, west, toWest := twoDatacenters(t)
	east.push("web", 3000)
	west.push("web", 60000)
	west.mustFlush()
	west.push("db", 7)
	for _, p := range []*process{east, west} {
		p.want(countAll, "=63007")
		p.want(countEach, "east=3000", "west=60007")
		p.want(`sum(count_over_time({datacenter="west", app="db"}[1h]))`, "=7")
		p.want(`sum(count_over_time({datacenter="north"}[1h]))`)
		values := given(p.queries().LabelValues(t.Context(), &queryv1.LabelValuesRequest{Name: "datacenter"}))(t).GetValues()
		if !slices.Equal(values, []string{"east", "west"}) {
			t.Errorf("the label has the values %q", values)
		}
	}
	if n := toWest.bytes.Load(); n > 8<<10 {
		t.Errorf("counts moved %d bytes", n)
	}
}

func TestLinesOfOneTimeAndStreamPageAcrossDatacenters(t *testing.T) {
	t.Parallel()
	east, west, _ := twoDatacenters(t)
	at := timestamppb.Now()
	for name, p := range map[string]*process{"east": east, "west": west} {
		p.send(&ingestv1.Stream{Labels: map[string]string{"app": "web"}, Entries: []*ingestv1.Entry{{Time: at, Line: name + "1"}, {Time: at, Line: name + "2"}}})
	}
	var lines []string
	var last *queryv1.Entry
	for req, i := (&queryv1.QueryRequest{Query: `{app="web"}`, Limit: 1, Forward: true}), 0; i == 0 || req.GetCursor() != ""; i++ {
		page := given([]*process{east, west}[i%2].queries().Query(t.Context(), req))(t)
		last = page.GetEntries()[0]
		lines, req.Cursor = append(lines, last.GetLabels()["datacenter"]+":"+last.GetLine()), page.GetNextCursor()
	}
	if want := []string{"east:east1", "east:east2", "west:west1", "west:west2"}; !slices.Equal(lines, want) {
		t.Errorf("got %q", lines)
	}
	around := given(east.queries().Context(t.Context(), &queryv1.ContextRequest{Cursor: last.GetCursor(), Before: 5}))(t)
	if before := around.GetBefore(); len(before) != 1 || before[0].GetLine() != "west1" {
		t.Errorf("the context leaves its datacenter: %v", around)
	}
}

func TestFieldCaseC3_AnUnreachableDatacenterFailsOrIsNamed(t *testing.T) {
	t.Parallel()
	east, west, _ := twoDatacenters(t)
	east.push("web", 6000)
	west.push("web", 3000)
	east.want(countAll, "=9000")
	west.stop()

	if got, _, err := east.instant(&queryv1.QueryRequest{Query: countAll}); connect.CodeOf(err) != connect.CodeUnavailable || !strings.Contains(err.Error(), "west") {
		t.Errorf("got %v, %v", got, err)
	}
	got, coverage, err := east.instant(&queryv1.QueryRequest{Query: countAll, AllowPartial: true})
	if err != nil || !slices.Equal(got, []string{"=6000"}) || !slices.Equal(coverage.GetMissing(), []string{"west"}) {
		t.Errorf("a partial result: %v, %v, %v", got, coverage, err)
	}
	east.want(`sum(count_over_time({datacenter="east"}[1h]))`, "=6000")

	// Several tenants' scans are cut short at the limit, and must have named it by then.
	both := queryv1connect.NewQueryServiceClient(wire.Client(wire.ClientConfig{Tenant: "default|other"}), east.url)
	page := given(both.Query(t.Context(), &queryv1.QueryRequest{Query: `{app="web"}`, Limit: 5, AllowPartial: true}))(t)
	if len(page.GetEntries()) != 5 || !slices.Equal(page.GetCoverage().GetMissing(), []string{"west"}) {
		t.Errorf("a partial page: %v", page)
	}

	// An answer with no place for a warning is never partial.
	for path, want := range map[string]string{
		"query":       `"warnings":["the result is partial: these datacenters cannot be read: west"]}`,
		"query_range": `"warnings":["the result is partial`,
		"labels":      "datacenter west cannot be read",
	} {
		query := url.Values{"allow_partial": {"true"}, "query": {map[string]string{"query": countAll, "query_range": `{app="web"}`}[path]}}
		res := given(http.DefaultClient.Do(given(http.NewRequestWithContext(t.Context(), http.MethodGet, east.url+"/loki/api/v1/"+path+"?"+query.Encode(), nil))(t)))(t)
		body := string(given(io.ReadAll(res.Body))(t))
		if _ = res.Body.Close(); !strings.Contains(body, want) {
			t.Errorf("%s: %s", path, body)
		}
	}
	if remotes := east.status().GetRemotes(); len(remotes) != 1 || remotes[0].GetError() == "" {
		t.Errorf("the status has %v", remotes)
	}
}

func TestAnAddressOfTheWrongDatacenterIsRefused(t *testing.T) {
	t.Parallel()
	east, _, toWest := twoDatacenters(t)
	toWest.target.Store(new(east.PeerAddr()))
	east.push("web", 1)
	if got, _, err := east.instant(&queryv1.QueryRequest{Query: countAll}); err == nil || !strings.Contains(err.Error(), `this is datacenter "east"`) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTailFollowsAllDatacentersAndResumesInAnother(t *testing.T) {
	t.Parallel()
	east, west, _ := twoDatacenters(t)
	cursor := ""
	for round, from := range []*process{east, west, east} {
		stream := given(from.queries().Tail(t.Context(), &queryv1.TailRequest{Query: `{app=~".+"}`, Cursor: cursor}))(t)
		stream.Receive() // the first response has no entries, and shows that the tail has begun
		var got, want []string
		for i := range 6 {
			app, name := fmt.Sprint("app", round, "-", i), []string{"east", "west"}[i%2]
			[]*process{east, west}[i%2].push(app, 1)
			want = append(want, name+":"+app+" 0")
		}
		for len(got) < len(want) && stream.Receive() {
			for _, e := range stream.Msg().GetEntries() {
				got = append(got, e.GetLabels()["datacenter"]+":"+e.GetLine())
			}
			cursor = stream.Msg().GetCursor()
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("round %d: got %q, %v", round, got, stream.Err())
		}
		east.mustFlush()
	}
}
