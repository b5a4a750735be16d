//go:build cluster

package backends

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
	"github.com/kerflog/kerf/test/servers"
)

const storeDelay = 30 * time.Millisecond

// BenchmarkColdQueries runs queries on a new process with an empty disk cache,
// over a store that answers each read storeDelay late. $KERF_PUSHES is a folder
// of Loki push requests of the last week, as *.push, with a JSON app "checkout".
func BenchmarkColdQueries(b *testing.B) {
	pushes, _ := filepath.Glob(filepath.Join(os.Getenv("KERF_PUSHES"), "*.push"))
	if len(pushes) == 0 {
		b.Skip("set KERF_PUSHES to a folder of push requests")
	}
	s3 := servers.S3(b)
	slow := relay(b, s3.Addr, func(_ net.Conn, sent []byte) {
		if bytes.HasPrefix(sent, []byte("GET /")) {
			time.Sleep(storeDelay)
		}
	})
	s := harness.Start(b, "--store", strings.Replace(s3.NewBucket(b), s3.Addr, slow, 1))
	for _, name := range pushes {
		body, err := os.ReadFile(name)
		check(b, err)
		if res := s.Post("/loki/api/v1/push", "application/x-protobuf", string(body)); res.Status != http.StatusNoContent {
			b.Fatalf("%s: %s", name, res.Body)
		}
	}
	s.Flush()
	stored := counter(s, "kerf_realtime_stored_bytes_total")
	b.Logf("%.0f MB are stored", stored/1e6)

	// The id is the oldest, which a query from the newest end finds last.
	span := url.Values{"since": {"168h"}, "limit": {"1"}, "query": {`{app="checkout"} | json | trace_id != ""`}}
	last, _ := firstLine(b, s, span)
	span.Set("direction", "forward")
	first, line := firstLine(b, s, span)
	id := regexp.MustCompile(`"trace_id":"(\w+)"`).FindStringSubmatch(line)[1]

	for _, q := range [][2]string{
		{"id in a field", `{app="checkout"} | json | trace_id="` + id + `"`},
		{"id anywhere", `{app=~".+"} |= "` + id + `"`},
		{"group by fields", `sum by (route, status) (count_over_time({app="checkout"} | json | route!="" [5m]))`},
	} {
		b.Run(q[0], func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				s.Stop()
				check(b, os.RemoveAll(filepath.Join(s.DataDir, "cache")))
				s.Restart()
				b.StartTimer()
				res := s.Get("/loki/api/v1/query_range", url.Values{"query": {q[1]}, "start": {first}, "end": {last}, "step": {"300"}})
				if res.Status != http.StatusOK || !strings.Contains(res.Body, `"values"`) {
					b.Fatalf("%.200s", res.Body)
				}
			}
			b.ReportMetric(100*counter(s, `kerf_disk_cache_read_bytes_total{source="store"}`)/stored, "%fetched")
			b.ReportMetric(counter(s, "kerf_disk_cache_requests_total"), "requests")
		})
	}
}

func firstLine(b *testing.B, s *harness.Server, params url.Values) (timestamp, line string) {
	var answer struct {
		Data struct{ Result []struct{ Values [][]string } }
	}
	body := s.Get("/loki/api/v1/query_range", params).Body
	if err := json.Unmarshal([]byte(body), &answer); err != nil || len(answer.Data.Result) == 0 {
		b.Fatalf("%v: %.200s", err, body)
	}
	value := answer.Data.Result[0].Values[0]
	return value[0], value[1]
}

// counter returns the sum of the series whose names begin with prefix.
func counter(s *harness.Server, prefix string) (sum float64) {
	for line := range strings.Lines(s.Get("/metrics", nil).Body) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			n, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += n
		}
	}
	return sum
}
