package stage

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"
	_ "time/tzdata" // toDateInZone must answer alike on machines without zone files

	"github.com/Masterminds/sprig/v3"
	"github.com/spf13/cast"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

// The functions that read more than their arguments.
const (
	lineFunc      = "__line__"
	timestampFunc = "__timestamp__"
	nowFunc       = "now"
)

// pureFuncs are the functions that need no metering. Most are sprig's; its
// others are left out because they read the environment or the network.
var pureFuncs = sync.OnceValue(func() template.FuncMap {
	funcs := template.FuncMap{
		"Trim": strings.Trim, "TrimLeft": strings.TrimLeft, "TrimRight": strings.TrimRight,
		"TrimPrefix": strings.TrimPrefix, "TrimSuffix": strings.TrimSuffix, "TrimSpace": strings.TrimSpace,

		"round":            round,
		"bytes":            converter(planv1.Conversion_CONVERSION_BYTES),
		"duration":         converter(planv1.Conversion_CONVERSION_DURATION),
		"duration_seconds": converter(planv1.Conversion_CONVERSION_DURATION),

		nowFunc:           func() time.Time { return time.Now().UTC() },
		"toDate":          func(layout, text string) time.Time { return parseTime(layout, text, time.UTC) },
		"unixEpochMillis": func(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) },
		"unixEpochNanos":  func(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) },
		"unixToTime":      unixToTime,
	}
	all := sprig.TxtFuncMap()
	for name := range strings.FieldsSeq(`trim trimAll trimPrefix trimSuffix trunc substr default contains hasPrefix hasSuffix
		int float64 add sub mul div mod addf subf mulf divf max min maxf minf ceil floor unixEpoch`) {
		funcs[name] = all[name]
	}
	return funcs
})

// funcs returns every function that a template may call, beside text/template's own.
func (e *templateEnv) funcs() template.FuncMap {
	funcs := e.textFuncs()
	maps.Copy(funcs, pureFuncs())
	funcs[lineFunc] = func() string { return e.row.Line }
	funcs[timestampFunc] = func() time.Time { return time.Unix(0, e.row.Time).UTC() }
	funcs["date"] = e.date
	funcs["toDateInZone"] = e.toDateInZone
	funcs["fromJson"] = e.fromJSON
	return funcs
}

func converter(c planv1.Conversion) func(string) (float64, error) {
	failure := errors.New(conversionFailure("the argument", c))
	return func(text string) (float64, error) {
		if n, ok := Convert(c, text); ok {
			return n, nil
		}
		return 0, failure
	}
}

// round rounds away from zero from a fraction of 0.5, or of from[0]. Sprig's
// takes every negative number down: -1.1 to -2.
func round(value any, places int, from ...float64) float64 {
	threshold := 0.5
	if len(from) > 0 {
		threshold = from[0]
	}
	n, scale := cast.ToFloat64(value), math.Pow10(places)
	whole, fraction := math.Modf(math.Abs(n) * scale)
	if fraction > 0 && fraction >= threshold {
		whole++
	}
	if whole == 0 {
		return 0
	}
	return math.Copysign(whole/scale, n)
}

// fromJSON returns nil for text that is not JSON.
func (e *templateEnv) fromJSON(text string) (any, error) {
	const costPerByte = 4
	if err := e.spend(costPerByte * len(text)); err != nil {
		return nil, err
	}
	var value any
	_ = json.Unmarshal([]byte(text), &value) // which checks all the text before it stores anything
	return value, nil
}

// date formats a time, or a number of seconds. Times are in UTC throughout,
// so that an answer does not depend on the node that gave it.
func (e *templateEnv) date(layout string, when any) (string, error) {
	t, ok := when.(time.Time)
	if !ok {
		seconds, err := cast.ToInt64E(when)
		if err != nil {
			return "", errors.New("the argument is neither a time nor a number of seconds")
		}
		t = time.Unix(seconds, 0)
	}
	return e.made(t.UTC().Format(layout))
}

func (e *templateEnv) toDateInZone(layout, zone, text string) (time.Time, error) {
	location, err := cached(&e.zones, zone, func(name string) (*time.Location, error) {
		if location, err := time.LoadLocation(name); err == nil && location != time.Local {
			return location, nil
		}
		return time.UTC, nil
	})
	return parseTime(layout, text, location), err
}

// parseTime returns the zero time for text that does not fit the layout.
func parseTime(layout, text string, location *time.Location) time.Time {
	t, _ := time.ParseInLocation(layout, text, location)
	return t
}

// unixToTime tells the unit of a Unix time by its number of digits.
func unixToTime(text string) (time.Time, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}, errors.New("the argument is not a whole number")
	}
	switch len(text) {
	case 5:
		return time.Unix(n*24*60*60, 0).UTC(), nil
	case 10:
		return time.Unix(n, 0).UTC(), nil
	case 13:
		return time.UnixMilli(n).UTC(), nil
	case 16:
		return time.UnixMicro(n).UTC(), nil
	case 19:
		return time.Unix(0, n).UTC(), nil
	}
	return time.Time{}, fmt.Errorf("the argument has %d digits, not 5 (days), 10 (seconds), 13, 16 or 19", len(text))
}
