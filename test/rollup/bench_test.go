package rollup

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
)

const (
	simulatedDays = 180
	simulatedApps = 50
	commitsPerDay = 8
	rowsPerCommit = 2500
)

// simulate ingests half a year with rollup running. One line in a hundred is up
// to three days late, and one in ten has a trace id. It returns one of the ids.
func simulate(m *machine) (id string) {
	rng, every := rand.New(rand.NewPCG(5, 5)), day/commitsPerDay
	streams := make([]labels.Set, simulatedApps)
	for i := range streams {
		streams[i] = labels.FromStrings(labels.App, fmt.Sprint("app", i))
	}
	info, failure := labels.FromStrings(labels.Level, "info"), labels.FromStrings(labels.Level, "error")
	for commit := range simulatedDays * commitsPerDay {
		rows, start := make([]row, rowsPerCommit), m.now().UnixNano()
		for i := range rows {
			r := &rows[i]
			r.stream, r.Time, r.Metadata = streams[i*simulatedApps/len(rows)], start+rng.Int64N(int64(every)), pick(rng, info, info, info, failure)
			r.Line = fmt.Sprintf(`{"msg":"served","path":"/items/%d","ms":%d}`, rng.IntN(1e6), rng.IntN(900))
			if rng.IntN(10) == 0 {
				trace := fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())
				if r.Line = `{"msg":"traced","trace_id":"` + trace + `"}`; commit == simulatedDays {
					id = trace
				}
			}
			if rng.IntN(100) == 0 {
				r.Time -= rng.Int64N(int64(3 * day))
			}
		}
		m.push(rows...)
		m.flush()
		m.wait(every)
		m.catchUp()
	}
	return id
}

// BenchmarkHalfAYear measures queries and a start over 180 days of 50 apps. Neither
// the result cache nor the partial cache is used.
func BenchmarkHalfAYear(b *testing.B) {
	m := newMachine(b).boot()
	id, stored := simulate(m), float64(m.fs.Used("/stripes"))

	b.Run("start", func(b *testing.B) {
		var sections int
		for b.Loop() {
			m.halt(m.fs.Kill())
			sections = len(must(m.boot().catalog.Snapshot(m.ctx)).Sections(tenant.Default, scan.Everything()))
		}
		b.ReportMetric(float64(sections), "sections")
		b.ReportMetric(float64(len(m.stripes())), "stripes")
		b.ReportMetric(stored/1e6, "MB")
	})
	warm := func(name string, run func()) {
		b.Run(name, func(b *testing.B) {
			m.bytesRead.Store(0)
			run()
			cold := m.bytesRead.Swap(0)
			for b.Loop() {
				run()
			}
			b.ReportMetric(100*float64(cold)/stored, "%read-cold")
			b.ReportMetric(100*float64(m.bytesRead.Load())/stored/float64(b.N), "%read")
		})
	}
	warm("trace id", func() {
		req := request(everything + ` |= "` + id + `"`)
		if req.NoCache = true; len(m.rowsOf(m.scanner, req)) != 1 {
			b.Fatal("the id was not found once")
		}
	})
	volume := must(logql.Parse(`sum by (detected_level) (count_over_time(` + everything + `[1d]))`))
	warm("volume by level", func() {
		result, _, err := query.New(m.scanner).Metric(m.ctx, volume, query.MetricParams{
			Start: epoch.UnixNano(), End: m.now().UnixNano(), Step: 24 * time.Hour, Options: query.Options{NoCache: true},
		})
		if err != nil || len(result.Series) != 2 {
			b.Fatalf("got %d series: %v", len(result.Series), err)
		}
	})
}
