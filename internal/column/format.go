// Package column turns lists of values into bytes and back.
//
// It has three layers. A Format maps text to integers or binary, and accepts only
// text that it prints back identically. A run is up to MaxRunLen integers, stored
// as their distances from a prediction, bit-packed or Huffman-coded. A Block is a
// stretch of a dictionary, which can be searched without printing its values.
//
// Decoders take bytes that may be damaged: they return an error, never panic, and
// never return a value outside the bounds that they were given.
package column

import (
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pack"
)

// A Kind is the type of a column's values.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	Text Kind = iota
	Hex       // a fixed, even number of hexadecimal digits, or a UUID
	Number
	IPv4
	Time
)

// IsInteger reports whether values of the kind are kept as an int64.
func (k Kind) IsInteger() bool { return k >= Number }

func (k Kind) String() string { return [...]string{"text", "hex", "number", "ipv4", "time"}[k] }

// A Format says how values are printed. It is comparable. The zero value is Text.
type Format struct {
	Kind Kind
	// Prefix and Suffix stand around a Number, and are made of word bytes other
	// than digits. A Time's Suffix is its zone.
	Prefix, Suffix string
	// A Number is v / 10^Scale, and a Time with a clock that many seconds. Trailing
	// zeros of the fraction are dropped down to MinScale digits.
	Scale, MinScale int
	// Width is the digits that a Number's whole part is padded to with zeros, or the
	// bytes of a Hex value.
	Width int

	upper, uuid bool // of Hex
	layout           // of Time
}

const (
	maxAffixBytes = 16
	maxDigits     = 19 // of an int64
	maxHexBytes   = 64
	minHexBytes   = 4
)

// AppendText prints a value of an integer kind.
func (f *Format) AppendText(dst []byte, v int64) []byte {
	switch f.Kind {
	case IPv4:
		return appendIPv4(dst, v)
	case Time:
		return f.appendTime(dst, v)
	default:
		return f.appendNumber(dst, v)
	}
}

// Traits returns a set that holds the bytes of every value of a kind other than
// Text, and the values' flags.
func (f *Format) Traits(negative bool) (ByteSet, Flags) {
	set := digitSet
	switch f.Kind {
	case Hex:
		set.Add(f.hexDigits())
		if f.uuid {
			set.Add("-")
		}
	case IPv4:
		set.Add(".")
	case Time:
		f.addBytes(&set)
	case Number:
		if negative {
			set.Add("-")
		}
		if f.Scale > 0 {
			set.Add(".")
		}
	}
	set.Add(f.Prefix)
	set.Add(f.Suffix)
	return set, StringBody | Balanced
}

var digitSet = ByteSet{0x3ff << '0'}

// AppendFormat appends the stored form of f.
func AppendFormat(dst []byte, f *Format) []byte {
	dst = append(dst, byte(f.Kind))
	switch f.Kind {
	case Hex:
		dst = append(dst, byte(f.Width), bit(f.upper)|bit(f.uuid)<<1)
	case Number:
		dst = append(dst, byte(f.Scale), byte(f.MinScale), byte(f.Width))
		dst = pack.AppendString(pack.AppendString(dst, f.Prefix), f.Suffix)
	case Time:
		dst = append(dst, byte(f.Scale), byte(f.MinScale), byte(f.date), f.dateSep, f.clockSep, f.point)
		dst = pack.AppendString(dst, f.Suffix)
	}
	return dst
}

// ReadFormat reads what AppendFormat wrote. Its strings share the cursor's memory.
func ReadFormat(c *pack.Cursor) Format {
	f := Format{Kind: Kind(c.Int(int(Time)))}
	switch f.Kind {
	case Hex:
		f.Width = c.Int(maxHexBytes)
		options := c.Int(3)
		f.upper, f.uuid = options&1 != 0, options&2 != 0
		c.Require(f.Width > 0 && (!f.uuid || f.Width == uuidBytes), "hex format")
	case Number:
		f.Scale = c.Int(maxDigits - 1)
		f.MinScale, f.Width = c.Int(f.Scale), c.Int(maxDigits)
		f.Prefix, f.Suffix = alias.String(c.Bytes()), alias.String(c.Bytes())
		c.Require(f.Width > 0 && isAffix(f.Prefix) && isAffix(f.Suffix), "number format")
	case Time:
		f.Scale = c.Int(maxTimeScale)
		f.MinScale = c.Int(f.Scale)
		f.layout = layout{date: dateOrder(c.Int(int(dayFirst))), dateSep: c.Byte(), clockSep: c.Byte(), point: c.Byte()}
		f.Suffix = alias.String(c.Bytes())
		c.Require(f.valid() && zoneLen(f.Suffix) == len(f.Suffix), "time format")
	}
	return f
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// A Parser reads values of one format.
type Parser struct {
	*Format
	// Neighbouring times nearly always share their date.
	dateText string
	days     int64
}

// Parse reports whether the format prints exactly s, and returns the value if it
// is of an integer kind. The parser may keep s until it is dropped.
func (p *Parser) Parse(s string) (int64, bool) {
	switch p.Kind {
	case Number:
		return p.parseNumber(s)
	case Hex:
		return 0, p.isHex(s)
	case Time:
		return p.parseTime(s)
	case IPv4:
		v, n := scanIPv4(s)
		return v, n > 0 && n == len(s)
	}
	return 0, true
}

// Infer returns the format that fits most of the sample, and how many values it
// fits. If there is none, that is Text and 0. The format owns its strings.
func Infer(sample []string) (best Format, fits int) {
	const attempts = 3
	seed := 0
	for range attempts {
		f, ok := guess(sample[seed])
		next := seed + 1
		if ok {
			f.widen(sample)
			n, misfit := f.count(sample, seed)
			if n > fits {
				best, fits = f, n
			}
			next = misfit
		}
		if seed = next; seed >= len(sample) || 2*fits > len(sample) {
			break
		}
	}
	best.Prefix, best.Suffix = strings.Clone(best.Prefix), strings.Clone(best.Suffix)
	return best, fits
}

// count returns how many values fit, and the first one past after that does not.
func (f *Format) count(sample []string, after int) (fits, misfit int) {
	p, misfit := Parser{Format: f}, len(sample)
	for i, s := range sample {
		if _, ok := p.Parse(s); ok {
			fits++
		} else if i > after {
			misfit = min(misfit, i)
		}
	}
	return fits, misfit
}

// guess returns the kind, layout and affixes that one value suggests.
func guess(s string) (Format, bool) {
	if f, n := scanTime(s); n > 0 && n == len(s) {
		return f, true
	}
	if _, n := scanIPv4(s); n > 0 && n == len(s) {
		return Format{Kind: IPv4}, true
	}
	if f, ok := guessHex(s); ok {
		return f, true
	}
	return guessNumber(s)
}

// widen sets the width and scales from the values that have f's affixes.
func (f *Format) widen(sample []string) {
	if f.Kind != Number && f.point == 0 && (f.Kind != Time || f.clockSep == 0) {
		return
	}
	var scales [maxDigits]int
	seen, padded := 0, 0
	for _, s := range sample {
		whole, fraction, ok := f.digitsOf(s)
		if !ok || len(fraction) >= len(scales) {
			continue
		}
		seen++
		scales[len(fraction)]++
		if fraction != "" && fraction[len(fraction)-1] == '0' {
			padded = max(padded, len(fraction))
		}
		if len(whole) > 1 && whole[0] == '0' {
			f.Width = max(f.Width, min(len(whole), maxDigits))
		}
	}

	// A stray 0.30000000000000004 must not add fifty bits to every price.
	const strayDigits = 3
	covered := 0
	f.Scale = 0
	for scale, n := range scales {
		if n == 0 {
			continue
		}
		if 8*covered >= 7*seen && scale > f.Scale+strayDigits {
			break
		}
		f.Scale, covered = scale, covered+n
	}
	f.MinScale = min(padded, f.Scale)
	if scales[f.Scale] == covered {
		f.MinScale = f.Scale
	}
	if f.Kind == Time && f.Scale > 0 && f.point == 0 {
		f.point = '.'
	}
}

// digitsOf returns the digits before and after the point of a value that looks like f.
func (f *Format) digitsOf(s string) (whole, fraction string, ok bool) {
	if s, ok = f.trimAffixes(s); !ok {
		return "", "", false
	}
	if f.Kind == Time {
		at := f.dateLen() + f.clockLen()
		if len(s) < at || len(s) > at+1+maxTimeScale {
			return "", "", false
		}
		return "", s[min(at+1, len(s)):], true
	}
	s = strings.TrimPrefix(s, "-")
	n := digitRun(s)
	if n+1 < len(s) && s[n] == '.' {
		fraction = s[n+1:]
		return s[:n], fraction, digitRun(fraction) == len(fraction)
	}
	return s[:n], "", n > 0 && n == len(s)
}

func (f *Format) trimAffixes(s string) (string, bool) {
	end := len(s) - len(f.Suffix)
	if end <= len(f.Prefix) {
		return "", false
	}
	// Affixes are a byte or two, for which a loop beats a call.
	for i := range len(f.Prefix) {
		if s[i] != f.Prefix[i] {
			return "", false
		}
	}
	for i := range len(f.Suffix) {
		if s[end+i] != f.Suffix[i] {
			return "", false
		}
	}
	return s[len(f.Prefix):end], true
}

// TokenLen returns the length of the time, IPv4 address or UUID that s starts
// with, or 0. These are the values that hold punctuation other than a point.
func TokenLen(s string) int {
	if len(s) >= uuidLen && s[8] == '-' && s[13] == '-' {
		if _, ok := guessHex(s[:uuidLen]); ok {
			return uuidLen
		}
	}
	switch n := digitRun(s[:min(len(s), 5)]); {
	case n == 0 || n == len(s):
	case s[n] == '.':
		_, size := scanIPv4(s)
		return size
	case s[n] == ':' || s[n] == '-' || s[n] == '/':
		_, size := scanTime(s)
		return size
	}
	return 0
}
