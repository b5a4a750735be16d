package stage

import (
	"math"
	"strconv"
	"strings"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

// Convert turns a label's value into a number: as it stands, as a duration in
// seconds, or as a size in bytes. Numbers and durations are spelled as in Go.
func Convert(c planv1.Conversion, value string) (float64, bool) {
	switch c {
	case planv1.Conversion_CONVERSION_DURATION:
		d, err := time.ParseDuration(value)
		return d.Seconds(), err == nil
	case planv1.Conversion_CONVERSION_BYTES:
		return parseSize(value)
	default:
		return parseNumber(value)
	}
}

// Compare reports whether "a op b" holds.
func Compare(op planv1.Op, a, b float64) bool {
	switch op {
	case planv1.Op_OP_EQUAL:
		return a == b
	case planv1.Op_OP_NOT_EQUAL:
		return a != b
	case planv1.Op_OP_LESS:
		return a < b
	case planv1.Op_OP_LESS_OR_EQUAL:
		return a <= b
	case planv1.Op_OP_GREATER:
		return a > b
	case planv1.Op_OP_GREATER_OR_EQUAL:
		return a >= b
	default:
		return false
	}
}

// conversionFailure says, for __error_details__, that a label did not convert.
func conversionFailure(name string, c planv1.Conversion) string {
	switch c {
	case planv1.Conversion_CONVERSION_DURATION:
		return "the value of " + name + " is not a duration such as 1.5s"
	case planv1.Conversion_CONVERSION_BYTES:
		return "the value of " + name + " is not a size such as 1.5MB"
	default:
		return "the value of " + name + " is not a number"
	}
}

// maxExactDigits is how many decimal digits a float64 always holds exactly.
const maxExactDigits = 15

func parseNumber(s string) (float64, bool) {
	whole, i := 0, 0
	for ; i < min(len(s), maxExactDigits) && isDigit(s[i]); i++ {
		whole = whole*10 + int(s[i]-'0')
	}
	if i == len(s) {
		return float64(whole), i > 0
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return 0, false
	}
	return f, true
}

var sizeDigits = byteClass("0123456789.,")

// parseSize reads sizes such as "512", "2mib", "1.5 MB" and "1,024", in whole bytes.
func parseSize(s string) (float64, bool) {
	end := span(s, 0, &sizeDigits)
	n, isNumber := parseNumber(strings.ReplaceAll(s[:end], ",", ""))
	unit, isUnit := sizeUnit(strings.TrimSpace(s[end:]))
	// 4.35 * 1000 falls a hair short of 4350, and must not be cut to 4349.
	size := math.Floor(math.Nextafter(n*unit, math.Inf(1)))
	if n == math.Trunc(n) {
		size = n * unit
	}
	if !isNumber || !isUnit || size >= math.MaxUint64 {
		return 0, false
	}
	return size, true
}

func sizeUnit(unit string) (float64, bool) {
	const lower = 'a' - 'A'
	if n := len(unit); n > 0 && unit[n-1]|lower == 'b' {
		unit = unit[:n-1]
	}
	if unit == "" {
		return 1, true
	}
	power := strings.IndexByte("kmgtpe", unit[0]|lower) + 1
	if unit[1:] == "i" || unit[1:] == "I" {
		return math.Ldexp(1, 10*power), power > 0
	}
	return math.Pow10(3 * power), power > 0 && len(unit) == 1
}
