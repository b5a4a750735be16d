package logql

import (
	"strconv"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

var opSymbols = map[planv1.Op]string{
	planv1.Op_OP_EQUAL: "=", planv1.Op_OP_NOT_EQUAL: "!=", planv1.Op_OP_MATCH: "=~", planv1.Op_OP_NOT_MATCH: "!~",
	planv1.Op_OP_LESS: "<", planv1.Op_OP_LESS_OR_EQUAL: "<=", planv1.Op_OP_GREATER: ">", planv1.Op_OP_GREATER_OR_EQUAL: ">=",
}

// FormatSelector returns the canonical text of a stream selector.
func FormatSelector(matchers []*planv1.Matcher) string {
	return "{" + join(matchers, ", ", formatMatcher) + "}"
}

// FormatStage returns the canonical text of a stage, with its leading "|" or operator.
func FormatStage(s *planv1.Stage) string {
	switch kind := s.GetKind().(type) {
	case *planv1.Stage_LineFilter:
		return formatLineFilter(kind.LineFilter)
	case *planv1.Stage_LabelFilter:
		return "| " + formatLabelFilter(kind.LabelFilter, precedenceOr)
	case *planv1.Stage_Json:
		return "| json" + formatExtractions(kind.Json.GetExtractions())
	case *planv1.Stage_Logfmt:
		return formatLogfmt(kind.Logfmt)
	case *planv1.Stage_Pattern:
		return "| pattern " + quote(kind.Pattern.GetPattern())
	case *planv1.Stage_Regexp:
		return "| regexp " + quote(kind.Regexp.GetRegexp())
	case *planv1.Stage_Unpack:
		return "| unpack"
	case *planv1.Stage_LineFormat:
		return "| line_format " + quote(kind.LineFormat.GetTemplate())
	case *planv1.Stage_LabelFormat:
		return "| label_format " + join(kind.LabelFormat.GetAssignments(), ",", formatAssignment)
	case *planv1.Stage_Drop:
		return "| drop " + join(kind.Drop.GetLabels(), ",", formatMatcher)
	case *planv1.Stage_Keep:
		return "| keep " + join(kind.Keep.GetLabels(), ",", formatMatcher)
	case *planv1.Stage_Decolorize:
		return "| decolorize"
	}
	return ""
}

func join[T any](items []T, separator string, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, separator)
}

func quote(text []byte) string { return strconv.Quote(string(text)) }

func formatMatcher(m *planv1.Matcher) string {
	if m.GetOp() == planv1.Op_OP_UNSPECIFIED {
		return m.GetName()
	}
	return m.GetName() + opSymbols[m.GetOp()] + quote(m.GetValue())
}

func formatLineFilter(f *planv1.LineFilter) string {
	sense, operator := "|", "= "
	if f.GetNegated() {
		sense = "!"
	}
	tests := join(f.GetTests(), " or ", func(t *planv1.LineTest) string {
		switch kind := t.GetKind().(type) {
		case *planv1.LineTest_Regexp:
			operator = "~ "
			return quote(kind.Regexp)
		case *planv1.LineTest_Pattern:
			operator = "> "
			return quote(kind.Pattern)
		case *planv1.LineTest_Ip:
			return formatAddresses(kind.Ip)
		}
		return quote(t.GetContains())
	})
	return sense + operator + tests
}

func formatAddresses(addresses string) string { return "ip(" + strconv.Quote(addresses) + ")" }

// formatLabelFilter adds parentheses if f binds more loosely than it may.
func formatLabelFilter(f *planv1.LabelFilter, loosest int) string {
	pair, op := f.GetAnd(), And
	switch kind := f.GetKind().(type) {
	case *planv1.LabelFilter_Text:
		return formatMatcher(kind.Text)
	case *planv1.LabelFilter_Number:
		return formatNumberTest(kind.Number)
	case *planv1.LabelFilter_Ip:
		if kind.Ip.GetNegated() {
			return kind.Ip.GetName() + "!=" + formatAddresses(kind.Ip.GetAddresses())
		}
		return kind.Ip.GetName() + "=" + formatAddresses(kind.Ip.GetAddresses())
	case *planv1.LabelFilter_Or:
		pair, op = kind.Or, Or
	case nil:
		return ""
	}
	text := formatLabelFilter(pair.GetLeft(), op.precedence()) + " " + string(op) + " " + formatLabelFilter(pair.GetRight(), op.precedence()+1)
	if op.precedence() < loosest {
		return "(" + text + ")"
	}
	return text
}

func formatNumberTest(t *planv1.NumberTest) string {
	text := t.GetName() + opSymbols[t.GetOp()]
	if t.GetOp() == planv1.Op_OP_EQUAL {
		text += "="
	}
	switch t.GetConversion() {
	case planv1.Conversion_CONVERSION_DURATION:
		return text + FormatDuration(durationOf(t.GetValue()))
	case planv1.Conversion_CONVERSION_BYTES:
		return text + formatSize(t.GetValue())
	default:
		return text + formatNumber(t.GetValue())
	}
}

func formatLogfmt(m *planv1.LogfmtParser) string {
	text := "| logfmt"
	if m.GetStrict() {
		text += " --strict"
	}
	if m.GetKeepEmpty() {
		text += " --keep-empty"
	}
	return text + formatExtractions(m.GetExtractions())
}

func formatExtractions(extractions []*planv1.Extraction) string {
	if len(extractions) == 0 {
		return ""
	}
	return " " + join(extractions, ",", func(e *planv1.Extraction) string { return e.GetLabel() + "=" + quote(e.GetSource()) })
}

func formatAssignment(a *planv1.LabelAssignment) string {
	if source := a.GetRename(); source != "" {
		return a.GetLabel() + "=" + source
	}
	return a.GetLabel() + "=" + quote(a.GetTemplate())
}

func formatUnwrap(u *planv1.Unwrap) string {
	switch u.GetConversion() {
	case planv1.Conversion_CONVERSION_DURATION:
		return "| unwrap duration(" + u.GetLabel() + ")"
	case planv1.Conversion_CONVERSION_BYTES:
		return "| unwrap bytes(" + u.GetLabel() + ")"
	default:
		return "| unwrap " + u.GetLabel()
	}
}
