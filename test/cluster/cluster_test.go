//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == forwardCommand {
		panic(forward(os.Args[2], os.Args[3], os.Args[4]))
	}
	harness.Main(m)
}

// The parts share their servers, since Kafka is slow to start.
func TestCluster(t *testing.T) {
	b := startBackends(t)
	t.Run("steady", func(t *testing.T) {
		c := b.start(t)
		t.Run("conformance", c.testConformance)
		t.Run("status", c.testStatus)
		t.Run("rolling restart", c.testRollingRestart)
		t.Run("failover", c.testFailover)
	})
	t.Run("FieldCaseC2_KilledAtEachStepOfACommit", func(t *testing.T) { b.start(t, "--chunk-rows=40").testKilledInCommit(t) })
	t.Run("faults", func(t *testing.T) { testFaults(t, b) })
}

var allPassed = regexp.MustCompile(`(?m)^[1-9][0-9]* passed, 0 failed`)

func (c *cluster) testConformance(t *testing.T) {
	front, gateway := c.front(), c.with("gateway")[0]
	// The second front has each push flushed, so that historicals answer.
	flushing := proxy(func(*http.Request) string { return front })
	flushing.ModifyResponse = func(res *http.Response) error {
		if !isPush(res.Request.URL.Path) {
			return nil
		}
		flushed, err := gateway.HTTP.Do(gateway.Request(http.MethodPost, "/flush", ""))
		if err != nil {
			return err
		}
		return flushed.Body.Close()
	}
	for _, run := range [][2]string{{"api", front}, {"logql", front}, {"logql", serve(t, flushing)}} {
		out := harness.Output(t, harness.Command(t, "python3", harness.Shared(t, "conformance/"+run[0]+"/run.py"), "--url", run[1]))
		if !allPassed.MatchString(out) {
			t.Fatal(out)
		}
		t.Log(run[0], allPassed.FindString(out))
	}
}

func (c *cluster) testStatus(t *testing.T) {
	out := harness.Run(t, c.with("historical")[0].Command("status")).Stdout
	for _, n := range c.nodes {
		if !regexp.MustCompile(`(?m)^` + n.name + ` .*` + n.roles[0]).MatchString(out) {
			t.Errorf("kerf status lacks %s:\n%s", n.name, out)
		}
	}
}

func (c *cluster) testRollingRestart(t *testing.T) {
	w := c.startTraffic(t)
	for _, n := range c.nodes {
		w.awaitProgress(t)
		n.start()
	}
	w.finish(t)
	w.requireNoRefusals(t)
}

// A killed primary refuses connections. A frozen one, like one on a lost machine, says nothing at all.
func (c *cluster) testFailover(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		w := c.startTraffic(t)
		w.awaitProgress(t)
		primary := c.busyPrimary(t)
		check(t, syscall.Kill(primary.PID(), signal))
		time.Sleep(100 * time.Millisecond) // a signal takes effect only once its process runs
		began := time.Now()
		var all sync.WaitGroup
		for i := range writers {
			all.Go(func() {
				if err := w.checkLines(t.Context(), i); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		took := time.Since(began)
		if t.Logf("with a primary %s, queries took %s", name, took); signal == syscall.SIGKILL && took > 5*time.Second {
			t.Error("that is over 5s")
		}
		primary.Kill()
		primary.start()
		w.finish(t)
		w.requireNoRefusals(t)
	}
}

// busyPrimary returns a primary that has rows which are not yet committed, so that queries need it.
func (c *cluster) busyPrimary(t *testing.T) (busy *node) {
	time.Sleep(2 * time.Second) // until every federator has seen the leases as they are now
	c.awaitHealth()
	for _, p := range c.status().GetPartitions() {
		if p.GetEnd() > p.GetCommitted() {
			busy = c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == p.GetPrimary() })]
		}
	}
	if busy == nil {
		t.Fatal("no primary has uncommitted rows")
	}
	return busy
}

// Forty records are in a sealed chunk, and the next in a head, when the primaries
// die. Publishing a stripe and moving the offset are one transaction.
func (c *cluster) testKilledInCommit(t *testing.T) {
	gateway, federator := c.with("gateway")[0], c.with("federator")[0]
	for i, step := range []struct {
		relay *relay
		trap
	}{
		{c.store, trap{text: "PUT /"}}, {c.store, trap{text: "PUT /", after: true}},
		{c.catalog, trap{text: commitText}}, {c.catalog, trap{text: commitText, after: true}},
	} {
		app, want := fmt.Sprint("step", i), []string(nil)
		for n := range 41 {
			want = append(want, fmt.Sprint("record ", n+1))
			gateway.Push(harness.App(app), harness.Line(time.Now(), want[n]))
		}
		primaries, killed := c.with("realtime"), make(chan struct{})
		pids := []int{primaries[0].PID(), primaries[1].PID()}
		step.sprung = sync.OnceFunc(func() {
			for _, pid := range pids {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			close(killed)
		})
		step.relay.trap.Store(&step.trap)
		flushed := make(chan string)
		go func() { flushed <- flush(gateway) }()
		select {
		case <-killed:
		case outcome := <-flushed:
			t.Fatalf("step %d was never reached: %s", i, outcome)
		}
		step.relay.trap.Store(nil)
		for _, moment := range []string{"from the backup", "after the restart"} {
			if got := federator.Lines(`{app="` + app + `"}`); !slices.Equal(got, want) {
				t.Errorf("step %d, %s: %s", i, moment, strings.Join(got, ", "))
			}
			if moment == "from the backup" {
				for _, n := range primaries {
					n.Kill()
					n.start()
				}
				<-flushed
				gateway.Flush()
			}
		}
	}
}

// commitText is the query with which the driver ends a transaction.
const commitText = "commit\x00"

func flush(n *node) string {
	res, err := n.HTTP.Do(n.Request(http.MethodPost, "/flush", ""))
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	return res.Status
}
