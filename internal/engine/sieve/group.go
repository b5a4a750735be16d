package sieve

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/labels"
)

// maxDenseIDs bounds the ids that are computed from keys, rather than looked up.
const maxDenseIDs = 1 << 16

// A grouping gives each combination of some refs' values a small id, which holds for a whole chunk.
type grouping struct {
	// byStream numbers the distinct values of the stream labels among the refs, by stream code.
	byStream  []uint32
	streamIDs int
	// dims has one item per slot among the refs. The dense ones come first.
	dims []dimension
	// series holds, by id, one more than the series in the chunk's table, or 0.
	series []int32
}

// A dimension refines ids by one more key.
type dimension struct {
	ref int // an index in the refs
	// A dense dimension turns id into id*size + key-base. Any other has size 0 and looks the pair up.
	base  int64
	size  uint32
	pairs pairIndex
}

// groupBy returns the id of each row, or nil if there is only id 0. The ids are
// valid until the next call. Callers with the same refs and purpose share a grouping.
func (s *Sieve) groupBy(refs []probe.Ref, purpose string, rows []uint16) (*grouping, []uint32, error) {
	g := s.groupingOf(refs, purpose)
	if g.streamIDs == 1 && len(g.dims) == 0 {
		return g, nil, nil
	}
	s.ids = sized(s.ids, len(rows))
	ids := s.ids
	if g.streamIDs == 1 {
		clear(ids)
	} else {
		codes, err := s.keysOf(len(s.form.Slots), rows)
		if err != nil {
			return nil, nil, err
		}
		for i, code := range codes {
			ids[i] = g.byStream[code]
		}
	}
	for i := range g.dims {
		d := &g.dims[i]
		if err := s.refine(d, refs[d.ref], rows, ids); err != nil {
			return nil, nil, err
		}
		if more := d.pairs.count - len(g.series); more > 0 {
			g.series = append(g.series, make([]int32, more)...)
		}
	}
	return g, ids, nil
}

func (s *Sieve) refine(d *dimension, ref probe.Ref, rows []uint16, ids []uint32) error {
	if run, _ := s.runOf(ref); d.size > 0 && isSmall(run) {
		small, err := s.smallKeys(ref)
		if err != nil {
			return err
		}
		size, offset := d.size, uint32(run.Min-d.base)
		for i, row := range rows[:len(ids)] {
			ids[i] = ids[i]*size + offset + uint32(small[row])
		}
		return nil
	}
	keys, err := s.keysOf(ref, rows)
	if d.size > 0 {
		for i, key := range keys {
			ids[i] = ids[i]*d.size + uint32(key-d.base)
		}
		return err
	}
	for i, key := range keys {
		ids[i] = d.pairs.id(ids[i], key)
	}
	return err
}

func (s *Sieve) groupingOf(refs []probe.Ref, purpose string) *grouping {
	s.key = labels.Append(s.key[:0], purpose, "")
	for _, ref := range refs {
		if ref < len(s.form.Slots) {
			s.key = binary.AppendUvarint(append(s.key, 0), uint64(s.form.Slots[ref]))
		} else {
			s.key = labels.Append(append(s.key, 1), s.names[ref-len(s.form.Slots)], "")
		}
	}
	if g := s.groupings[string(s.key)]; g != nil {
		return g
	}
	g := pop(&s.spare)
	s.groupings[string(s.key)] = g

	s.numberStreams(g, refs)
	ids := g.streamIDs
	g.dims = g.dims[:0]
	for i, ref := range refs {
		if ref >= len(s.form.Slots) {
			continue
		}
		d := dimension{ref: i}
		if low, high := s.keyRange(s.form.Slots[ref]); uint64(high-low) < uint64(maxDenseIDs/ids) {
			d.base, d.size = low, uint32(high-low+1)
			ids *= int(d.size)
		}
		g.dims = append(g.dims, d)
	}
	slices.SortStableFunc(g.dims, func(a, b dimension) int { return int(b.size) - int(a.size) })
	g.series = zeroed(g.series, ids)
	return g
}

func (s *Sieve) numberStreams(g *grouping, refs []probe.Ref) {
	if g.streamIDs = 1; !slices.ContainsFunc(refs, func(ref probe.Ref) bool { return ref >= len(s.form.Slots) }) {
		return
	}
	g.byStream = zeroed(g.byStream, len(s.streams))
	seen := map[string]uint32{}
	for code, stream := range s.streams {
		if !s.selected[code] {
			continue
		}
		s.text = s.text[:0]
		for _, ref := range refs {
			if ref >= len(s.form.Slots) {
				s.text = labels.Append(s.text, stream.Get(s.names[ref-len(s.form.Slots)]), "")
			}
		}
		id, ok := seen[string(s.text)]
		if !ok {
			id = uint32(len(seen))
			seen[string(s.text)] = id
		}
		g.byStream[code] = id
	}
	g.streamIDs = max(1, len(seen))
}

// keyRange returns the lowest and highest key of a column in the whole chunk.
func (s *Sieve) keyRange(index int) (low, high int64) {
	if col := &s.chunk.Columns[index]; col.Dict {
		return 0, int64(col.Count) - 1
	}
	low, high = math.MaxInt64, math.MinInt64
	for i := range s.chunk.Pages {
		page := &s.chunk.Pages[i]
		for slot, c := range s.chunk.Forms[page.Form].Slots {
			if c == index {
				low, high = min(low, page.Slots[slot].Min), max(high, page.Slots[slot].Max)
			}
		}
	}
	return low, high
}

// tally counts ids below limit into s.counts, and returns those that occur.
// The caller sets their counts back to zero.
func (s *Sieve) tally(ids []uint32, limit int) []uint32 {
	if len(s.counts) < limit {
		s.counts = make([]int32, 2*limit)
	}
	s.touched = sized(s.touched, len(ids)+1)
	counts, touched, n := s.counts, s.touched, 0
	if limit*4 <= len(ids) {
		for _, id := range ids {
			counts[id]++
		}
		for id, count := range counts[:limit] {
			if touched[n] = uint32(id); count != 0 {
				n++
			}
		}
		return touched[:n]
	}
	for _, id := range ids {
		count := counts[id]
		counts[id], touched[n] = count+1, id
		if count == 0 {
			n++
		}
	}
	return touched[:n]
}

// scatter copies items to dst so that those of one id are together, and calls visit for each id's share.
func scatter[T any](s *Sieve, ids []uint32, limit int, items, dst []T, visit func(id uint32, share []T)) {
	present := s.tally(ids, limit)
	counts, start := s.counts, int32(0)
	for _, id := range present {
		counts[id], start = start, start+counts[id]
	}
	for i, id := range ids {
		dst[counts[id]] = items[i]
		counts[id]++
	}
	start = 0
	for _, id := range present {
		end := counts[id]
		visit(id, dst[start:end])
		counts[id], start = 0, end
	}
}

// partition returns the rows of each id.
func (s *Sieve) partition(ids []uint32, rows []uint16) (parts [][]uint16) {
	if ids == nil {
		return [][]uint16{rows}
	}
	scatter(s, ids, int(slices.Max(ids))+1, rows, s.lists.rows.take(len(rows)), func(_ uint32, part []uint16) { parts = append(parts, part) })
	return parts
}

// A pairIndex numbers pairs of an id and a key from 0, in an open-addressed table.
type pairIndex struct {
	slots []pairSlot
	count int
}

type pairSlot struct {
	key        int64
	parent, id uint32 // the id is stored plus one, so that 0 is empty
}

func (x *pairIndex) id(parent uint32, key int64) uint32 {
	if 2*x.count >= len(x.slots) {
		old := x.slots
		x.slots = make([]pairSlot, max(1024, 4*len(old)))
		for _, slot := range old {
			if slot.id != 0 {
				*x.find(slot.parent, slot.key) = slot
			}
		}
	}
	slot := x.find(parent, key)
	if slot.id == 0 {
		x.count++
		*slot = pairSlot{key, parent, uint32(x.count)}
	}
	return slot.id - 1
}

func (x *pairIndex) find(parent uint32, key int64) *pairSlot {
	for at, mask := mix(parent, key), uint64(len(x.slots)-1); ; at++ {
		if slot := &x.slots[at&mask]; slot.id == 0 || slot.key == key && slot.parent == parent {
			return slot
		}
	}
}

// hashSeed keeps anyone from choosing values that collide.
var hashSeed = rand.Uint64()

func mix(id uint32, key int64) uint64 {
	high, low := bits.Mul64(uint64(key)^hashSeed, uint64(id)^0xe7037ed1a0b428db)
	return high ^ low
}
