package probe

import (
	"strings"

	"github.com/kerflog/kerf/internal/chunk"
)

// A site is where a ref stands in a line: what is known of the text on each side.
type site struct {
	before, after string
	// A side is open if another ref lies beyond its text.
	openBefore, openAfter bool
	// atWords is set if no word runs across an end of the ref.
	atWords bool
}

func (r *run) site(i int) site {
	return site{r.line.Text[i], r.line.Text[i+1], i > 0, i+1 < len(r.line.Refs), r.stored}
}

// leads reports whether text can end where the ref starts.
func (s *site) leads(text string) bool {
	return strings.HasSuffix(s.before, text) || s.openBefore && strings.HasSuffix(text, s.before)
}

// follows reports whether text can start where the ref ends.
func (s *site) follows(text string) bool {
	return strings.HasPrefix(s.after, text) || s.openAfter && strings.HasPrefix(text, s.after)
}

func (s *site) mayCut(needle string, at int) bool {
	return !s.atWords || !chunk.IsWordByte(needle[at-1]) || !chunk.IsWordByte(needle[at])
}

// mayCross reports whether a needle could run across an end of the ref, for some value within the bounds.
func (s *site) mayCross(needle string, slot *Slot) bool {
	for at := 1; at < len(needle); at++ {
		head, tail := needle[:at], needle[at:]
		if s.mayCut(needle, at) && (s.leads(head) && slot.Bytes.HasAll(tail[:min(len(tail), slot.MinLen)]) ||
			s.follows(tail) && slot.Bytes.HasAll(head[max(0, len(head)-slot.MinLen):])) {
			return true
		}
	}
	return false
}

// crosses is mayCross for one value.
func (s *site) crosses(needle, value string) bool {
	for at := 1; at < len(needle); at++ {
		head, tail := needle[:at], needle[at:]
		if s.leads(head) && (strings.HasPrefix(value, tail) || strings.HasPrefix(tail, value) && s.follows(tail[len(value):])) ||
			s.follows(tail) && strings.HasSuffix(value, head) {
			return true
		}
	}
	return false
}
