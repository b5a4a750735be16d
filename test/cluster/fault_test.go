//go:build cluster

package cluster

import (
	"flag"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kerflog/kerf/internal/journal/kafka/kafkatest"
	"github.com/kerflog/kerf/test/harness"
	"github.com/kerflog/kerf/test/servers"
)

var (
	faultCount = flag.Int("faults", 14, "how many faults to inject")
	faultSeed  = flag.Uint64("seed", 1, "the seed that picks the faults, their victims and their lengths")
)

// A fault breaks something, calls wait, and mends it. It does not wait for the
// cluster to recover fully, so the next often falls into a rebalance or a replay.
type fault struct {
	name   string
	inject func(wait func())
}

func testFaults(t *testing.T, b backends) {
	c := b.start(t, "--commit-age=1s", "--kafka-routing-delay=15s")
	rng, w := rand.New(rand.NewPCG(*faultSeed, 0)), c.startTraffic(t)
	// Dealing from a deck brings each kind once before any comes twice.
	var deck []fault
	for i := 0; i < *faultCount && !t.Failed(); i++ {
		if len(deck) == 0 {
			deck = slices.Concat(c.nodeFaults(rng), c.serverFaults())
			rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		// Some outlast the pings between nodes, and a few Kafka's session.
		length := []time.Duration{0, 0, 200, 500, 1000, 1500, 3500, 7000}[rng.IntN(8)] * time.Millisecond
		t.Logf("fault %d of seed %d: %s for %s", i+1, *faultSeed, deck[0].name, length)
		deck[0].inject(func() { time.Sleep(length) })
		deck = deck[1:]
		w.awaitProgress(t)
	}
	w.finish(t)
}

func (c *cluster) nodeFaults(rng *rand.Rand) (faults []fault) {
	var roles []string
	for _, n := range c.nodes {
		roles = append(roles, n.roles[0])
	}
	for _, role := range slices.Compact(roles) {
		nodes := c.with(role)
		n := nodes[rng.IntN(len(nodes))]
		faults = append(faults,
			fault{"kill -9 " + n.name, func(wait func()) { n.Kill(); wait(); n.start() }},
			fault{"stop " + n.name, func(wait func()) { n.Stop(); wait(); n.start() }},
			fault{"pause " + n.name, func(wait func()) {
				check(c.t, syscall.Kill(n.PID(), syscall.SIGSTOP))
				wait()
				check(c.t, syscall.Kill(n.PID(), syscall.SIGCONT))
			}},
		)
	}
	return faults
}

func (c *cluster) serverFaults() []fault {
	t := c.t
	kill := func(p *servers.Process) func(func()) {
		return func(wait func()) { p.Kill(t); wait(); p.Restart(t) }
	}
	pause := func(p *servers.Process) func(func()) {
		return func(wait func()) { p.Pause(t); wait(); p.Resume(t) }
	}
	cut := func(r *relay, text string, after bool) func(func()) {
		return func(wait func()) {
			var sprung atomic.Bool
			r.trap.Store(&trap{text, after, func() { sprung.Store(true) }})
			wait()
			harness.Await(t, "a request to break", sprung.Load)
			r.trap.Store(nil)
		}
	}
	return []fault{
		{"kill -9 Kafka", kill(c.kafka)}, {"pause Kafka", pause(c.kafka)},
		{"kill -9 PostgreSQL", kill(c.postgres.Process)}, {"pause PostgreSQL", pause(c.postgres.Process)},
		{"fail the store's requests", cut(c.store, " HTTP/1.1\r\n", false)},
		{"lose the answers to uploads", cut(c.store, "PUT /", true)},
		{"lose the answers to commits", cut(c.catalog, commitText, true)},
		{"add a partition", func(wait func()) {
			admin := kadm.NewClient(kafkatest.Client(t, []string{c.kafka.Addr}))
			check(t, must(admin.CreatePartitions(t.Context(), 1, c.topic))(t).Error())
			wait()
		}},
	}
}
