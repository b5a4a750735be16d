package stamp

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const maxDateBytes = 100

var (
	errOrder = fmt.Errorf("%w: the day could come first or the month; give the date order, dmy or mdy", ErrAmbiguous)
	errZone  = fmt.Errorf("%w: its zone's abbreviation is unknown or has several meanings; give the time zone", ErrAmbiguous)
)

// zoneHours holds the abbreviations that have one meaning in practice, unlike CST, IST or BST.
var zoneHours = map[string]int{
	"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
	"ICT": 7, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}

// A date is the parts of a written date, gathered in one pass and then put in order.
type date struct {
	numbers [3]string // day, month and year as they came
	count   int
	month   int // if it came as a name

	hasClock, hasOffset  bool
	hour, minute, second int
	nanos                int64
	offset               int    // seconds east of UTC
	zone                 string // an abbreviation
}

func (p Parser) parseDate(text string) (int64, error) {
	var d date
	if len(text) > maxDateBytes || !d.scan(text) {
		return 0, ErrUnreadable
	}
	year, month, day, err := d.calendar(p)
	if err != nil {
		return 0, err
	}
	if month < 1 || month > 12 || day < 1 || d.hour > 23 || d.minute > 59 || d.second > 60 ||
		day > 28 && time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return 0, ErrUnreadable
	}
	if hours, known := zoneHours[strings.ToUpper(d.zone)]; known && !d.hasOffset {
		d.offset, d.hasOffset = hours*3600, true
	}
	zone := time.UTC
	if !d.hasOffset {
		zone = cmp.Or(p.Zone, zone)
	}
	t := time.Date(year, time.Month(month), day, d.hour, d.minute, d.second, 0, zone)
	if !d.hasOffset && d.zone != "" && zone == time.UTC {
		return 0, errZone
	}
	return Nanos(t.Unix()-int64(d.offset), d.nanos)
}

func (d *date) scan(s string) bool {
	for s != "" {
		var ok bool
		switch c := s[0]; {
		case c-'0' <= 9:
			s, ok = d.scanNumber(s)
		case c|0x20-'a' < 26:
			s, ok = d.scanWord(s)
		case (c == '+' || c == '-') && d.hasClock && !d.hasOffset:
			d.offset, s, ok = cutOffset(s)
			d.hasOffset = true
		case (c == '(' || c == '[') && d.hasOffset: // the zone's name, which the offset has settled
			return true
		default:
			r, width := utf8.DecodeRuneInString(s)
			s, ok = s[width:], unicode.IsSpace(r) || strings.ContainsRune("-/.,_[]@年月日", r)
		}
		if !ok {
			return false
		}
	}
	return true
}

func (d *date) scanNumber(s string) (rest string, ok bool) {
	digits, rest := cutDigits(s)
	switch {
	case d.count == 0 && (len(digits) == 8 || len(digits) == 14):
		d.numbers, d.count = [3]string{digits[:4], digits[4:6], digits[6:8]}, 3
		return s[8:], true
	case !d.hasClock && (d.count == 3 || len(digits) <= 2 && strings.HasPrefix(rest, ":")):
		return d.scanClock(s)
	case d.count == 3 || len(digits) > 4:
		return "", false
	}
	d.numbers[d.count] = digits
	d.count++
	return strings.TrimPrefix(rest, ":"), true // as in an access log's 04/Mar/2024:10:11:12
}

// scanClock reads 10:11, 10:11:12, 10.11.12 or 101112, and any fraction of the second.
func (d *date) scanClock(s string) (rest string, ok bool) {
	d.hasClock = true
	digits, rest := cutDigits(s)
	if len(digits) == 6 {
		d.hour, d.minute, d.second = number(digits[:2]), number(digits[2:4]), number(digits[4:])
	} else {
		if len(digits) > 2 || rest == "" || rest[0] != ':' && rest[0] != '.' {
			return "", false
		}
		separator := rest[:1]
		d.hour = number(digits)
		if digits, rest = cutDigits(rest[1:]); len(digits) != 2 {
			return "", false
		}
		d.minute = number(digits)
		if !strings.HasPrefix(rest, separator) {
			return rest, true
		}
		if digits, rest = cutDigits(rest[1:]); len(digits) != 2 {
			return "", false
		}
		d.second = number(digits)
	}
	if rest != "" && (rest[0] == '.' || rest[0] == ',' || rest[0] == ':') {
		digits, rest = cutDigits(rest[1:])
		d.nanos = billionths(digits)
	}
	return rest, true
}

func (d *date) scanWord(s string) (rest string, ok bool) {
	n := 1
	for n < len(s) && s[n]|0x20-'a' < 26 {
		n++
	}
	word, rest := s[:n], s[n:]
	switch {
	case isOneOf(word, "T", "at", "of", "st", "nd", "rd", "th"):
	case isOneOf(word, "AM", "PM"):
		if !d.hasClock || d.hour > 12 {
			return "", false
		}
		if d.hour %= 12; word[0]|0x20 == 'p' {
			d.hour += 12
		}
	case word == "m" && strings.HasPrefix(rest, "="): // the monotonic reading that Go prints
		return "", true
	case d.month == 0 && monthOf(word) > 0:
		d.month = monthOf(word)
	case isWeekday(word):
	case d.hasClock && d.zone == "" && len(word) <= 5:
		d.zone = word
	default:
		return "", false
	}
	return rest, true
}

// calendar puts the numbers in order.
func (d *date) calendar(p Parser) (year, month, day int, err error) {
	a, b, c := number(d.numbers[0]), number(d.numbers[1]), number(d.numbers[2])
	yearFirst := len(d.numbers[0]) == 4
	switch {
	case d.month > 0 && d.count == 1 && d.hasClock:
		return p.recentYear(d.month, a), d.month, a, nil
	case d.month > 0 && d.count == 2 && yearFirst:
		return a, d.month, b, nil
	case d.month > 0 && d.count == 2:
		return fullYear(d.numbers[1]), d.month, a, nil
	case d.month > 0 || d.count < 3:
		return 0, 0, 0, ErrUnreadable
	case yearFirst:
		return a, b, c, nil
	case len(d.numbers[2]) != 4 && len(d.numbers[2]) != 2:
		return 0, 0, 0, ErrUnreadable
	}
	order := p.Order
	// A short year could also be the first number, so it settles nothing.
	if order == "" && len(d.numbers[2]) == 4 {
		if a > 12 || a == b {
			order = DayFirst
		} else if b > 12 {
			order = MonthFirst
		}
	}
	switch order {
	case DayFirst:
		return fullYear(d.numbers[2]), b, a, nil
	case MonthFirst:
		return fullYear(d.numbers[2]), a, b, nil
	}
	return 0, 0, 0, errOrder
}

// recentYear returns the last year in which a day has come, allowing for clocks and zones that run ahead.
func (p Parser) recentYear(month, day int) int {
	now := time.Unix(0, p.Now)
	if p.Now == 0 {
		now = time.Now()
	}
	year, latestMonth, latestDay := now.UTC().AddDate(0, 0, 7).Date()
	if month > int(latestMonth) || month == int(latestMonth) && day > latestDay {
		year--
	}
	return year
}

// fullYear reads a year, two digits being one of 1969 to 2068, as in POSIX.
func fullYear(digits string) int {
	if len(digits) > 2 {
		return number(digits)
	}
	return 1969 + (number(digits)+31)%100
}

// cutOffset reads +05:30, +0530 or +5.
func cutOffset(s string) (seconds int, rest string, ok bool) {
	if s == "" || s[0] != '+' && s[0] != '-' {
		return 0, "", false
	}
	hours, rest := cutDigits(s[1:])
	minutes := ""
	if len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if strings.HasPrefix(rest, ":") {
		minutes, rest = cutDigits(rest[1:])
	}
	if seconds = number(hours)*3600 + number(minutes)*60; s[0] == '-' {
		seconds = -seconds
	}
	return seconds, rest, hours != "" && len(hours) <= 2 && len(minutes) <= 2 && number(hours) < 24 && number(minutes) < 60
}

func isOneOf(word string, words ...string) bool {
	for _, w := range words {
		if strings.EqualFold(word, w) {
			return true
		}
	}
	return false
}

func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}

func monthOf(word string) int {
	for m := time.January; m <= time.December; m++ {
		if abbreviates(word, m.String()) {
			return int(m)
		}
	}
	return 0
}

func isWeekday(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			return true
		}
	}
	return false
}
