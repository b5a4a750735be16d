package httpapi

import (
	"hash/maphash"
	"math/bits"
	"net/http"
	"slices"
	"strings"
	"sync"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/federator/internal/jsonw"
)

const categorizedFlags = `"encodingFlags":["categorize-labels"],`

// isCategorized reports whether the client wants each entry's metadata and
// parsed labels beside it, instead of among its stream's labels.
func isCategorized(r *http.Request) bool {
	return slices.ContainsFunc(r.Header.Values("X-Loki-Response-Encoding-Flags"), func(flags string) bool {
		return strings.Contains(flags, "categorize-labels")
	})
}

// addStreams appends rows as Loki's list of streams: one item for each label
// set, which keeps its rows in their order.
func (b *reply) addStreams(rows []*scanv1.Row, categorized bool) {
	g := groupers.Get().(*grouper)
	defer g.release()
	g.group(rows, categorized)
	b.add("[")
	for _, item := range g.items {
		b.buf = append(append(append(b.buf, `{"stream":`...), g.text[item.from:item.to]...), `,"values":[`...)
		for i := item.first; i >= 0; i = g.next[i] {
			b.buf = append(appendEntry(b.buf, rows[i], categorized), ',')
			b.spill()
		}
		b.buf = append(jsonw.Close(b.buf, ']'), "},"...)
	}
	b.buf = jsonw.Close(b.buf, ']')
}

// appendRuns is addStreams for a tail, whose readers print in the order given:
// an item holds only rows that follow each other.
func appendRuns(dst []byte, rows []*scanv1.Row, categorized bool) []byte {
	dst = append(dst, '[')
	for len(rows) > 0 {
		key := keyOf(rows[0], categorized)
		dst = append(key.appendJSON(append(dst, `{"stream":`...)), `,"values":[`...)
		for ; len(rows) > 0 && keyOf(rows[0], categorized) == key; rows = rows[1:] {
			dst = append(appendEntry(dst, rows[0], categorized), ',')
		}
		dst = append(jsonw.Close(dst, ']'), "},"...)
	}
	return jsonw.Close(dst, ']')
}

func appendEntry(dst []byte, row *scanv1.Row, categorized bool) []byte {
	dst = append(jsonw.Int(append(dst, `["`...), row.GetPlace().GetTime()), `",`...)
	dst = jsonw.String(dst, alias.String(row.GetLine()))
	if categorized {
		dst = appendGroup(append(dst, ",{"...), `"structuredMetadata":`, row.GetMetadata())
		dst = jsonw.Close(appendGroup(dst, `"parsed":`, row.GetParsed()), '}')
	}
	return append(dst, ']')
}

// appendGroup appends a member that holds a label set, and a comma, unless the set is empty.
func appendGroup(dst []byte, key string, set []byte) []byte {
	if len(set) == 0 {
		return dst
	}
	return append(jsonw.Labels(append(dst, key...), labels.View(set)), ',')
}

// An itemKey holds the labels of a row that belong to its item.
type itemKey struct{ stream, metadata, parsed labels.Set }

func keyOf(row *scanv1.Row, categorized bool) itemKey {
	if categorized {
		return itemKey{stream: labels.View(row.GetStream())}
	}
	return itemKey{labels.View(row.GetStream()), labels.View(row.GetMetadata()), labels.View(row.GetParsed())}
}

func (k itemKey) appendJSON(dst []byte) []byte {
	return jsonw.MergedLabels(dst, k.stream, k.metadata, k.parsed)
}

// A grouper sorts rows into items. Each row may have a label set of its own, so
// it uses flat reusable tables that hold no pointers.
type grouper struct {
	seed  maphash.Seed
	text  []byte  // the items' labels in JSON, end to end
	items []item  // in order of first appearance
	next  []int32 // by row: the next row of its item, or -1
	of    []int32 // by the first row of each key: its item
	// byKey finds an earlier row with the same key, which saves spelling it. But
	// keys that split the same labels differently are one item, found in byText.
	// Both are open-addressed, and hold an index plus one.
	byKey, byText []int32
}

type item struct {
	from, to    int // in text
	first, last int32
}

var groupers = sync.Pool{New: func() any { return &grouper{seed: maphash.MakeSeed()} }}

func (g *grouper) release() {
	if cap(g.text) <= 4*spillBytes && cap(g.byKey) <= 1<<16 {
		groupers.Put(g)
	}
}

func (g *grouper) group(rows []*scanv1.Row, categorized bool) {
	slots := 4 << bits.Len(uint(len(rows)))
	g.text, g.items = g.text[:0], g.items[:0]
	g.next, g.of = zeroed(g.next, len(rows)), zeroed(g.of, len(rows))
	g.byKey, g.byText = zeroed(g.byKey, slots), zeroed(g.byText, slots)
	for i, row := range rows {
		key := keyOf(row, categorized)
		slot := probe(g.byKey, maphash.Comparable(g.seed, key), func(earlier int32) bool { return keyOf(rows[earlier], categorized) == key })
		if *slot == 0 {
			*slot, g.of[i] = int32(i)+1, g.itemOf(key, int32(i))
		}
		it := &g.items[g.of[*slot-1]]
		g.next[it.last] = int32(i)
		g.next[i], it.last = -1, int32(i)
	}
}

// itemOf returns the item that has a key's labels, adding one that begins with row if need be.
func (g *grouper) itemOf(key itemKey, row int32) int32 {
	from := len(g.text)
	g.text = key.appendJSON(g.text)
	text := g.text[from:]
	slot := probe(g.byText, maphash.Bytes(g.seed, text), func(i int32) bool {
		return string(g.text[g.items[i].from:g.items[i].to]) == string(text)
	})
	if *slot == 0 {
		g.items = append(g.items, item{from: from, to: len(g.text), first: row, last: row})
		*slot = int32(len(g.items))
	} else {
		g.text = g.text[:from]
	}
	return *slot - 1
}

// probe returns the slot of the index that matches, or else an empty slot.
func probe(table []int32, hash uint64, matches func(index int32) bool) *int32 {
	for mask := uint64(len(table) - 1); ; hash++ {
		if slot := &table[hash&mask]; *slot == 0 || matches(*slot-1) {
			return slot
		}
	}
}

func zeroed(s []int32, n int) []int32 { return append(s[:0], make([]int32, n)...) }
