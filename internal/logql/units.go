package logql

import (
	"math"
	"strconv"
	"strings"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stage"
)

const day = 24 * time.Hour

var durationUnits = []struct {
	name string
	size time.Duration
}{
	{"y", 365 * day}, {"w", 7 * day}, {"d", day},
	{"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond},
}

// ParseDuration reads whole numbers with the units y, w, d, h, m, s and ms,
// largest first, as in "1m30s". "0" needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	total, rest := time.Duration(0), text
	for _, unit := range durationUnits {
		digits := span(rest, 0, isDigit)
		end := span(rest, digits, func(c rune) bool { return !isDigit(c) })
		if digits == 0 || rest[digits:end] != unit.name {
			continue
		}
		n, err := strconv.ParseInt(rest[:digits], 10, 64)
		if err != nil || time.Duration(n) > (math.MaxInt64-total)/unit.size {
			return 0, fault.Invalid.Errorf("the duration %.40q is longer than 292 years", text)
		}
		total, rest = total+time.Duration(n)*unit.size, rest[end:]
	}
	if rest != "" || text == "" {
		return 0, fault.Invalid.Errorf("%.40q is not a duration: write whole numbers with the units y, w, d, h, m, s or ms, largest first, as in 1m30s", text)
	}
	return total, nil
}

// FormatDuration spells d as ParseDuration reads it or, if d is no whole number
// of milliseconds, as Go does. A negative d has a sign.
func FormatDuration(d time.Duration) string {
	if d == 0 || d%time.Millisecond != 0 {
		return d.String()
	}
	var text []byte
	if d < 0 {
		text, d = append(text, '-'), -d
	}
	for _, unit := range durationUnits {
		// 90d reads better than 12w6d.
		if d >= unit.size && (unit.size <= day || d%unit.size == 0) {
			text = append(strconv.AppendInt(text, int64(d/unit.size), 10), unit.name...)
			d %= unit.size
		}
	}
	return string(text)
}

// parseAnyDuration also takes Go's fractions and small units, as in "1.5s" and "900us".
func parseAnyDuration(text string) (time.Duration, bool) {
	d, err := ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text)
	}
	return d, err == nil
}

// durationOf undoes time.Duration.Seconds.
func durationOf(seconds float64) time.Duration {
	whole, fraction := math.Modf(math.Abs(seconds))
	d := time.Duration(whole) * time.Second
	d += min(time.Duration(math.Round(fraction*float64(time.Second))), math.MaxInt64-d)
	if seconds < 0 {
		return -d
	}
	return d
}

// parseSize is stricter than the conversion of a label's value: the letter
// case must be right, since "1m" is a minute and "1mb" could be a slip.
func parseSize(text string) (float64, bool) {
	if strings.Trim(text, "0123456789.kKMGTPEiB") != "" {
		return 0, false
	}
	return stage.Convert(planv1.Conversion_CONVERSION_BYTES, text)
}

// formatSize spells a whole number of bytes in the unit that makes it shortest.
func formatSize(size float64) string {
	best, bestUnit := size, "B"
	for i, prefix := range []string{"k", "M", "G", "T", "P"} {
		for name, unit := range map[string]float64{
			prefix + "B":                   math.Pow10(3 * (i + 1)),
			strings.ToUpper(prefix) + "iB": math.Ldexp(1, 10*(i+1)),
		} {
			if math.Mod(size, unit) == 0 && size/unit < best {
				best, bestUnit = size/unit, name
			}
		}
	}
	return strconv.FormatFloat(best, 'f', -1, 64) + bestUnit
}
