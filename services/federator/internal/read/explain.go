package read

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/scan"
)

// A ScanReport is a plan that was run, and the work that each of its stages did.
type ScanReport struct {
	Plan  *planv1.Plan
	Stats Stats
}

// Explain lets ask make reads with a reader that bypasses caches, and reports
// their scans in order of their text.
func (r *Reader) Explain(ask func(*Reader) error) ([]ScanReport, error) {
	var (
		mu      sync.Mutex
		reports []ScanReport
	)
	recorder := scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		req = proto.CloneOf(req)
		req.Explain, req.NoCache = true, true
		began, work := time.Now(), new(scanv1.Stats)
		err := r.scanner.Scan(ctx, req, func(resp *scanv1.ScanResponse) error {
			scan.AddStats(work, resp.GetStats())
			return emit(resp)
		})
		mu.Lock()
		defer mu.Unlock()
		reports = append(reports, ScanReport{req.GetPlan(), Stats{Stats: work, Elapsed: time.Since(began)}})
		return err
	})
	err := ask(New(recorder, r.memory))
	slices.SortFunc(reports, func(a, b ScanReport) int { return strings.Compare(a.text(), b.text()) })
	return reports, err
}

func (s ScanReport) text() string {
	return logql.String(&logql.LogQuery{Selector: s.Plan.GetSelector(), Stages: s.Plan.GetStages()}) + string(s.Plan.GetExtraLabels())
}
