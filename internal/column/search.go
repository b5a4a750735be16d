package column

import (
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
)

// AppendInts appends first plus the index of each value that, as printed, holds the needle.
func (s *Searcher) AppendInts(dst []uint32, f *Format, values []int64, first int) []uint32 {
	var mask, wanted int64
	if f.Kind == IPv4 {
		mask, wanted = middleOctets(s.needle)
	}
	for i, v := range values {
		if v&mask != wanted {
			continue
		}
		if s.scratch = f.AppendText(s.scratch[:0], v); s.fold {
			s.scratch = appendLower(s.scratch[:0], alias.String(s.scratch))
		}
		if strings.Contains(alias.String(s.scratch), s.needle) {
			dst = append(dst, uint32(first+i))
		}
	}
	return dst
}

// Holds reports whether a text holds the needle.
func (s *Searcher) Holds(text string) bool {
	if s.fold {
		s.scratch = appendFolded(s.scratch[:0], text)
		text = alias.String(s.scratch)
	}
	return strings.Contains(text, s.needle)
}

// middleOctets returns the bits that a needle with three dots fixes in an
// address that holds it. Its outer numbers may be parts of longer ones.
func middleOctets(needle string) (mask, bits int64) {
	parts := strings.Split(needle, ".")
	if len(parts) != 4 {
		return 0, 0
	}
	second, _ := strconv.ParseInt(parts[1], 10, 16)
	third, _ := strconv.ParseInt(parts[2], 10, 16)
	return 0x00ffff00, second<<16 | third<<8
}
