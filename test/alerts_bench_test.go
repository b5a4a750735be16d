package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/test/harness"
)

// BenchmarkAlertLatency reports the time from the push of a tenth matching line to its notification, at an interval of 1s.
func BenchmarkAlertLatency(b *testing.B) {
	h := startHook(b)
	s := harness.Start(b, "--alert-webhook", h.url)
	postGroup(b, &s.Client, `{name: g, interval: 1s, rules: [{alert: Ten, expr: 'sum by (app) (count_over_time({app=~".+"} |= "error" [1h])) >= 10'}]}`)
	var worst, total time.Duration
	for i := 0; b.Loop(); i++ {
		time.Sleep(time.Duration(i%10) * time.Second / 10) // meet every phase of the interval
		var pushed time.Time
		for range 10 {
			pushed = time.Now()
			s.Push(harness.App(fmt.Sprint("app", i)), harness.Line(pushed, "error"))
		}
		h.next(b, "firing")
		worst, total = max(worst, time.Since(pushed)), total+time.Since(pushed)
	}
	b.ReportMetric(worst.Seconds(), "worst-s")
	b.ReportMetric(total.Seconds()/float64(b.N), "mean-s")
}

// BenchmarkThousandRules reports the cores that a server uses for 1,000 different rules a minute.
// KERF_DUMP names a folder that the bench command's -dump has filled. An iteration takes a minute.
func BenchmarkThousandRules(b *testing.B) {
	pushes, _ := filepath.Glob(filepath.Join(os.Getenv("KERF_DUMP"), "*.push"))
	if len(pushes) == 0 {
		b.Skip("KERF_DUMP names no folder of push requests")
	}
	s := harness.Start(b, "--alert-webhook", startHook(b).url)
	for _, path := range pushes {
		body, err := os.ReadFile(path)
		if res := s.Post("/loki/api/v1/push", "application/x-protobuf", string(body)); err != nil || res.Status != http.StatusNoContent {
			b.Fatal(err, res)
		}
	}
	s.Flush()
	apps := strings.Fields(s.Kerf("labels", "service_name", "--since", "1y"))
	newest, err := s.Queries().Query(b.Context(), &queryv1.QueryRequest{Query: `{service_name=~".+"}`, Since: "1y", Limit: 1})
	if err != nil {
		b.Fatal(err)
	}
	// The offset puts the windows within the data.
	window := fmt.Sprintf("[5m] offset %dm", int(time.Since(newest.GetEntries()[0].GetTime().AsTime()).Minutes())+30)
	shapes := []string{
		`sum(count_over_time({service_name=%q} |= "error %d" %s)) > 0`,
		`sum by (detected_level) (rate({service_name=%q} != "probe %d" %s)) > 1000`,
		`sum by (status) (count_over_time({service_name=%q} | json | __error__="" | status >= %d %s)) > 10000`,
		`sum(count_over_time({service_name=%q} |~ "(?i)timeout|refused %d" %s)) > 10000`,
		`absent_over_time({service_name=%q} != "probe %d" %s)`,
	}
	for g := range 100 {
		text := fmt.Sprintf("name: g%d\nrules:\n", g)
		for i := g * 10; i < g*10+10; i++ {
			expr := fmt.Sprintf(shapes[i/len(apps)%len(shapes)], apps[i%len(apps)], i, window)
			text += fmt.Sprintf("  - {alert: R%d, expr: %q, for: 2m}\n", i, expr)
		}
		postGroup(b, &s.Client, text)
	}
	harness.Await(b, "each rule is evaluated", func() bool {
		time.Sleep(time.Second)
		return strings.Count(s.Get("/prometheus/api/v1/rules", nil).Body, `"health":"ok"`) == 1000
	})
	// Only after seven minutes do these rules look as far back as they ever will: ask for 8x.
	var cores float64
	for b.Loop() {
		before := cpuSeconds(b, s)
		time.Sleep(time.Minute)
		cores = (cpuSeconds(b, s) - before) / 60
	}
	b.ReportMetric(cores, "cores-in-last-minute")
}

var cpuMetric = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)

func cpuSeconds(b *testing.B, s *harness.Server) float64 {
	seconds, err := strconv.ParseFloat(cpuMetric.FindStringSubmatch(s.Get("/metrics", nil).Body)[1], 64)
	if err != nil {
		b.Fatal(err)
	}
	return seconds
}
