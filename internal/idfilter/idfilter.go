// Package idfilter answers whether a body of text may hold an id, from about ten
// bits an id.
//
// Two kinds of key are taken from the text, wherever they stand:
//
//   - every maximal run of 12 or more hexadecimal digits that has a letter, which
//     covers trace ids and hashes, and UUIDs by their last group;
//   - every maximal run of 12 to 64 ASCII letters and digits that has both, which
//     covers ULIDs and base62 ids.
//
// A needle is a substring, so a run at its edge may be only part of a key. The
// filter therefore records the Reach of its keys, and such a run counts only if
// no key is longer than it.
package idfilter

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/kerflog/kerf/internal/column"
)

// Names of the rules above and of the filter's hashing, as a stripe records them.
const (
	RulesName = "hex12-alnum12to64"
	HashName  = "xxh3-64/bloom512x7"
)

const (
	// MinKeyLen is the length of the shortest key.
	MinKeyLen  = 12
	maxWordLen = 64

	// BucketBytes is the size of the part of a filter that one key touches.
	BucketBytes = 64
	bitsPerKey  = 10
	probes      = 7
	probeFactor = 0x9e3779b97f4a7c15
)

// An alphabet is one of the two kinds of key.
type alphabet int

const (
	hexRun alphabet = iota
	word
)

// Reach is what a filter knows of its keys besides their hashes.
type Reach struct {
	// Longest is the length of the longest hexadecimal run and of the longest word
	// that would be keys but for their length. AfterDash is the same for those that
	// may follow a '-'.
	Longest, AfterDash [2]uint32
	// Opaque says that an escape could hide part of an id, so nothing is ruled out.
	Opaque bool
}

// The classes of a byte, as bits.
const (
	digit = 1 << iota
	hexLetter
	otherLetter
)

var classes = func() (t [256]byte) {
	for i := range t {
		switch b := byte(i); {
		case column.IsLetter(b) && column.IsHexDigit(b):
			t[b] = hexLetter
		case column.IsLetter(b):
			t[b] = otherLetter
		case column.IsHexDigit(b):
			t[b] = digit
		}
	}
	return t
}()

// runs calls yield with each run of text that is a key, or would be if it were
// shorter. A word that is all hexadecimal is yielded for both alphabets in turn.
func runs(text string, yield func(a alphabet, start, end int)) {
	for start := 0; start+MinKeyLen <= len(text); {
		// Looking from the far end of the shortest key skips most of ordinary text.
		gap := start + MinKeyLen - 1
		for gap >= start && classes[text[gap]] != 0 {
			gap--
		}
		if gap >= start {
			start = gap + 1
			continue
		}
		end, seen := start, byte(0)
		for ; end < len(text) && classes[text[end]] != 0; end++ {
			seen |= classes[text[end]]
		}
		if seen&digit != 0 && seen != digit {
			yield(word, start, end)
		}
		if seen&otherLetter != 0 {
			hexRuns(text[:end], start, yield)
		} else if seen != digit {
			yield(hexRun, start, end)
		}
		start = end + 1
	}
}

// hexRuns is runs for the hexadecimal runs inside the word text[start:].
func hexRuns(text string, start int, yield func(a alphabet, start, end int)) {
	for start+MinKeyLen <= len(text) {
		gap := start + MinKeyLen - 1
		for gap >= start && classes[text[gap]] != otherLetter {
			gap--
		}
		if gap < start {
			seen := byte(0)
			for gap = start; gap < len(text) && classes[text[gap]] != otherLetter; gap++ {
				seen |= classes[text[gap]]
			}
			if seen != digit {
				yield(hexRun, start, gap)
			}
		}
		start = gap + 1
	}
}

// A Builder collects keys. The zero value is ready, and Finish makes it so again.
type Builder struct {
	hashes []uint64
	reach  Reach
}

// Add takes the keys of a piece of text. No letter or digit may continue the
// piece at either end, nor a backslash precede a first letter. AfterDash says that
// a '-' may precede it.
func (b *Builder) Add(text string, afterDash bool) {
	b.addRuns(text, afterDash)
	// Once a parser has decoded an escape, what followed it is a run of its own.
	// Backslashes are not paired up, since JSON inside JSON is decoded twice.
	for {
		at := strings.IndexByte(text, '\\')
		if at < 0 || at+1 == len(text) {
			return
		}
		text = text[at+1:]
		end := 0
		for end < len(text) && classes[text[end]] != 0 {
			end++
		}
		if end >= len("u0000") && text[0] == 'u' {
			b.reach.Opaque = b.reach.Opaque || hidesID(text[1:5])
			b.addRuns(text[5:end], false)
		} else if end > 0 {
			b.addRuns(text[1:end], false)
		}
	}
}

// hidesID reports whether the digits of a \u escape stand for a byte that keys depend on.
func hidesID(digits string) bool {
	if digits[:2] != "00" || !column.IsHexDigit(digits[2]) || !column.IsHexDigit(digits[3]) {
		return false
	}
	b := column.Nibble(digits[2])<<4 | column.Nibble(digits[3])
	return classes[b] != 0 || b == '-' || b == '\\'
}

func (b *Builder) addRuns(text string, afterDash bool) {
	runs(text, func(a alphabet, start, end int) {
		n := uint32(end - start)
		b.reach.Longest[a] = max(b.reach.Longest[a], n)
		if start == 0 && afterDash || start > 0 && text[start-1] == '-' {
			b.reach.AfterDash[a] = max(b.reach.AfterDash[a], n)
		}
		if a == word && n > maxWordLen {
			return
		}
		if hash := xxh3.HashString(text[start:end]); len(b.hashes) == 0 || b.hashes[len(b.hashes)-1] != hash {
			b.hashes = append(b.hashes, hash)
		}
	})
}

// Finish returns a new filter, a whole number of buckets long, and resets b.
func (b *Builder) Finish() ([]byte, Reach) {
	const bucketBits = 8 * BucketBytes
	var filter []byte
	if !b.reach.Opaque {
		filter = make([]byte, (len(b.hashes)*bitsPerKey+bucketBits-1)/bucketBits*BucketBytes)
		for _, hash := range b.hashes {
			bucket := (*[BucketBytes]byte)(filter[Key(hash).Offset(len(filter)):])
			for i, p := 0, hash*probeFactor; i < probes; i, p = i+1, p>>9 {
				bucket[p>>3&63] |= 1 << (p & 7)
			}
		}
	}
	reach := b.reach
	b.hashes, b.reach = b.hashes[:0], Reach{}
	return filter, reach
}

// A Key is the hash of an id.
type Key uint64

// Offset returns where the key's bucket lies in a filter of the given size.
func (k Key) Offset(filterBytes int) int {
	bucket, _ := bits.Mul64(uint64(k), uint64(filterBytes/BucketBytes))
	return int(bucket) * BucketBytes
}

// In reports whether the key may be in the bucket that b starts with.
func (k Key) In(b []byte) bool {
	bucket := (*[BucketBytes]byte)(b)
	for i, p := 0, uint64(k)*probeFactor; i < probes; i, p = i+1, p>>9 {
		if binary.LittleEndian.Uint64(bucket[p>>3&56:])>>(p&63)&1 == 0 {
			return false
		}
	}
	return true
}

// A Probe is a run of a needle. If it is Decisive, any text that holds the needle
// has its Key.
type Probe struct {
	Key
	alphabet          alphabet
	length            uint32
	closed, afterDash bool
}

// Probes returns the runs of a needle that look like ids. Whole says that the
// needle is a complete value, so that no run continues past its ends.
func Probes(needle string, whole bool) []Probe {
	var list []Probe
	runs(needle, func(a alphabet, start, end int) {
		if a == hexRun || end-start <= maxWordLen {
			list = append(list, Probe{
				Key: Key(xxh3.HashString(needle[start:end])), alphabet: a, length: uint32(end - start),
				closed:    whole || start > 0 && end < len(needle),
				afterDash: start > 0 && needle[start-1] == '-',
			})
		}
	})
	return list
}

// Decisive reports whether the run cannot be just a part of a longer one.
func (p *Probe) Decisive(r *Reach) bool {
	return !r.Opaque && (p.closed || p.length >= r.Longest[p.alphabet] || p.afterDash && p.length >= r.AfterDash[p.alphabet])
}

// Excluded reports whether the run is longer than any that the text has, which
// rules the needle out without a look at the filter.
func (p *Probe) Excluded(r *Reach) bool { return !r.Opaque && p.length > r.Longest[p.alphabet] }
