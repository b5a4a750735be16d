package column

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

var pow10 = func() (p [maxDigits + 1]uint64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = 10 * p[i-1]
	}
	return p
}()

func digitRun(s string) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

func isAffix(s string) bool {
	for i := range len(s) {
		if !IsWordByte(s[i]) || isDigit(s[i]) {
			return false
		}
	}
	return len(s) <= maxAffixBytes && utf8.ValidString(s)
}

func guessNumber(s string) (Format, bool) {
	start, end := 0, len(s)
	for start < min(end, maxAffixBytes) && !isDigit(s[start]) && s[start] != '-' {
		start++
	}
	for end > max(start, len(s)-maxAffixBytes) && !isDigit(s[end-1]) {
		end--
	}
	f := Format{Kind: Number, Prefix: s[:start], Suffix: s[end:], Width: 1}
	_, _, ok := f.digitsOf(s)
	return f, ok && isAffix(f.Prefix) && isAffix(f.Suffix)
}

func (f *Format) parseNumber(s string) (int64, bool) {
	s, ok := f.trimAffixes(s)
	if !ok {
		return 0, false
	}
	negative := s[0] == '-'
	if negative {
		s = s[1:]
	}
	var v uint64
	n := 0
	for ; n < len(s) && isDigit(s[n]); n++ {
		v = v*10 + uint64(s[n]-'0')
	}
	if n < f.Width || n > f.Width && s[0] == '0' || n+f.Scale > maxDigits {
		return 0, false
	}
	if n < len(s) || f.Scale > 0 {
		if v, ok = f.parseFraction(v, s[n:], '.'); !ok {
			return 0, false
		}
	}
	if negative {
		return -int64(v), v-1 < math.MaxInt64 // "-0" would come back as "0"
	}
	return int64(v), v <= math.MaxInt64
}

// parseFraction returns whole * 10^Scale plus the fraction, which is empty or
// starts with the point.
func (f *Format) parseFraction(whole uint64, s string, point byte) (uint64, bool) {
	if s == "" {
		return whole * pow10[f.Scale], f.MinScale == 0
	}
	n := len(s) - 1
	if s[0] != point || n == 0 || n < f.MinScale || n > f.Scale || n > f.MinScale && s[n] == '0' {
		return 0, false
	}
	for i := 1; i < len(s); i++ {
		if !isDigit(s[i]) {
			return 0, false
		}
		whole = whole*10 + uint64(s[i]-'0')
	}
	return whole * pow10[f.Scale-n], true
}

func (f *Format) appendNumber(dst []byte, v int64) []byte {
	if f.Prefix != "" {
		dst = append(dst, f.Prefix...)
	}
	u := uint64(v)
	if v < 0 {
		dst, u = append(dst, '-'), -u
	}
	if f.Scale == 0 {
		dst = appendPadded(dst, u, f.Width)
	} else {
		unit := pow10[f.Scale]
		dst = f.appendFraction(appendPadded(dst, u/unit, f.Width), u%unit, '.')
	}
	if f.Suffix != "" {
		dst = append(dst, f.Suffix...)
	}
	return dst
}

func (f *Format) appendFraction(dst []byte, fraction uint64, point byte) []byte {
	n := f.Scale
	for n > f.MinScale && fraction%10 == 0 {
		n, fraction = n-1, fraction/10
	}
	if n == 0 {
		return dst
	}
	return appendPadded(append(dst, point), fraction, n)
}

func appendPadded(dst []byte, u uint64, width int) []byte {
	for ; width > 1 && u < pow10[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, u, 10)
}

// scanIPv4 returns the address that s starts with and its length, or 0.
func scanIPv4(s string) (v int64, n int) {
	for part := range 4 {
		if part > 0 {
			if !strings.HasPrefix(s[n:], ".") {
				return 0, 0
			}
			n++
		}
		start, octet := n, int64(0)
		for ; n < len(s) && n-start < 4 && isDigit(s[n]); n++ {
			octet = octet*10 + int64(s[n]-'0')
		}
		if n == start || octet > 255 || s[start] == '0' && n-start > 1 {
			return 0, 0
		}
		v = v<<8 | octet
	}
	return v, n
}

func appendIPv4(dst []byte, v int64) []byte {
	for shift := 24; shift >= 0; shift -= 8 {
		octet := byte(v >> shift)
		if octet >= 100 {
			dst = append(dst, '0'+octet/100)
		}
		if octet >= 10 {
			dst = append(dst, '0'+octet/10%10)
		}
		dst = append(dst, '0'+octet%10, '.')
	}
	return dst[:len(dst)-1]
}
