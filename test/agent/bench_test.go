//go:build external

package agent

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/kerflog/kerf/test/harness"
)

const (
	benchFiles, benchFileBytes = 4, 128 << 20
	// lastWords ends each file, so that one receiver can tell when either agent is done.
	lastWords = "this file ends here"

	jsonStages = `[json: {expressions: {time: , level: , trace_id: , status: http.status}},
      timestamp: {source: time, format: RFC3339Nano}, labels: {level: }, structured_metadata: {trace_id: , status: }]`
)

// BenchmarkTail has each agent ship the same files, with its default settings,
// to a receiver that only decompresses. MB/cpu-s counts the agent's user and
// system time from start to exit, so other load barely moves it; MB/s is by the clock.
// vlagent parses JSON lines unasked.
func BenchmarkTail(b *testing.B) {
	for format, line := range map[string]func(*rand.Rand, string) string{"plain": plainLine, "json": jsonLine} {
		b.Run(format, func(b *testing.B) {
			glob := writeLogs(b, line)
			kerf := func(stages string) func(dir, url string) []string {
				return func(dir, url string) []string {
					config := fmt.Sprintf("scrape_configs: [{static_configs: [labels: {__path__: '%s'}], pipeline_stages: %s}]", glob, stages)
					return agentArgs(b, dir, url, config)
				}
			}
			tail(b, "kerf-agent", harness.Binary(b, "kerf-agent"), kerf("[]"))
			if format == "json" {
				tail(b, "kerf-agent-parsing", harness.Binary(b, "kerf-agent"), kerf(jsonStages))
			}
			tail(b, "vlagent", "vlagent", func(dir, url string) []string {
				return []string{"-httpListenAddr=127.0.0.1:0", "-tmpDataPath", dir, "-fileCollector.glob", glob, "-remoteWrite.url", url + "/insert/native"}
			})
		})
	}
}

func tail(b *testing.B, name, program string, args func(dir, url string) []string) {
	b.Run(name, func(b *testing.B) {
		var cpu time.Duration
		b.SetBytes(benchFiles * benchFileBytes)
		for b.Loop() {
			url, done := receiver(b, benchFiles)
			p := start(b, program, args(b.TempDir(), url)...)
			done()
			b.StopTimer()
			p.stop(syscall.SIGTERM)
			cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
			b.StartTimer()
		}
		b.ReportMetric(float64(b.N)*benchFiles*benchFileBytes/1e6/cpu.Seconds(), "MB/cpu-s")
	})
}

// BenchmarkIdle follows 5,000 files that were read and are not written to. It needs Linux's /proc.
func BenchmarkIdle(b *testing.B) {
	const files = 5000
	for layout, name := range map[string]string{"one-folder": "logs/all/app-%d.log", "folder-each": "logs/%d/app.log"} {
		b.Run(layout, func(b *testing.B) {
			dir := b.TempDir()
			for i := range files {
				appendTo(b, filepath.Join(dir, fmt.Sprintf(name, i)), lastWords+"\n")
			}
			url, done := receiver(b, files)
			p := start(b, harness.Binary(b, "kerf-agent"), "--addr", url, "--app", "idle", "--state-dir", dir+"/state", dir+"/logs/*/*.log")
			done()
			time.Sleep(5 * time.Second)
			before := cpuSeconds(b, p)
			for b.Loop() {
				time.Sleep(20 * time.Second)
			}
			b.ReportMetric(100*(cpuSeconds(b, p)-before)/b.Elapsed().Seconds(), "%core")
			b.ReportMetric(procNumber(b, p, "status", "VmHWM:", 0)*1024/1e6, "peak-MB")
		})
	}
}

func cpuSeconds(b *testing.B, p process) float64 {
	const utime, stime, ticksPerSecond = 11, 12, 100
	return (procNumber(b, p, "stat", ")", utime) + procNumber(b, p, "stat", ")", stime)) / ticksPerSecond
}

// procNumber returns a field of a process's file in /proc, counting from some text.
func procNumber(b *testing.B, p process, file, after string, field int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, file))
	must(b, err)
	_, rest, _ := strings.Cut(string(text), after)
	n, err := strconv.ParseFloat(strings.Fields(rest)[field], 64)
	must(b, err)
	return n
}

// receiver acknowledges every request. done waits until the ends of so many files have come.
func receiver(b *testing.B, files int) (url string, done func()) {
	var mu sync.Mutex
	var body bytes.Buffer
	snappy := s2.NewReader(nil)
	zstandard, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	must(b, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var text io.Reader = snappy
		if snappy.Reset(r.Body); r.Header.Get("Content-Encoding") == "zstd" {
			text = zstandard
			_ = zstandard.Reset(r.Body) // an error comes again from Read
		}
		body.Reset()
		if _, err := body.ReadFrom(text); err != nil {
			b.Error(err)
		}
		files -= bytes.Count(body.Bytes(), []byte(lastWords))
		w.Header().Set("Content-Type", "application/proto")
	}))
	b.Cleanup(server.Close)
	return server.URL, func() {
		harness.Await(b, "the end of every file", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return files <= 0
		})
	}
}

func writeLogs(b *testing.B, line func(*rand.Rand, string) string) (glob string) {
	dir, rng := b.TempDir(), rand.New(rand.NewPCG(1, 1))
	messages := []string{"request served", "cache miss, asking the origin", "upstream timed out after 3 attempts", "order placed"}
	for i := range benchFiles {
		f, err := os.Create(filepath.Join(dir, fmt.Sprintf("app-%d.log", i)))
		must(b, err)
		w := bufio.NewWriter(f)
		for size := 0; size < benchFileBytes; {
			n, _ := w.WriteString(line(rng, messages[rng.IntN(len(messages))])) // Flush reports errors
			size += n
		}
		_, _ = w.WriteString(line(rng, lastWords))
		must(b, errors.Join(w.Flush(), f.Sync(), f.Close()))
	}
	return filepath.Join(dir, "*.log")
}

func plainLine(rng *rand.Rand, message string) string {
	return fmt.Sprintf("%s %s [worker-%d] 10.0.%d.%d GET /api/v1/orders/%d %d %dms trace=%016x%016x %s\n",
		time.Now().UTC().Format(time.RFC3339Nano), level(rng), rng.IntN(16), rng.IntN(8), rng.IntN(256),
		rng.IntN(1e6), status(rng), rng.IntN(900), rng.Uint64(), rng.Uint64(), message)
}

func jsonLine(rng *rand.Rand, message string) string {
	return fmt.Sprintf(`{"time":%q,"level":%q,"msg":%q,"client":"10.0.%d.%d","http":{"method":"GET","path":"/api/v1/orders/%d","status":%d},"duration_ms":%d,"trace_id":"%016x%016x"}`+"\n",
		time.Now().UTC().Format(time.RFC3339Nano), level(rng), message, rng.IntN(8), rng.IntN(256),
		rng.IntN(1e6), status(rng), rng.IntN(900), rng.Uint64(), rng.Uint64())
}

func level(rng *rand.Rand) string {
	return []string{"info", "info", "info", "warn", "error"}[rng.IntN(5)]
}

func status(rng *rand.Rand) int { return []int{200, 200, 200, 404, 503}[rng.IntN(5)] }
