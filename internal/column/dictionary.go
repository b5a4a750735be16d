package column

import (
	"hash/maphash"
	"slices"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pack"
)

// The seed is random so that no sender can aim for collisions. Codes do not depend on it.
var seed = maphash.MakeSeed()

const minTableLen = 64

// A Dictionary numbers distinct strings by first appearance. Reset makes it
// ready. Unlike a map it keeps its memory, and holds no pointers to scan.
type Dictionary struct {
	Text []byte   // the values end to end
	Ends []uint32 // where each ends

	// An entry is 32 bits of hash above the code plus one. At most a third are in use.
	table, spare []uint64
}

// Reset empties the dictionary.
func (d *Dictionary) Reset() {
	d.Text, d.Ends, d.table = d.Text[:0], d.Ends[:0], pack.Resize(d.table, minTableLen)
	clear(d.table)
}

// Len returns the number of values.
func (d *Dictionary) Len() int { return len(d.Ends) }

// Start returns where in Text a value starts.
func (d *Dictionary) Start(code int) uint32 {
	if code == 0 {
		return 0
	}
	return d.Ends[code-1]
}

// Value returns a value, which is valid until Reset.
func (d *Dictionary) Value(code int) string { return alias.String(d.Text[d.Start(code):d.Ends[code]]) }

// Add returns the code of a value, copying it if it is new.
func (d *Dictionary) Add(value string) (code int, added bool) {
	hash, last := maphash.String(seed, value)>>32, uint64(len(d.table)-1)
	at := hash & last
	for ; d.table[at] != 0; at = (at + 1) & last {
		if entry := d.table[at]; entry>>32 == hash && d.Value(int(uint32(entry)-1)) == value {
			return int(uint32(entry) - 1), false
		}
	}
	if len(value) > cap(d.Text)-len(d.Text) { // append's small steps would leave four times as much garbage
		d.Text = slices.Grow(d.Text, len(value)+len(d.Text)/2)
	}
	d.Text = append(d.Text, value...)
	d.Ends = append(d.Ends, uint32(len(d.Text)))
	d.table[at] = hash<<32 | uint64(len(d.Ends))
	if 3*len(d.Ends) > len(d.table) {
		d.grow()
	}
	return len(d.Ends) - 1, true
}

func (d *Dictionary) grow() {
	old := d.table
	d.table, d.spare = pack.Resize(d.spare, 4*len(old)), old
	clear(d.table)
	last := uint64(len(d.table) - 1)
	for _, entry := range old {
		if entry != 0 {
			at := entry >> 32 & last
			for d.table[at] != 0 {
				at = (at + 1) & last
			}
			d.table[at] = entry
		}
	}
}
