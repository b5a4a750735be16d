package column

import (
	"encoding/binary"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
)

const (
	uuidBytes = 16
	uuidLen   = 36

	lowBits  = 0x0101010101010101 // of each byte of a word
	highBits = 0x8080808080808080
)

func (f *Format) hexDigits() string {
	if f.upper {
		return "0123456789ABCDEF"
	}
	return "0123456789abcdef"
}

// HexLen returns the printed length of a Hex value.
func (f *Format) HexLen() int {
	if f.uuid {
		return uuidLen
	}
	return 2 * f.Width
}

func guessHex(s string) (Format, bool) {
	f := Format{Kind: Hex, Width: len(s) / 2}
	if len(s) == uuidLen && s[8] == '-' {
		f.Width, f.uuid = uuidBytes, true
	} else if f.Width < minHexBytes || f.Width > maxHexBytes || len(s) < maxDigits+1 && digitRun(s) == len(s) {
		return Format{}, false
	}
	if !f.isHex(s) {
		f.upper = true
	}
	return f, f.isHex(s)
}

func load64(s string) uint64 { return binary.LittleEndian.Uint64(alias.Bytes(s)) }

func load32(s string) uint64 { return uint64(binary.LittleEndian.Uint32(alias.Bytes(s))) }

// uuidWords returns the 32 digits of a UUID.
func uuidWords(s string) [4]uint64 {
	return [4]uint64{load64(s), load32(s[9:]) | load32(s[14:])<<32, load32(s[19:]) | load32(s[24:])<<32, load64(s[28:])}
}

// notHex is zero if all eight bytes of w are digits or letters from a to a+5.
func notHex(w, a uint64) uint64 {
	between := func(lo, hi uint64) uint64 { return (w + (0x80-lo)*lowBits) &^ (w + (0x7f-hi)*lowBits) }
	return (w | ^(between('0', '9') | between(a, a+5))) & highBits
}

func (f *Format) isHex(s string) bool {
	if len(s) != f.HexLen() {
		return false
	}
	a := uint64(f.hexDigits()[10])
	if f.uuid {
		w := uuidWords(s)
		return s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' &&
			notHex(w[0], a)|notHex(w[1], a)|notHex(w[2], a)|notHex(w[3], a) == 0
	}
	bad := notHex(load64(s[len(s)-8:]), a)
	for ; len(s) > 8; s = s[8:] {
		bad |= notHex(load64(s), a)
	}
	return bad == 0
}

// unhex turns eight digits into four bytes.
func unhex(w uint64) uint32 {
	w = w&(0x0f*lowBits) + 9*(w>>6&lowBits)
	w = (w<<4 | w>>8) & 0x00ff00ff00ff00ff
	w = (w | w>>8) & 0x0000ffff0000ffff
	return uint32(w | w>>16)
}

// Nibble returns the value of a hexadecimal digit.
func Nibble(digit byte) byte { return digit&0x0f + 9*(digit>>6) }

// appendBinary appends the bytes that an even number of hexadecimal digits stand for.
func appendBinary(dst []byte, digits string) []byte {
	for ; len(digits) >= 8; digits = digits[8:] {
		dst = binary.LittleEndian.AppendUint32(dst, unhex(load64(digits)))
	}
	for ; len(digits) >= 2; digits = digits[2:] {
		dst = append(dst, Nibble(digits[0])<<4|Nibble(digits[1]))
	}
	return dst
}

// AppendBinary appends the Width bytes of a Hex value that fits f.
func (f *Format) AppendBinary(dst []byte, s string) []byte {
	if !f.uuid {
		return appendBinary(dst, s)
	}
	for _, w := range uuidWords(s) {
		dst = binary.LittleEndian.AppendUint32(dst, unhex(w))
	}
	return dst
}

func (f *Format) appendHex(dst []byte, value string) []byte {
	digits := f.hexDigits()[:16]
	for i := range len(value) {
		if f.uuid && i >= 4 && i <= 10 && i%2 == 0 {
			dst = append(dst, '-')
		}
		dst = append(dst, digits[value[i]>>4], digits[value[i]&15])
	}
	return dst
}

// hexPatterns returns byte strings of which every value that holds the needle
// holds one: the needle's whole bytes, in each alignment that it can have. It
// returns none if the needle is too short to say.
func hexPatterns(needle string) []string {
	const minDigits = 3
	digits := strings.ReplaceAll(needle, "-", "")
	if len(digits) < minDigits {
		return nil
	}
	from := func(skip int) string { return alias.String(appendBinary(nil, digits[skip:])) }
	if dash := strings.IndexByte(needle, '-'); dash >= 0 { // dashes stand between bytes
		return []string{from(dash % 2)}
	}
	return []string{from(0), from(1)}
}
