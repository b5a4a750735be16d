package stage

import (
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
)

// An Unwrapper takes a row's sample from a label. It belongs to one goroutine.
type Unwrapper struct {
	name       string
	conversion planv1.Conversion
	failure    string
	filters    []Stage
}

// CompileUnwrap compiles "| unwrap" and the label filters after it.
func CompileUnwrap(m *planv1.Unwrap) (*Unwrapper, error) {
	u := &Unwrapper{name: m.GetLabel(), conversion: m.GetConversion(), failure: conversionFailure(m.GetLabel(), m.GetConversion())}
	for _, f := range m.GetFilters() {
		filter, err := newLabelFilter(f)
		if err != nil {
			return nil, fault.Invalid.Wrap(err)
		}
		u.filters = append(u.filters, filter)
	}
	return u, nil
}

// Sample reports false if the label is missing or empty, or a filter drops the
// row. A value that does not convert gives 0 and sets SampleExtractionErr,
// which the filters see. The label stays in the row.
func (u *Unwrapper) Sample(r *Row) (float64, bool) {
	value := r.Get(u.name)
	if value == "" {
		return 0, false
	}
	sample, ok := Convert(u.conversion, value)
	if !ok {
		r.fail(SampleExtractionErr, u.failure)
	}
	return sample, ApplyAll(u.filters, r)
}
