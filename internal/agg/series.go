package agg

import (
	"hash/maphash"
	"slices"

	"github.com/kerflog/kerf/internal/labels"
)

const (
	// lookupBatch is how many series are looked up together.
	lookupBatch = 64
	// fetchFrom is the number of series from which a table no longer stays in the processor's nearer caches.
	fetchFrom = 4096
)

var seed = maphash.MakeSeed()

// Series returns the id of a label set, copying it if it is new. Ids count up from 0.
func (t *Table) Series(key labels.Set) int32 {
	t.seriesIndex.reserve(1)
	return t.seriesWithHash(key, hashOf(key))
}

// AppendSeries is Series for many label sets, appending their ids to dst. In a
// table that has outgrown the processor's caches it is twice as fast.
func (t *Table) AppendSeries(dst []int32, keys []labels.Set) []int32 {
	var hashes [lookupBatch]uint32
	for batch := range slices.Chunk(keys, lookupBatch) {
		for i, key := range batch {
			hashes[i] = hashOf(key)
		}
		t.seriesIndex.reserve(len(batch))
		if len(t.series) >= fetchFrom {
			t.fetch(hashes[:len(batch)])
		}
		for i, key := range batch {
			dst = append(dst, t.seriesWithHash(key, hashes[i]))
		}
	}
	return dst
}

// fetch brings into the processor's cache what looking up the hashes, and then
// adding to their series, is likely to read. Done one lookup at a time that is a
// chain of four misses; here no read of a loop waits for another, so they overlap.
func (t *Table) fetch(hashes []uint32) {
	var ids [lookupBatch]int32
	slots, n, sum := t.seriesIndex.slots, 0, 0
	for _, hash := range hashes {
		s := &slots[int(hash)&(len(slots)-1)]
		ids[n] = s.next - 1
		n += oneIf(s.hash == hash) & oneIf(s.next != 0)
	}
	for _, id := range ids[:n] {
		sum += t.series[id].keyEnd
	}
	for _, id := range ids[:n] {
		if s := &t.series[id]; s.recent >= 0 && s.keyEnd > 0 {
			sum += int(t.keys[s.keyEnd-1]) + int(t.cells[s.recent].count)
		}
	}
	t.fetched = sum
}

func hashOf(key labels.Set) uint32 { return uint32(maphash.String(seed, string(key))) }

func (t *Table) seriesWithHash(key labels.Set, hash uint32) int32 {
	s := t.seriesIndex.find(hash, func(id int32) bool { return t.key(id) == key })
	if s.next == 0 {
		t.seriesIndex.fill(s, hash, int32(len(t.series)))
		t.keys = append(withRoom(t.keys, len(key)), key...)
		t.series = append(withRoom(t.series, 1), series{keyEnd: len(t.keys), recent: -1})
		t.charge(seriesBytes + len(key) + len(key)/2)
	}
	return s.next - 1
}

func (t *Table) keyStart(id int32) int {
	if id == 0 {
		return 0
	}
	return t.series[id-1].keyEnd
}

func (t *Table) key(id int32) labels.Set {
	return labels.View(t.keys[t.keyStart(id):t.series[id].keyEnd])
}

// Reserve makes room for n more series of one cell each.
func (t *Table) Reserve(n int) {
	t.series = withRoom(t.series, n)
	t.seriesIndex.reserve(n)
	t.reserveCells(n)
}
