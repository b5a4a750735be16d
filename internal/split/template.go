package split

import (
	"encoding/binary"
	"slices"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pack"
)

// A shape is the text between the fields of a value.
type shape struct {
	value int64 // the first that had it
	cuts  []cut // of that value
	keyed bool
	rows  int

	template int32    // or none
	origins  []origin // of each of the template's slots, or nil if those are its cuts
}

const none = -1

// An origin says where a row finds the value of a slot: in one of its cuts, in
// all that follows one, or in a word that every row of its shape has.
type origin struct {
	cut   int32 // or none
	after bool
	word  int64
}

// A template is the text and slots that one or more shapes are stored under.
type template struct {
	value int64 // an example
	cuts  []cut // its slots
	rows  int
	keyed bool

	values []int64 // slot by slot
	filled int
}

// A templater is the scratch space of Splitter.template.
type templater struct {
	cutter
	fields    []int64 // the spans of all rows' cuts, row by row
	shapeCuts arena[cut]
	shapes    []shape
	templates []template
	merger
}

// appendKey appends what makes a shape: the text from start to end outside the
// cuts, and the cuts' places and roles.
func (s *Splitter) appendKey(dst []byte, start, end int, cuts []cut) []byte {
	const stride = 32 // gaps are mostly shorter, and a fixed copy beats an exact one
	dst = slices.Grow(dst, end-start+4*len(cuts)+4+stride)
	key, n := dst[:cap(dst)], len(dst)+4
	binary.LittleEndian.PutUint32(key[n-4:], uint32(len(cuts)))
	for _, c := range cuts {
		gap := int(c.start) - start
		binary.LittleEndian.PutUint32(key[n:], uint32(gap)<<2|uint32(c.role))
		if n += 4; gap <= stride {
			*(*[stride]byte)(key[n:]) = [stride]byte(s.text[start:])
		} else {
			copy(key[n:], s.text[start:c.start])
		}
		n, start = n+gap, int(c.end)
	}
	return key[:n+copy(key[n:], s.text[start:end])]
}

// classify numbers the text of a value outside the cuts, by first appearance in keys.
func (s *Splitter) classify(value int64, cuts []cut) (class int, added bool) {
	start, end := ends(value)
	s.key = s.appendKey(s.key[:0], start, end, cuts)
	return s.keys.Add(alias.String(s.key))
}

// cuttingPays reports whether a sample of a slot has clearly fewer shapes than values.
func (s *Splitter) cuttingPays(p *piece, distinct int) bool {
	s.cutter.text = s.text
	s.keys.Reset()
	picks := sampleLen(len(p.Values))
	for k := range picks {
		value := p.Values[sampleIndex(k, picks, len(p.Values))]
		s.cut(value, false)
		if len(s.cuts) == 1 && s.cuts[0].span() == value {
			s.cuts = s.cuts[:0] // one field that is all of it explains nothing
		}
		s.classify(value, s.cuts)
	}
	return 4*s.keys.Len() <= 3*distinct
}

// template cuts the values of slot i and splits g by their templates. Rows
// without one keep the slot as text. It returns nil if that is all of them.
func (s *Splitter) template(g group, i int) []group {
	slot := g.pieces[i]
	s.findShapes(slot.Values, slot.depth == 0)
	s.chooseTemplates(slot.depth == 0)
	if len(s.templates) == 0 {
		return nil
	}
	s.fillTemplates(slot.Values)
	children := s.partition(g, s.classes, len(s.templates)+1)
	for k := range s.templates {
		children[k].pieces = s.expand(children[k].pieces, i, &s.templates[k])
		children[k].keyed = g.keyed || s.templates[k].keyed
	}
	return children
}

// findShapes cuts the values, and sets the class of each to its shape.
func (s *Splitter) findShapes(values []int64, lines bool) {
	s.cutter.text, s.fields, s.shapes = s.text, s.fields[:0], s.shapes[:0]
	s.classes = pack.Resize(s.classes, len(values))
	s.shapeCuts.reset()
	s.keys.Reset()
	for i, value := range values {
		if i%warmLen == 0 {
			s.Warm(values[i:])
		}
		s.cut(value, lines)
		class, added := s.classify(value, s.cuts)
		if added {
			cuts := s.shapeCuts.take(len(s.cuts))
			copy(cuts, s.cuts)
			s.shapes = append(s.shapes, shape{value: value, cuts: cuts, keyed: s.keyed, template: none})
		}
		s.shapes[class].rows++
		s.classes[i] = int32(class)
		s.keepFields(i, len(values))
	}
}

// keepFields appends the cuts of a row to fields. That grows to what the rows so
// far suggest for all, since growing in steps would leave megabytes of garbage.
func (s *Splitter) keepFields(row, rows int) {
	at, end := len(s.fields), len(s.fields)+len(s.cuts)
	if end > cap(s.fields) {
		expected := min(end*rows/(row+1), 32*end)
		s.fields = slices.Grow(s.fields, expected+expected/8-at)
	}
	s.fields = s.fields[:end]
	for k, c := range s.cuts {
		s.fields[at+k] = c.span()
	}
}

// chooseTemplates fills templates, and points the shapes that have one to it.
func (s *Splitter) chooseTemplates(lines bool) {
	room := max(maxForms-s.groups, 1)
	if lines {
		room = max(min(room, len(s.classes)/8), 8)
	}
	s.templates = s.templates[:0]
	s.mergeShapes()
	s.keepCommon(0, room, func(sh *shape) int {
		switch {
		case sh.keyed && lines: // however rare, since queries read its fields without rebuilding lines
			return 1
		case sh.keyed:
			return minFormRows
		}
		return s.minRows()
	})
	// The first fields of rare shapes are still alike: a time, a process, a level.
	for _, fields := range [...]int{12, 6, 3, 1} {
		kept := len(s.templates)
		s.shareHeads(fields)
		s.keepCommon(kept, max(room-kept, 4), func(*shape) int { return (1 + fields/3) * s.minRows() })
	}
}

// keepCommon drops the templates from the given one on that have fewer rows than
// their shapes need, or are not among the largest few.
func (s *Splitter) keepCommon(from, few int, need func(*shape) int) {
	candidates := s.templates[from:]
	if len(candidates) == 0 {
		return
	}
	renamed := make([]int, len(candidates))
	for k := range candidates {
		renamed[k] = candidates[k].rows
	}
	floor := threshold(renamed, 0, few)
	for k := range renamed {
		renamed[k] = none
	}
	kept := make([]template, 0, min(few, len(candidates)))
	for k := range s.shapes {
		sh := &s.shapes[k]
		old := int(sh.template) - from
		if old < 0 {
			continue
		}
		if renamed[old] == none && candidates[old].rows >= max(floor, need(sh)) {
			renamed[old], kept = from+len(kept), append(kept, candidates[old])
		}
		sh.template = int32(renamed[old])
	}
	s.templates = append(s.templates[:from], kept...)
}

// shareHeads offers each shape without a template one of its first fields and a
// slot for the rest.
func (s *Splitter) shareHeads(fields int) {
	var origins []origin
	from := len(s.templates)
	s.keys.Reset()
	for k := range s.shapes {
		sh := &s.shapes[k]
		if sh.template != none || len(sh.cuts) < fields {
			continue
		}
		if origins == nil {
			for field := range int32(fields) {
				origins = append(origins, origin{cut: field})
			}
			origins = append(origins, origin{cut: int32(fields - 1), after: true})
		}
		start, end := ends(sh.value)
		head, headEnd := sh.cuts[:fields:fields], sh.cuts[fields-1].end
		class, added := s.classify(span(start, int(headEnd)), head)
		if added {
			s.templates = append(s.templates, template{value: sh.value, cuts: append(head, cut{headEnd, uint32(end), Rest})})
		}
		sh.template, sh.origins = int32(from+class), origins
		s.templates[sh.template].rows += sh.rows
	}
}

// fillTemplates copies each row's fields to its template's slots, and sets its
// class to the template, or past the last if it has none.
func (s *Splitter) fillTemplates(values []int64) {
	for k := range s.templates {
		t := &s.templates[k]
		t.values = s.values.take(t.rows * len(t.cuts))
	}
	rest := s.fields
	for i, class := range s.classes {
		sh := &s.shapes[class]
		fields := rest[:len(sh.cuts)]
		if rest = rest[len(fields):]; sh.template == none {
			s.classes[i] = int32(len(s.templates))
			continue
		}
		s.classes[i] = sh.template
		t := &s.templates[sh.template]
		out, at, stride := t.values, t.filled, t.rows
		t.filled++
		if sh.origins == nil {
			for _, field := range fields {
				out[at], at = field, at+stride
			}
		}
		for _, o := range sh.origins {
			switch {
			case o.cut == none:
				out[at] = o.word
			case o.after:
				out[at] = span(int(uint32(fields[o.cut])), int(uint32(values[i])))
			default:
				out[at] = fields[o.cut]
			}
			at += stride
		}
	}
}

// expand returns pieces with the template's text and slots in place of piece i.
func (s *Splitter) expand(pieces []piece, i int, t *template) []piece {
	out := s.pieces.take(len(pieces) + 2*len(t.cuts))[:i]
	copy(out, pieces)
	start, end := ends(t.value)
	for k, c := range t.cuts {
		slot := Slot{Role: c.role, Values: t.values[k*t.rows:][:t.rows]}
		out = append(out, constantPiece(s.Value(span(start, int(c.start)))), piece{Slot: slot, depth: pieces[i].depth + 1})
		start = int(c.end)
	}
	return append(append(out, constantPiece(s.Value(span(start, end)))), pieces[i+1:]...)
}
