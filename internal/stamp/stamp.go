// Package stamp reads a timestamp however it is spelled, and never guesses.
//
// It knows Unix times in any unit, ISO 8601 and its relatives, and dates with
// an English month name in any order and letter case. A date such as
// 03/04/2024 that can be read in two ways is an error unless the order is given.
package stamp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// An Order says how to read a date whose day and month are both numbers and come before the year.
type Order string

// The orders. With none, such a date must show its order by itself, as 25/03/2024 does.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
)

// The errors of Parse.
var (
	ErrUnreadable = errors.New("is not a timestamp")
	ErrAmbiguous  = errors.New("is ambiguous")
	ErrRange      = errors.New("is outside the years 1678 to 2261")
)

// The seconds that nanoseconds in an int64 can hold, cut to whole years.
const (
	minSeconds = -9214560000
	maxSeconds = 9214646399
)

// A Parser reads timestamps. The zero value works.
type Parser struct {
	Order Order
	Zone  *time.Location // of a time that names none; nil means UTC
	Now   int64          // places a date that has no year; 0 means the clock
}

// NewParser returns the parser for a user's choices, either of which may be
// empty. A zone is an IANA name, "Local" or an offset such as +05:30.
func NewParser(order, zone string) (Parser, error) {
	p := Parser{Order: Order(strings.ToLower(order))}
	if p.Order != "" && p.Order != DayFirst && p.Order != MonthFirst {
		return p, fmt.Errorf("the date order %.40q is neither dmy nor mdy", order)
	}
	if offset, rest, ok := cutOffset(zone); ok && rest == "" {
		p.Zone = time.FixedZone(zone, offset)
		return p, nil
	}
	var err error
	if p.Zone, err = time.LoadLocation(zone); err != nil {
		return p, fmt.Errorf("the time zone %.40q is neither a name such as Europe/Oslo nor an offset such as +05:30", zone)
	}
	return p, nil
}

// Parse returns the time that text spells, in nanoseconds since the Unix epoch.
func (p Parser) Parse(text string) (int64, error) {
	nanos, err := p.parse(strings.TrimSpace(text))
	if err != nil {
		return 0, fmt.Errorf("%.60q %w", text, err)
	}
	return nanos, nil
}

func (p Parser) parse(text string) (int64, error) {
	if len(text) > 19 && text[10] == 'T' && text[len(text)-1] == 'Z' {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return Nanos(t.Unix(), int64(t.Nanosecond()))
		}
	}
	if isNumber(text) && !isCompactDate(text) {
		return parseEpoch(text)
	}
	return p.parseDate(text)
}

// Nanos joins seconds and nanoseconds, or returns ErrRange.
func Nanos(seconds, nanos int64) (int64, error) {
	if seconds < minSeconds || seconds > maxSeconds {
		return 0, ErrRange
	}
	return seconds*1e9 + nanos, nil
}

// isNumber reports whether text is digits with at most one point, and perhaps an exponent.
func isNumber(text string) bool {
	whole, rest := cutDigits(text)
	if strings.HasPrefix(rest, ".") {
		_, rest = cutDigits(rest[1:])
	}
	if rest != "" && rest[0]|0x20 == 'e' {
		_, rest = cutDigits(strings.TrimPrefix(rest[1:], "+"))
	}
	return whole != "" && rest == ""
}

// isCompactDate tells 20240304 and 20240304101112 from Unix times, none of
// which since 1973 has that many digits in any unit.
func isCompactDate(text string) bool {
	digits, _ := cutDigits(text)
	return (len(digits) == 8 || len(digits) == 14) && (digits[:2] == "19" || digits[:2] == "20")
}

// parseEpoch reads a Unix time, whose size tells its unit. A number too small
// to be one since 1973 is more likely a duration in a field named "time".
func parseEpoch(text string) (int64, error) {
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, err := strconv.Atoi(text[i+1:])
		if err != nil || exponent > 18 {
			return 0, ErrUnreadable
		}
		// Moving the point keeps the digits that a float64 would round.
		whole, fraction, _ := strings.Cut(text[:i], ".")
		fraction += strings.Repeat("0", exponent)
		text = whole + fraction[:exponent] + "." + fraction[exponent:]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return 0, ErrRange
	}
	if n < 1e8 {
		return 0, ErrUnreadable
	}
	perSecond := int64(1)
	for n/perSecond >= 1e11 {
		perSecond *= 1000
	}
	return Nanos(n/perSecond, n%perSecond*(1e9/perSecond)+billionths(fraction)/perSecond)
}

// billionths reads the digits after a decimal point.
func billionths(digits string) (n int64) {
	for i := range 9 {
		if n *= 10; i < len(digits) {
			n += int64(digits[i] - '0')
		}
	}
	return n
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	return s[:i], s[i:]
}

// number reads a few digits.
func number(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}
