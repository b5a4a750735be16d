package batch

import (
	"encoding/binary"

	"github.com/kerflog/kerf/internal/labels"
)

// A Spread says over how many partitions an app's entries go, from a time of
// theirs on. Since it goes by the entries' time and not the clock, a request
// sent before a change and its retry after it are cut and routed alike.
type Spread struct {
	Start      int64
	Partitions int // 0 means the Router's own
}

// narrowToSpread returns the Spread of the current stream's entries of a time,
// if any, and narrows the builder's span of times to those that share it.
func (b *Builder) narrowToSpread(time int64) (current Spread) {
	if len(b.router.Spreads) == 0 {
		return current
	}
	for _, spread := range b.router.Spreads[labels.View(b.stream).Get(labels.App)] {
		if time < spread.Start {
			b.last = min(b.last, spread.Start-1)
			break
		}
		current, b.first = spread, max(b.first, spread.Start)
	}
	return current
}

// A movedKey names the piece that stands in for another under a Spread. Entries
// under one have batches and ids of their own, so that those which move between
// attempts cannot be dropped as a repeat of others.
type movedKey struct {
	piece int
	start int64
}

func (b *Builder) movedPiece(key movedKey) int {
	i, ok := b.moved[key]
	if !ok {
		if b.moved == nil {
			b.moved = map[movedKey]int{}
		}
		i, b.moved[key] = len(b.pieces), len(b.pieces)
		b.addPiece(b.pieces[key.piece].partition, b.pieces[key.piece].number>>pieceBits<<pieceBits)
		b.pieces[i].spread = key.start
	}
	return i
}

// under returns the key of a request's entries under the Spread of that start.
func (k Key) under(start int64) Key {
	if start == 0 {
		return k
	}
	return NamedKey(string(binary.LittleEndian.AppendUint64(k[:], uint64(start))))
}
