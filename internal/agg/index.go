package agg

import "math/bits"

// An index is an open-addressed hash table of ids whose keys live elsewhere.
// Unlike a map it holds no pointers, and it grows without reading a key.
type index struct {
	slots []slot
	used  int
}

type slot struct {
	hash uint32
	next int32 // the id plus one; zero marks a free slot
}

// indexBytes is the memory of one id in an index at its emptiest.
const indexBytes = 32

// reserve makes room for n more ids, keeping half of the slots free.
func (x *index) reserve(n int) {
	if 2*(x.used+n) > len(x.slots) {
		x.resize(1 << bits.Len(uint(2*(x.used+n)-1)|15))
	}
}

func (x *index) resize(size int) {
	old := x.slots
	x.slots = make([]slot, size)
	for _, s := range old {
		if s.next != 0 {
			*x.find(s.hash, func(int32) bool { return false }) = s
		}
	}
}

// find returns the slot of the id that has the hash and passes equal, or else
// the free slot where it belongs.
func (x *index) find(hash uint32, equal func(id int32) bool) *slot {
	for i := int(hash); ; i++ {
		if s := &x.slots[i&(len(x.slots)-1)]; s.next == 0 || s.hash == hash && equal(s.next-1) {
			return s
		}
	}
}

// fill puts an id in a free slot.
func (x *index) fill(s *slot, hash uint32, id int32) {
	*s = slot{hash, id + 1}
	x.used++
}

// withRoom returns s with room for n more items. It doubles, where append
// would copy a large slice five times over.
func withRoom[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, max(2*cap(s), len(s)+n, 8)), s...)
}
