// Package stage defines every step of a LogQL pipeline, once, on a whole line.
//
// A [Row] holds one entry while it passes through the stages: its time, its
// line and its labels. A [Stage] reads and changes the row and says whether it
// stays. This is the meaning of a query; any faster path must agree with it.
//
// A stage that cannot do its job keeps the row and sets the labels __error__
// and __error_details__. The details never quote the line, so lines of one
// shape fail alike.
//
// Compiled stages keep scratch space and belong to one goroutine. Once warm,
// none but regexp and templates with functions allocates.
//
// [JSONScanner] and [LogfmtScanner] are the parsers' own scanners, for code
// that wants a line's fields without a pipeline.
package stage

import (
	"errors"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
)

// The values of the __error__ label.
const (
	JSONParserErr       = "JSONParserErr"
	LogfmtParserErr     = "LogfmtParserErr"
	LabelFilterErr      = "LabelFilterErr"
	TemplateFormatErr   = "TemplateFormatErr"
	SampleExtractionErr = "SampleExtractionErr"
)

// A Stage is one compiled step of a pipeline.
type Stage interface {
	// Apply changes the row and reports whether it stays.
	Apply(r *Row) (keep bool)
}

// Compile returns a stage that builds every label. Its errors are fault.Invalid.
func Compile(s *planv1.Stage) (Stage, error) {
	compiled, err := compile(s, Needs{All: true})
	return compiled, fault.Invalid.Wrap(err)
}

// CompileAll compiles a pipeline, one Stage for each message. Parsers skip the
// labels that neither a following stage nor the caller, as told by later, reads.
// Which rows stay, their lines and their error labels are as with Compile.
func CompileAll(stages []*planv1.Stage, later Needs) ([]Stage, error) {
	compiled := make([]Stage, len(stages))
	for i, s := range slices.Backward(stages) {
		var err error
		if compiled[i], err = compile(s, later); err != nil {
			return nil, fault.Invalid.Wrap(err)
		}
		later = later.before(s)
	}
	return compiled, nil
}

// ApplyAll passes the row through the stages and reports whether it stays.
func ApplyAll(stages []Stage, r *Row) bool {
	for _, s := range stages {
		if !s.Apply(r) {
			return false
		}
	}
	return true
}

func compile(s *planv1.Stage, later Needs) (Stage, error) {
	switch kind := s.GetKind().(type) {
	case *planv1.Stage_LineFilter:
		return newLineFilter(kind.LineFilter)
	case *planv1.Stage_LabelFilter:
		return newLabelFilter(kind.LabelFilter)
	case *planv1.Stage_Json:
		if paths := kind.Json.GetExtractions(); len(paths) > 0 {
			return newJSONPaths(paths)
		}
		return &jsonParser{wanted: wantedBy(later)}, nil
	case *planv1.Stage_Logfmt:
		return newLogfmtParser(kind.Logfmt, wantedBy(later))
	case *planv1.Stage_Pattern:
		return newPatternParser(kind.Pattern.GetPattern(), wantedBy(later))
	case *planv1.Stage_Regexp:
		return newRegexpParser(string(kind.Regexp.GetRegexp()), wantedBy(later))
	case *planv1.Stage_Unpack:
		return &unpackParser{}, nil
	case *planv1.Stage_LineFormat:
		return newLineFormat(kind.LineFormat)
	case *planv1.Stage_LabelFormat:
		return newLabelFormat(kind.LabelFormat)
	case *planv1.Stage_Drop:
		return newDrop(kind.Drop)
	case *planv1.Stage_Keep:
		return newKeep(kind.Keep)
	case *planv1.Stage_Decolorize:
		return decolorize{}, nil
	}
	return nil, errors.New("unknown kind of stage")
}
