package automaton

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// A Slot stands for every value of the given bytes and length.
type Slot struct {
	Bytes          [4]uint64 // a bit for each byte that a value may hold
	MinLen, MaxLen int
}

// A Verdict says whether the lines of a template match.
type Verdict uint8

// The verdicts. Maybe is always a true answer.
const (
	No Verdict = iota
	Yes
	Maybe
)

const (
	// maxStates is how many DFA states an analysis follows at once before it gives up.
	maxStates = 128
	// maxMinRunes caps the lower bound on a slot's length, which only admits more values.
	maxMinRunes = 64
)

// Analyze considers every line text[0] slot0 text[1] ... text[n], where no cut
// falls inside a UTF-8 sequence. The verdict is Yes if all of them match and No
// if none does. touched[i] is false only if slot i's value can change neither
// whether the line matches nor the text of the leftmost-first match and its groups.
func (m *Matcher) Analyze(text []string, slots []Slot) (verdict Verdict, touched []bool) {
	if m.dfa == nil {
		m.dfa = newDFA(literalProgram(m.literal))
	}
	touched = make([]bool, len(slots))
	verdict, sure := m.dfa.survey(text, slots)
	if verdict == No || len(slots) == 0 {
		return verdict, touched
	}
	if m.tracer == nil {
		m.tracer = newTracer(m.dfa.program)
	}
	m.tracer.trace(text, slots, sure, touched)
	return verdict, touched
}

// A shape is a slot in the terms of one program.
type shape struct {
	ascii              asciiSet
	symbols            []int // rising
	minRunes, maxRunes int
}

// shapeOf builds the shape's symbols in buf.
func (p *program) shapeOf(slot *Slot, buf []int) shape {
	s := shape{ascii: asciiSet{slot.Bytes[0], slot.Bytes[1]}, symbols: buf[:0], minRunes: slot.MinLen, maxRunes: slot.MaxLen}
	for symbol, class := range p.classes {
		if class.meets(s.ascii) {
			s.symbols = append(s.symbols, symbol)
		}
	}
	if slot.Bytes[2]|slot.Bytes[3] != 0 {
		for symbol := len(p.classes); symbol < len(p.firsts); symbol++ {
			if p.maySpell(slot, symbol) {
				s.symbols = append(s.symbols, symbol)
			}
		}
		if !p.bytewise {
			s.minRunes = (slot.MinLen + utf8.UTFMax - 1) / utf8.UTFMax
		}
	}
	s.minRunes = min(s.minRunes, maxMinRunes)
	return s
}

// maySpell is false for a symbol beyond ASCII that is one rune, a byte of which the slot lacks.
func (p *program) maySpell(slot *Slot, symbol int) bool {
	r, next := p.firsts[symbol], unicode.MaxRune+1
	if symbol+1 < len(p.firsts) {
		next = p.firsts[symbol+1]
	}
	if next > r+1 || r == utf8.RuneError {
		return true
	}
	var buf [utf8.UTFMax]byte
	spelling := append(buf[:0], byte(r))
	if !p.bytewise {
		spelling = utf8.AppendRune(buf[:0], r)
	}
	return !slices.ContainsFunc(spelling, func(b byte) bool { return slot.Bytes[b>>6]>>(b&63)&1 == 0 })
}

// A position is an offset in one of a template's constant texts.
type position struct{ text, offset int }

// A survey follows every state that the DFA can be in along a template.
type survey struct {
	*dfa
	flushesBefore int
	live, spare   []state
	// Whether some line has matched, and whether some line no longer can.
	someMatch, someFail bool
}

// survey returns the verdict, and a position by which every line has had a
// match, which is past the end if there is none.
func (d *dfa) survey(text []string, slots []Slot) (Verdict, position) {
	var symbols [32]int
	s := survey{dfa: d, flushesBefore: d.flushes, live: append(make([]state, 0, 16), initial), spare: make([]state, 0, 16)}
	never := position{text: len(text)}
	for i := range text {
		if i > 0 {
			s.overSlot(d.shapeOf(&slots[i-1], symbols[:0]))
		}
		read := s.overText(text[i])
		if s.lost() {
			return Maybe, never
		}
		if len(s.live) == 0 && s.someMatch && !s.someFail {
			return Yes, position{i, read}
		}
		// Without assertions, a match that ends here need not wait for the next rune.
		if d.assertions == 0 && !slices.ContainsFunc(s.live, func(at state) bool { return !d.accepts(at) }) && len(s.live) > 0 {
			return Yes, position{i, len(text[i])}
		}
	}
	for _, end := range s.live {
		accepted := d.accepts(end)
		s.someMatch, s.someFail = s.someMatch || accepted, s.someFail || !accepted
	}
	switch {
	case !s.someMatch:
		return No, never
	case !s.someFail:
		return Yes, never
	}
	return Maybe, never
}

// lost reports whether the survey has to give up. After a flush its states mean nothing.
func (s *survey) lost() bool { return s.flushes != s.flushesBefore || len(s.live) > maxStates }

// put adds a state to a list, or else notes the outcome that it is.
func (s *survey) put(list []state, next state) []state {
	switch {
	case next == matched:
		s.someMatch = true
	case next == dead:
		s.someFail = true
	case !slices.Contains(list, next):
		return append(list, next)
	}
	return list
}

// overText returns the most bytes that any state read before it was settled.
func (s *survey) overText(text string) (most int) {
	// States soon converge, so a long text is read in pieces that double.
	for at, size := 0, 4; at < len(text) && len(s.live) > 0; size *= 2 {
		end := min(at+size, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		s.spare = s.spare[:0]
		for _, from := range s.live {
			if s.lost() {
				return 0
			}
			to, read := s.run(from, text[at:end])
			s.spare, most = s.put(s.spare, to), max(most, at+read)
		}
		s.live, s.spare, at = s.spare, s.live, end
	}
	return most
}

func (s *survey) overSlot(slot shape) {
	// Each value has at least minRunes, so the states are replaced that often.
	for range slot.minRunes {
		s.spare = s.successors(s.spare[:0], s.live, slot.symbols)
		slices.Sort(s.spare)
		if s.live, s.spare = s.spare, s.live; s.lost() || slices.Equal(s.live, s.spare) {
			return // more runes lead nowhere new
		}
	}
	// From then on a value may end anywhere, so they gather.
	for n, done := slot.minRunes, 0; n < slot.maxRunes && done < len(s.live) && !s.lost(); n++ {
		fresh := s.live[done:]
		done = len(s.live)
		s.live = s.successors(s.live, fresh, slot.symbols)
	}
}

func (s *survey) successors(dst, from []state, symbols []int) []state {
	for _, at := range from {
		for _, symbol := range symbols {
			if s.flushes != s.flushesBefore || len(dst) > maxStates {
				return dst
			}
			dst = s.put(dst, s.next(at, symbol))
		}
	}
	return dst
}
