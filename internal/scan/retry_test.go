package scan_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/scan"
)

var errBroken = errors.New("broken")

// flaky has rows, or streams, 1 to 10. Its n-th call breaks after n of them.
func flaky() scan.Func {
	calls := 0
	return func(_ context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		calls++
		rows := req.GetPlan().GetRows()
		for sent, n := 0, rows.GetAfter().GetTime()+1; n <= 10 && (rows.GetLimit() == 0 || int64(sent) < rows.GetLimit()); n++ {
			r := &scanv1.ScanResponse{Streams: [][]byte{{byte(n)}}}
			if rows != nil {
				r = &scanv1.ScanResponse{Rows: []*scanv1.Row{{Place: &planv1.Place{Time: n}, Line: []byte{byte(n)}}}}
			}
			if err := emit(r); err != nil {
				return err
			}
			if sent++; sent == calls {
				return errBroken
			}
		}
		return nil
	}
}

func TestRetryEmitsEachPartOnce(t *testing.T) {
	all := []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
	plans := map[*planv1.Plan][]byte{{Output: &planv1.Plan_Streams{}}: all, {Output: &planv1.Plan_Rows{Rows: &planv1.Rows{}}}: all}
	for limit := 1; limit <= 10; limit++ {
		plans[&planv1.Plan{Output: &planv1.Plan_Rows{Rows: &planv1.Rows{Limit: int64(limit)}}}] = all[:limit]
	}
	for plan, want := range plans {
		var got []byte
		err := scan.Retry(t.Context(), flaky(), &scanv1.ScanRequest{Plan: plan}, func(r *scanv1.ScanResponse) error {
			for _, row := range r.GetRows() {
				got = append(got, row.GetLine()...)
			}
			got = append(got, slices.Concat(r.GetStreams()...)...)
			return nil
		}, func(error) bool { return true })
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%v: got %v, %v", plan, got, err)
		}
	}
}

func TestRetryStopsAtTheReceiversError(t *testing.T) {
	full := errors.New("full")
	req := &scanv1.ScanRequest{Plan: &planv1.Plan{Output: &planv1.Plan_Rows{Rows: &planv1.Rows{}}}}
	if err := scan.Retry(t.Context(), flaky(), req, func(*scanv1.ScanResponse) error { return full }, func(error) bool { return true }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
