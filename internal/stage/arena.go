package stage

import "github.com/kerflog/kerf/internal/alias"

// maxKeptArenaBytes stops one huge line from pinning its memory for good.
const maxKeptArenaBytes = 4 << 20

// An arena holds the strings made for one line. They stay valid until reset:
// when buf grows, the earlier ones keep its old array alive.
type arena struct{ buf []byte }

func (a *arena) reset() {
	if cap(a.buf) > maxKeptArenaBytes {
		a.buf = nil
	}
	a.buf = a.buf[:0]
}

// take adopts grown, the result of appending to a.buf, and returns what was appended.
func (a *arena) take(grown []byte) string {
	text := alias.String(grown[len(a.buf):])
	a.buf = grown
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
