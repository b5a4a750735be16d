//go:build external

package agent

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

var seed = flag.Uint64("seed", 1, "of the random rotations, crashes and outages")

// The pattern of one log covers its generations, and the other's does not.
const chaosConfig = `
clients: [{batchwait: 30ms, batchsize: 100000}]
scrape_configs:
  - static_configs:
      - labels: {service_name: wide, __path__: 'DIR/wide.log*'}
      - labels: {service_name: narrow, __path__: 'DIR/narrow.log'}
`

func TestMillionLinesOnceAndInOrder(t *testing.T) {
	const steps, linesPerStep = 100, 5000
	t.Log("seed", *seed)
	rng, dir, server := rand.New(rand.NewPCG(*seed, 0)), t.TempDir(), harness.Start(t)
	logs := []*numberedLog{{t: t, dir: dir, app: "wide"}, {t: t, dir: dir, app: "narrow"}}
	args := agentArgs(t, dir, server.URL, chaosConfig)
	agent := start(t, harness.Binary(t, "kerf-agent"), args...)
	for _, l := range logs {
		l.write(1)
		await(t, server, l.query(), l.line(1))
	}

	events := map[string]int{}
	agentDue, serverDue := -1, -1 // the step at which each comes back
	for step := range steps {
		for _, l := range logs {
			first := rng.IntN(linesPerStep)
			l.write(first)
			if rng.IntN(3) == 0 {
				events[l.rotate(rng, step)]++
			}
			l.write(linesPerStep - first)
		}
		time.Sleep(time.Duration(20+rng.IntN(150)) * time.Millisecond)
		if step > agentDue && rng.IntN(5) == 0 {
			agent.stop(syscall.SIGKILL)
			agentDue = min(step+rng.IntN(4), steps-1)
			events["agent killed"]++
		}
		if step > serverDue && rng.IntN(15) == 0 {
			server.Kill()
			serverDue = min(step+rng.IntN(8), steps-1)
			events["server killed"]++
		}
		if step == agentDue {
			agent = start(t, harness.Binary(t, "kerf-agent"), args...)
		}
		if step == serverDue {
			server.Restart()
		}
	}
	t.Log(events)

	for _, l := range logs {
		await(t, server, fmt.Sprintf("%s |= %q", l.query(), l.line(l.last)), l.line(l.last))
	}
	agent.stop(syscall.SIGTERM)
	for _, l := range logs {
		l.check(server.Kerf("query", "--forward", "--limit", "0", "-o", "raw", l.query()))
	}
}

// A numberedLog is a file of lines that count from 1.
type numberedLog struct {
	t        *testing.T
	dir, app string
	last     int
}

func (l *numberedLog) path() string      { return filepath.Join(l.dir, l.app+".log") }
func (l *numberedLog) query() string     { return fmt.Sprintf("{service_name=%q}", l.app) }
func (l *numberedLog) line(n int) string { return fmt.Sprintf("%s line %07d", l.app, n) }

func (l *numberedLog) write(n int) {
	var text strings.Builder
	for range n {
		l.last++
		text.WriteString(l.line(l.last) + "\n")
	}
	appendTo(l.t, l.path(), text.String())
}

// rotate rotates the log in some way, and names it. Nothing is written
// meanwhile, since copytruncate itself loses what comes between its two steps.
func (l *numberedLog) rotate(rng *rand.Rand, step int) string {
	mode := []string{"create", "nocreate", "copytruncate", "copytruncate", "dated"}[rng.IntN(5)]
	time.Sleep(10 * time.Millisecond) // generations are ordered by their times, which are coarse
	defer time.Sleep(10 * time.Millisecond)
	if mode == "dated" {
		must(l.t, os.Rename(l.path(), fmt.Sprintf("%s.20240101-%06d", l.path(), step)))
		return "renamed by date"
	}
	config := filepath.Join(l.dir, "logrotate.conf")
	must(l.t, os.WriteFile(config, fmt.Appendf(nil, "%s {\nrotate 100\ncompress\ndelaycompress\n%s\n}\n", l.path(), mode), 0o600))
	harness.Output(l.t, harness.Command(l.t, "logrotate", "--force", "--state", filepath.Join(l.dir, "logrotate.state"), config))
	return "logrotate " + mode
}

func (l *numberedLog) check(text string) {
	n := 0
	for line := range strings.Lines(text) {
		if n++; line != l.line(n)+"\n" {
			l.t.Fatalf("line %d is %q", n, line)
		}
	}
	if n != l.last {
		l.t.Fatalf("%s: %d lines, want %d", l.app, n, l.last)
	}
}
