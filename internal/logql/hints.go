package logql

import (
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/spelling"
)

var stageNames = strings.Fields("json logfmt pattern regexp unpack line_format label_format drop keep decolorize unwrap")

// fromPromQL says what takes the place of PromQL's best-known functions.
var fromPromQL = map[string]string{
	"increase":           "count_over_time counts lines, and sum_over_time adds up a label",
	"irate":              "use rate with a short range",
	"absent":             "use absent_over_time",
	"quantile":           "use quantile_over_time",
	"histogram_quantile": "use quantile_over_time on an unwrapped label",
	"count_values":       "group by the label, as in sum by (status) (count_over_time(...))",
}

// misplacedHint guesses why a token stands where it cannot.
func misplacedHint(t token) string {
	switch {
	case t.kind == tokenKeyword && slices.Contains(stageNames, t.value):
		return `: a stage needs a "|" before it`
	case t.is("["):
		return `: a range belongs once, after the log query within a function, as in rate({app="web"}[5m])`
	case t.is("offset"):
		return ": offset comes right after a range, as in [5m] offset 1h"
	case t.is("|") || lineFilterOps[t.text] != lineFilterOp{}:
		return ": stages come right after the selector"
	case t.is("="):
		return `: compare numbers with "=="`
	case t.is("group_left") || t.is("group_right"):
		return ": it needs on (...) or ignoring (...) before it"
	}
	return ""
}

func functionHint(name string) string {
	if instead, ok := fromPromQL[name]; ok {
		return "; " + instead
	}
	names := []string{vectorFunc, labelReplaceFunc}
	for op := range rangeRules {
		names = append(names, string(op))
	}
	for _, op := range vectorOps {
		names = append(names, string(op))
	}
	slices.Sort(names)
	return didYouMean(name, names, "")
}

func stageHint(name string) string {
	return didYouMean(name, stageNames, `; write one of `+strings.Join(stageNames, ", ")+`, or a label filter such as status="500"`)
}

func didYouMean(word string, candidates []string, otherwise string) string {
	if nearest, ok := spelling.Nearest(word, candidates); ok {
		return "; did you mean " + nearest + "?"
	}
	return otherwise
}
