package stamp

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseParam reads a time in a request of Loki's API: an integer of up to ten characters
// as seconds, a longer one as nanoseconds, a decimal as seconds to the millisecond, and the rest as RFC 3339.
func ParseParam(text string) (time.Time, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		if len(text) <= 10 {
			return time.Unix(n, 0), true
		}
		return time.Unix(0, n), true
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(seconds) < 1e12 {
		return time.UnixMilli(int64(math.Round(seconds * 1e3))), true
	}
	// A zone's "+" arrives as a space when it was typed into a URL unescaped.
	if zone := len(text) - len("+00:00"); zone > 0 && text[zone] == ' ' {
		text = text[:zone] + "+" + text[zone+1:]
	}
	t, err := time.Parse(time.RFC3339Nano, strings.ToUpper(text))
	return t, err == nil
}
