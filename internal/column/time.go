package column

import (
	"strings"
	"time"
)

// A Time is what the text says read as if in UTC: days since 1970 for a date
// alone, else units of 10^-Scale seconds since 1970, or since midnight for a clock
// alone. The zone is only a suffix. An offset costs nothing, since runs store
// the distance from the row's time less its minimum.

// A dateOrder is a spelling of dates. The numbers are stored.
type dateOrder uint8

const (
	noDate    dateOrder = iota
	yearFirst           // 2006-01-02
	dayFirst            // 02/Jan/2006
)

type layout struct {
	date     dateOrder
	dateSep  byte // between the parts of the date
	clockSep byte // between date and clock; ':' for a clock alone; 0 for a date alone
	point    byte // before the fraction, or 0
}

const (
	maxTimeScale  = 9
	secondsPerDay = 24 * 60 * 60
	clockBytes    = len("15:04:05")
	monthNames    = "JanFebMarAprMayJunJulAugSepOctNovDec"

	// Nanoseconds of these years fit an int64.
	minYear, maxYear = 1700, 2200
)

func (l layout) valid() bool {
	oneOf := func(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }
	if l.date == noDate {
		return l.dateSep == 0 && l.clockSep == ':' && oneOf(l.point, "\x00.,")
	}
	return oneOf(l.dateSep, "-/") && oneOf(l.clockSep, "\x00T :_") && oneOf(l.point, "\x00.,")
}

func (l layout) dateLen() int { return [...]int{0, len("2006-01-02"), len("02/Jan/2006")}[l.date] }

// clockLen includes the separator from the date.
func (l layout) clockLen() int {
	switch {
	case l.clockSep == 0:
		return 0
	case l.date == noDate:
		return clockBytes
	}
	return 1 + clockBytes
}

func (l layout) addBytes(set *ByteSet) {
	for _, b := range [...]byte{l.dateSep, l.clockSep, l.point} {
		if b != 0 {
			set.Add(string(rune(b)))
		}
	}
	if l.clockSep != 0 {
		set.Add(":")
	}
	if l.date == dayFirst {
		set.Add(monthNames)
	}
}

// HasClock reports whether f is a Time that is finer than a date.
func (f *Format) HasClock() bool { return f.clockSep != 0 }

// scanTime returns the format and length of what looks like a time at the start
// of s, or 0. It checks the punctuation and leaves the digits to parseTime.
func scanTime(s string) (f Format, n int) {
	f.Kind = Time
	switch {
	case len(s) < clockBytes || !isDigit(s[0]):
		return Format{}, 0
	case isClock(s):
		f.clockSep = ':'
	case len(s) >= 10 && (s[4] == '-' || s[4] == '/') && s[7] == s[4] && isDigit(s[6]) && isDigit(s[9]):
		f.date, f.dateSep = yearFirst, s[4]
	case len(s) >= 11 && (s[2] == '-' || s[2] == '/') && s[6] == s[2] && IsLetter(s[3]) && isDigit(s[10]):
		f.date, f.dateSep = dayFirst, s[2]
	default:
		return Format{}, 0
	}
	if n = f.dateLen(); n > 0 {
		if n == len(s) || s[n] != 'T' && s[n] != ' ' && s[n] != ':' && s[n] != '_' || !isClock(s[n+1:]) {
			return f, n
		}
		f.clockSep = s[n]
	}
	n += f.clockLen()
	if n+1 < len(s) && (s[n] == '.' || s[n] == ',') {
		if digits := digitRun(s[n+1:]); digits > 0 && digits <= maxTimeScale {
			f.point = s[n]
			n += 1 + digits
		}
	}
	f.Suffix = s[n : n+zoneLen(s[n:])]
	return f, n + len(f.Suffix)
}

func isClock(s string) bool {
	return len(s) >= clockBytes && s[2] == ':' && s[5] == ':' && isDigit(s[1]) && isDigit(s[4]) && isDigit(s[7])
}

// zoneLen returns the length of the "Z", "+07:00", "-0700" or " +0700" that s starts with.
func zoneLen(s string) int {
	if s == "" {
		return 0
	}
	if s[0] == 'Z' {
		return 1
	}
	n := int(bit(s[0] == ' '))
	if len(s) < n+5 || s[n] != '+' && s[n] != '-' {
		return 0
	}
	switch digits := digitRun(s[n+1:]); {
	case digits == 4:
		return n + 5
	case digits == 2 && s[n+3] == ':' && digitRun(s[n+4:]) == 2:
		return n + 6
	}
	return 0
}

// twoDigits returns a negative number unless s starts with two digits.
func twoDigits(s string) int {
	if !isDigit(s[0]) || !isDigit(s[1]) {
		return -10000
	}
	return int(s[0]-'0')*10 + int(s[1]-'0')
}

func (p *Parser) parseTime(s string) (int64, bool) {
	s, ok := p.trimAffixes(s)
	dateEnd := p.dateLen()
	clockEnd := dateEnd + p.clockLen()
	if !ok || len(s) < clockEnd {
		return 0, false
	}
	if date := s[:dateEnd]; date != p.dateText {
		days, ok := p.parseDate(date)
		if !ok {
			return 0, false
		}
		p.dateText, p.days = date, days
	}
	if p.clockSep == 0 {
		return p.days, len(s) == dateEnd
	}
	clock := s[clockEnd-clockBytes : clockEnd]
	h, m, sec := twoDigits(clock), twoDigits(clock[3:]), twoDigits(clock[6:])
	if uint(h) > 23 || uint(m) > 59 || uint(sec) > 59 || clock[2] != ':' || clock[5] != ':' || dateEnd > 0 && s[dateEnd] != p.clockSep {
		return 0, false
	}
	v, ok := p.parseFraction(uint64(p.days*secondsPerDay+int64(h*3600+m*60+sec)), s[clockEnd:], p.point)
	return int64(v), ok
}

func (l layout) parseDate(s string) (days int64, ok bool) {
	var year, month, day int
	if l.date == yearFirst {
		year, month, day = twoDigits(s)*100+twoDigits(s[2:]), twoDigits(s[5:]), twoDigits(s[8:])
		ok = s[4] == l.dateSep && s[7] == l.dateSep
	} else {
		at := strings.Index(monthNames, s[3:6])
		year, month, day = twoDigits(s[7:])*100+twoDigits(s[9:]), at/3+1, twoDigits(s)
		ok = s[2] == l.dateSep && s[6] == l.dateSep && at%3 == 0
	}
	if !ok || year < minYear || year > maxYear || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return t.Unix() / secondsPerDay, day <= 28 || t.Day() == day
}

func floorDiv(a, b int64) (quotient, remainder int64) {
	if quotient, remainder = a/b, a%b; remainder < 0 {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

func (f *Format) appendTime(dst []byte, v int64) []byte {
	if f.clockSep == 0 {
		return f.appendDate(dst, v)
	}
	seconds, fraction := floorDiv(v, int64(pow10[f.Scale]))
	days, clock := floorDiv(seconds, secondsPerDay)
	if f.date != noDate {
		dst = append(f.appendDate(dst, days), f.clockSep)
	}
	dst = append(appendTwo(dst, int(clock/3600)), ':')
	dst = append(appendTwo(dst, int(clock/60%60)), ':')
	dst = appendTwo(dst, int(clock%60))
	return append(f.appendFraction(dst, uint64(fraction), f.point), f.Suffix...)
}

func (l layout) appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	if l.date == yearFirst {
		dst = append(appendTwo(appendTwo(dst, year/100), year%100), l.dateSep)
		return appendTwo(append(appendTwo(dst, int(month)), l.dateSep), day)
	}
	name := monthNames[3*(month-1):]
	dst = append(appendTwo(dst, day), l.dateSep, name[0], name[1], name[2], l.dateSep)
	return appendTwo(appendTwo(dst, year/100), year%100)
}

func appendTwo(dst []byte, n int) []byte { return append(dst, '0'+byte(n)/10, '0'+byte(n)%10) }
