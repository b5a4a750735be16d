package split

import (
	"slices"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
)

func (s *Splitter) metadata(row int32) labels.Set {
	return labels.View(s.text[s.rows[row].lineEnd:s.rows[row].end])
}

// lines returns a group of the rows whose only piece is the whole line.
func (s *Splitter) lines(rows []int32, st state, morePieces int) group {
	values := s.values.take(len(rows))
	for i, row := range rows {
		values[i] = span(int(s.rows[row].start), int(s.rows[row].lineEnd))
	}
	pieces := s.pieces.take(1 + morePieces)[:1]
	pieces[0] = piece{Slot: Slot{Role: Rest, Values: values}, state: st}
	return group{rows: rows, pieces: pieces}
}

func levelPiece(level string) piece {
	return piece{Slot: Slot{Role: Meta}, state: constant, name: labels.Level, text: level}
}

// groupByMetadata groups the rows by their metadata's names and level.
func (s *Splitter) groupByMetadata() []group {
	s.order, s.classes = pack.Resize(s.order, len(s.rows)), pack.Resize(s.classes, len(s.rows))
	s.keys.Reset()
	var previous labels.Set
	for i := range s.order {
		s.order[i] = int32(i)
		if set := s.metadata(int32(i)); i > 0 && set == previous {
			s.classes[i] = s.classes[i-1]
		} else {
			s.key, previous = appendNames(s.key[:0], set), set
			class, _ := s.keys.Add(alias.String(s.key))
			s.classes[i] = int32(class)
		}
	}

	sets := s.partition(group{rows: s.order}, s.classes, s.keys.Len())
	sizes := make([]int, len(sets))
	for i, set := range sets {
		sizes[i] = len(set.rows)
	}
	floor := threshold(sizes, minFormRows, maxForms/2)
	groups := sets[:0]
	for _, set := range sets {
		if _, err := labels.Decode(s.metadata(set.rows[0]).Bytes()); err != nil || len(set.rows) < floor {
			s.strays = append(s.strays, set.rows...)
		} else {
			groups = append(groups, s.openMetadata(set.rows))
		}
	}
	s.groups = len(groups)
	return groups
}

// threshold returns the least size, from floor up, that at most limit sizes reach.
func threshold(sizes []int, floor, limit int) int {
	if len(sizes) <= limit {
		return floor
	}
	return max(floor, slices.Sorted(slices.Values(sizes))[len(sizes)-limit-1]+1)
}

// appendNames appends a set without its values, the level excepted. Bytes that
// are not labels stay too, so that they keep a row out of any sound group.
func appendNames(dst []byte, set labels.Set) []byte {
	for {
		name, value, rest, ok := set.Cut()
		if !ok {
			return append(dst, set...)
		}
		if name != labels.Level {
			value = ""
		}
		dst, set = labels.Append(dst, name, value), rest
	}
}

// openMetadata returns the group of rows that have the same names and level.
func (s *Splitter) openMetadata(rows []int32) group {
	first := s.metadata(rows[0]).AppendLabels(nil)
	g, slots := s.lines(rows, open, len(first)), 0
	for _, l := range first {
		if l.Name == labels.Level {
			g.pieces = append(g.pieces, levelPiece(l.Value))
		} else {
			g.pieces = append(g.pieces, piece{Slot: Slot{Role: Meta, Values: s.values.take(len(rows))}, name: l.Name})
			slots++
		}
	}
	if slots == 0 {
		return g
	}
	for i, row := range rows {
		set, end := s.metadata(row), int(s.rows[row].end)
		for k := 1; k < len(g.pieces); k++ {
			var value string
			_, value, set, _ = set.Cut()
			if values := g.pieces[k].Values; values != nil {
				values[i] = span(end-len(set)-len(value), end-len(set))
			}
		}
	}
	return g
}

// adoptStrays gives the rows that found no form one for each level, with a slot
// for the line and, if they have more metadata, a slot for that.
func (s *Splitter) adoptStrays() {
	if len(s.strays) == 0 {
		return
	}
	slices.Sort(s.strays)
	s.keys.Reset()
	classes, others := s.classes[:len(s.strays)], s.values.take(len(s.strays))
	for i, row := range s.strays {
		start := len(s.text)
		level := s.appendUnleveled(s.metadata(row))
		others[i] = span(start, len(s.text))
		s.key = append(pack.AppendString(s.key[:0], string(level)), byte(min(len(s.text)-start, 1)))
		class, _ := s.keys.Add(alias.String(s.key))
		classes[i] = int32(class)
	}

	s.text = append(s.text, make([]byte, padding)...)
	all := s.lines(s.strays, settled, 1)
	all.pieces = append(all.pieces, piece{Slot: Slot{Role: Meta, Values: others}, state: settled})
	for class, g := range s.partition(all, classes, s.keys.Len()) {
		if g.packed = s.Value(g.pieces[1].Values[0]) != ""; !g.packed {
			g.pieces = g.pieces[:1]
		}
		key := pack.NewCursor([]byte(s.keys.Value(class)))
		if level, ok := labels.View(key.Bytes()).Lookup(labels.Level); ok {
			g.pieces = append(g.pieces, levelPiece(level))
		}
		s.finish(g)
	}
}

// appendUnleveled appends a set to the text, less its level, which it returns as
// a set. Malformed bytes are appended whole, since nothing else would restore them.
func (s *Splitter) appendUnleveled(set labels.Set) (level labels.Set) {
	if _, err := labels.Decode(set.Bytes()); err == nil {
		for tail := set; tail != ""; {
			name, _, rest, _ := tail.Cut()
			if name == labels.Level {
				s.text = append(append(s.text, set[:len(set)-len(tail)]...), rest...)
				return tail[:len(tail)-len(rest)]
			}
			tail = rest
		}
	}
	s.text = append(s.text, set...)
	return ""
}
