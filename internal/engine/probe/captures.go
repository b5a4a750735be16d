package probe

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/chunk"
)

const (
	// maxMatchings and maxTraceSteps bound the work of one trace, which then gives up.
	maxMatchings  = 64
	maxTraceSteps = 1 << 16

	// Places in a traced line count its constant bytes, and each ref as one.
	unset  = -1
	inside = -2 // between two bytes of a ref's value
)

// A tracer finds out whether a regex's named groups start and end at the same
// places of a line whatever its refs hold, as `took (?P<ms>\d+)` does before a
// slot of digits. It runs the leftmost-first search on all values at once, by
// following every distinct state that the search can be in.
type tracer struct {
	prog *syntax.Prog
	// bound gives, for each capture instruction's argument, its index in a thread's places, or -1.
	bound  []int
	bounds int
	steps  int
	onList []bool
	key    []byte
}

// A matching is the state of a search between two characters.
type matching struct {
	threads []thread // best first, before their empty-width steps
	before  rune
	found   []int // the places of the best match so far, or nil
}

type thread struct {
	pc     uint32
	places []int
}

func newTracer(expr string) (*tracer, error) {
	re, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	t := &tracer{}
	for _, name := range re.CapNames() {
		if name == "" {
			t.bound = append(t.bound, -1, -1)
		} else {
			t.bound, t.bounds = append(t.bound, t.bounds, t.bounds+1), t.bounds+2
		}
	}
	if t.prog, err = syntax.Compile(re.Simplify()); err != nil {
		return nil, err
	}
	t.onList = make([]bool, len(t.prog.Inst))
	return t, nil
}

// agrees reports whether the groups are alike for all lines in which each ref
// is any non-empty text of its bytes and digits. A marker is such a text.
func (t *tracer) agrees(r *run, line Expr) bool {
	all, place := []matching{{before: -1}}, 0
	t.steps = 0
	for i, text := range line.Text {
		for at, c := range text {
			if all = t.stepAll(all, []rune{c}, place+at); all == nil {
				return false
			}
		}
		if place += len(text); i == len(line.Refs) {
			break
		}
		slot := r.slot(line.Refs[i])
		if all = t.cross(all, slot.Bytes, place); all == nil || !slot.isASCII() {
			return false
		}
		place++
	}
	all = t.stepAll(all, []rune{-1}, place)
	return all != nil && !slices.ContainsFunc(all, func(m matching) bool {
		return !slices.Equal(m.found, all[0].found) || slices.Contains(m.found, inside)
	})
}

// cross returns the states after one or more of some bytes.
func (t *tracer) cross(all []matching, set chunk.ByteSet, place int) []matching {
	set.Add("0123456789")
	// Bytes that every instruction treats alike need only one try.
	var runes []rune
	seen := map[string]bool{}
	for c := range rune(utf8.RuneSelf) {
		if !set.Has(byte(c)) {
			continue
		}
		t.key = append(t.key[:0], byte(neighbour(c)))
		for pc := range t.prog.Inst {
			if takes(&t.prog.Inst[pc], c) {
				t.key = binary.AppendUvarint(t.key, uint64(pc))
			}
		}
		if !seen[string(t.key)] {
			seen[string(t.key)], runes = true, append(runes, c)
		}
	}
	all = t.stepAll(all, runes, place)
	for count := 0; all != nil && len(all) > count; {
		count = len(all)
		longer := t.stepAll(all, runes, inside)
		if longer == nil {
			return nil
		}
		all = t.distinct(append(all, longer...))
	}
	return all
}

// stepAll returns the states after any one of some characters, or nil if there are too many.
func (t *tracer) stepAll(all []matching, runes []rune, place int) []matching {
	next := make([]matching, 0, len(all)*len(runes))
	for _, m := range all {
		for _, c := range runes {
			next = append(next, t.step(m, c, place))
		}
	}
	return t.distinct(next)
}

func (t *tracer) distinct(all []matching) []matching {
	if len(all) > 1 {
		seen := map[string]bool{}
		all = slices.DeleteFunc(all, func(m matching) bool {
			t.key = appendPlaces(append(t.key[:0], byte(m.before)), m.found)
			for _, th := range m.threads {
				t.key = appendPlaces(binary.AppendUvarint(t.key, uint64(th.pc)), th.places)
			}
			repeat := seen[string(t.key)]
			seen[string(t.key)] = true
			return repeat
		})
	}
	if len(all) > maxMatchings || t.steps > maxTraceSteps {
		return nil
	}
	return all
}

func appendPlaces(dst []byte, places []int) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(places)))
	for _, place := range places {
		dst = binary.AppendVarint(dst, int64(place))
	}
	return dst
}

// step reads one character, or the end of the line if c is -1.
func (t *tracer) step(m matching, c rune, place int) matching {
	if m.found != nil && len(m.threads) == 0 {
		return matching{found: m.found}
	}
	next, context := matching{before: neighbour(c), found: m.found}, syntax.EmptyOpContext(m.before, c)
	clear(t.onList)
	// follow reports whether the thread has matched, which ends all worse ones.
	var follow func(pc uint32, places []int) bool
	follow = func(pc uint32, places []int) bool {
		if t.steps++; t.onList[pc] {
			return false
		}
		t.onList[pc] = true
		switch inst := &t.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			next.found = places
			return true
		case syntax.InstAlt, syntax.InstAltMatch:
			return follow(inst.Out, places) || follow(inst.Arg, places)
		case syntax.InstEmptyWidth:
			return syntax.EmptyOp(inst.Arg)&^context == 0 && follow(inst.Out, places)
		case syntax.InstCapture:
			if i := t.bound[inst.Arg]; i >= 0 {
				places = slices.Clone(places)
				places[i] = place
			}
			return follow(inst.Out, places)
		case syntax.InstNop:
			return follow(inst.Out, places)
		default:
			if c >= 0 && takes(inst, c) {
				next.threads = append(next.threads, thread{inst.Out, places})
			}
			return false
		}
	}
	if !slices.ContainsFunc(m.threads, func(th thread) bool { return follow(th.pc, th.places) }) && m.found == nil {
		follow(uint32(t.prog.Start), slices.Repeat([]int{unset}, t.bounds))
	}
	return next
}

func takes(inst *syntax.Inst, c rune) bool {
	switch inst.Op {
	case syntax.InstRune, syntax.InstRune1:
		return inst.MatchRune(c)
	default:
		return inst.Op == syntax.InstRuneAny || inst.Op == syntax.InstRuneAnyNotNL && c != '\n'
	}
}

// neighbour returns one character for all that an assertion cannot tell from c.
func neighbour(c rune) rune {
	switch {
	case c == '\n':
		return c
	case syntax.IsWordChar(c):
		return 'a'
	}
	return ' '
}
