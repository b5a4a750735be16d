package rules

import (
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"text/template"
	"time"
)

// prometheusFuncs are the functions of Prometheus's template reference that line_format lacks.
var prometheusFuncs = template.FuncMap{
	"humanize":           ofNumber(humanize),
	"humanize1024":       ofNumber(humanize1024),
	"humanizeDuration":   ofNumber(humanizeDuration),
	"humanizePercentage": ofNumber(func(v float64) string { return fmt.Sprintf("%.4g%%", v*100) }),
	"humanizeTimestamp":  ofNumber(func(v float64) string { return time.UnixMilli(int64(v * 1000)).UTC().String() }),
	"toUpper":            strings.ToUpper,
	"toLower":            strings.ToLower,
	"safeHtml":           func(text string) string { return text },
	"stripPort": func(address string) string {
		if host, _, err := net.SplitHostPort(address); err == nil {
			return host
		}
		return address
	},
}

// ofNumber lets a format take any number, or a label that spells one.
func ofNumber(format func(float64) string) func(any) (string, error) {
	return func(arg any) (string, error) {
		v, err := strconv.ParseFloat(fmt.Sprint(arg), 64)
		if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprintf("%.4g", v), err
		}
		return format(v), nil
	}
}

func humanize(v float64) string {
	if v != 0 && math.Abs(v) < 1 {
		return scaled(v, 1e-3, "m u n p f a z y", func(size float64) bool { return size < 1 })
	}
	return scaled(v, 1000, "k M G T P E Z Y", func(size float64) bool { return size >= 1000 })
}

func humanize1024(v float64) string {
	return scaled(v, 1024, "ki Mi Gi Ti Pi Ei Zi Yi", func(size float64) bool { return size >= 1024 })
}

// scaled divides v by base, taking the next prefix each time, while its size calls for more.
func scaled(v, base float64, prefixes string, more func(size float64) bool) string {
	prefix := ""
	for next := range strings.FieldsSeq(prefixes) {
		if !more(math.Abs(v)) {
			break
		}
		v, prefix = v/base, next
	}
	return fmt.Sprintf("%.4g%s", v, prefix)
}

func humanizeDuration(seconds float64) string {
	if seconds < 0 {
		return "-" + humanizeDuration(-seconds)
	}
	if seconds < 60 {
		return humanize(seconds) + "s"
	}
	n := int64(seconds)
	text := fmt.Sprintf("%dd %dh %dm %ds", n/86400, n/3600%24, n/60%60, n%60)
	if short, ok := strings.CutPrefix(text, "0d "); ok {
		return strings.TrimPrefix(short, "0h ")
	}
	return text
}
