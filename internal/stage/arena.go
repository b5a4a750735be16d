package stage

import "github.com/kerflog/kerf/internal/alias"

// maxArenaBytes is where an arena lets go of its buffer and starts another. So
// neither one huge line nor a long pipeline pins text that is no longer in use.
const maxArenaBytes = 1 << 20

// An arena holds the strings made for one line. They stay valid until reset:
// when buf grows, the earlier ones keep its old array alive.
type arena struct{ buf []byte }

func (a *arena) reset() { a.buf = a.buf[:0] }

// take adopts grown, the result of appending to a.buf, and returns what was appended.
func (a *arena) take(grown []byte) string {
	text := alias.String(grown[len(a.buf):])
	if a.buf = grown; len(grown) > maxArenaBytes {
		a.buf = nil
	}
	return text
}

// recycled returns a, emptied, or a new arena if a is nil.
func (a *arena) recycled() *arena {
	if a == nil {
		return &arena{}
	}
	a.reset()
	return a
}
