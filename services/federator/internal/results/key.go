package results

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
)

// A Key names a result: the tenant, the plan and the data that it ran on. The
// hash is cryptographic, so no tenant can craft a plan that meets another's result.
type Key [sha256.Size]byte

// keyOf returns the key of a request on the named data.
func keyOf(req *scanv1.ScanRequest, data []byte) (Key, error) {
	sum := sha256.Sum256(data)
	tenant := sha256.Sum256([]byte(req.GetTenant()))
	text := append(append(make([]byte, 0, 512), sum[:]...), tenant[:]...)
	text, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(text, req.GetPlan())
	return sha256.Sum256(text), fault.Invalid.Wrap(err)
}

// Cacheable reports whether a request's result may be kept and shared. Exports
// and the steps of a live tail are not worth it, and should stream at once. Every
// sample of a quantile is too much to copy, and the engine's cache shares them.
func Cacheable(req *scanv1.ScanRequest) bool {
	plan := req.GetPlan()
	isExport := plan.GetRows() != nil && plan.GetRows().GetLimit() == 0
	isSamples := plan.GetAggregate().GetReduction() == planv1.Reduction_REDUCTION_VALUES
	return !req.GetNoCache() && !req.GetExplain() && !isExport && !isSamples && len(plan.GetArrivals()) == 0 &&
		!slices.ContainsFunc(plan.GetStages(), mayReadClock)
}

// mayReadClock reports whether a stage has a template that may call now.
func mayReadClock(s *planv1.Stage) bool {
	mentionsNow := func(template []byte) bool { return bytes.Contains(template, []byte("now")) }
	return mentionsNow(s.GetLineFormat().GetTemplate()) ||
		slices.ContainsFunc(s.GetLabelFormat().GetAssignments(), func(a *planv1.LabelAssignment) bool { return mentionsNow(a.GetTemplate()) })
}
