package automaton

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxTraceSteps bounds the work of a trace, after which it marks every slot.
const maxTraceSteps = 1 << 20

// A tracer finds the slots that a match can overlap.
//
// It runs every thread that any line of the template could have, and marks each
// with the slots that it has read from or stepped over. Marks count only when
// their thread reaches a match. If none of a slot's do, then the possible matches
// are the same whatever it holds, and so is the one that is preferred.
type tracer struct {
	*program
	starts     []uint32 // where a new thread waits for its first rune
	firstBytes asciiSet // the ASCII that such a thread can take

	now, next threads
	stack     []uint32
	symbols   []int
	matches   uint64 // the marks of the threads that have matched
	steps     int
}

// threads is a set of instructions, each with a mark for up to 64 slots.
type threads struct {
	pcSet
	marks []uint64
}

func newTracer(p *program) *tracer {
	t := &tracer{program: p}
	t.now = threads{newPCSet(p), make([]uint64, len(p.Inst))}
	t.next = threads{newPCSet(p), make([]uint64, len(p.Inst))}
	t.add(&t.now, uint32(p.Start), 0, 0)
	for _, pc := range t.now.list {
		if consumes(&p.Inst[pc]) {
			t.starts = append(t.starts, pc)
			t.firstBytes = asciiSet{t.firstBytes[0] | p.takes[pc][0], t.firstBytes[1] | p.takes[pc][1]}
		}
	}
	return t
}

// trace sets touched. Every line has a match that ends by sure, so no thread
// that starts after it can be the leftmost.
func (t *tracer) trace(text []string, slots []Slot, sure position, touched []bool) {
	t.steps = 0
	possible := t.canTrace(text, slots)
	for first := 0; first < len(slots); first += 64 {
		marks := ^uint64(0)
		if possible {
			marks = t.pass(text, slots, sure, first)
		}
		for i := first; i < min(first+64, len(slots)); i++ {
			touched[i] = marks>>(i-first)&1 != 0
		}
	}
}

// canTrace is false where an assertion can look into a slot without reading from it.
func (t *tracer) canTrace(text []string, slots []Slot) bool {
	if t.assertions&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
		return false
	}
	// In an empty line both ends are at one place.
	return t.assertions == 0 || slices.ContainsFunc(text, func(s string) bool { return s != "" }) ||
		slices.ContainsFunc(slots, func(s Slot) bool { return s.MinLen > 0 })
}

// pass returns the marks that reach a match, for the 64 slots from first on.
func (t *tracer) pass(text []string, slots []Slot, sure position, first int) uint64 {
	t.begin()
	for i := range text {
		if i > 0 {
			var mark uint64
			if i > first {
				mark = 1 << (i - 1 - first)
			}
			slot := t.shapeOf(&slots[i-1], t.symbols)
			t.symbols = slot.symbols
			t.overSlot(slot, mark, i <= sure.text)
		}
		startsBefore := 0
		if i < sure.text {
			startsBefore = len(text[i])
		} else if i == sure.text {
			startsBefore = sure.offset
		}
		if t.overText(text[i], startsBefore); t.steps > maxTraceSteps {
			return ^uint64(0)
		}
	}
	t.next.clear()
	for _, pc := range t.now.list {
		t.add(&t.next, pc, t.now.marks[pc], syntax.EmptyEndText)
	}
	return t.matches
}

// begin starts the threads that only the start of the text allows. The others
// start just before each rune, so that they are not marked for stepping over an
// empty slot, unless they compete with an empty match at the start.
func (t *tracer) begin() {
	const probe = 1
	t.now.clear()
	t.next.clear()
	t.matches = 0
	t.add(&t.next, uint32(t.Start), probe, syntax.EmptyBeginText)
	if t.matches == probe {
		t.matches = 0
		t.add(&t.now, uint32(t.Start), 0, syntax.EmptyBeginText)
		return
	}
	t.next.clear()
	t.add(&t.next, uint32(t.Start), 0, 0)
	for _, pc := range t.next.list {
		if t.Inst[pc].Op == syntax.InstEmptyWidth && syntax.EmptyOp(t.Inst[pc].Arg) == syntax.EmptyBeginText {
			t.add(&t.now, t.Inst[pc].Out, 0, syntax.EmptyBeginText)
		}
	}
}

// add puts a thread, and all that it leads to, in a set.
func (t *tracer) add(set *threads, pc uint32, marks uint64, holds syntax.EmptyOp) {
	for t.stack = append(t.stack[:0], pc); len(t.stack) > 0; t.steps++ {
		pc, t.stack = t.stack[len(t.stack)-1], t.stack[:len(t.stack)-1]
		if t.Inst[pc].Op == syntax.InstMatch {
			t.matches |= marks
			continue
		}
		if set.add(pc) {
			set.marks[pc] = 0
		} else if marks&^set.marks[pc] == 0 {
			continue
		}
		set.marks[pc] |= marks
		t.stack = t.follow(t.stack, pc, holds)
	}
}

// advance moves the threads, and new ones if starting, over a rune that takes admits.
func (t *tracer) advance(takes func(pc uint32) bool, mark uint64, starting bool) {
	t.next.clear()
	for _, pc := range t.now.list {
		if consumes(&t.Inst[pc]) && takes(pc) {
			t.add(&t.next, t.Inst[pc].Out, t.now.marks[pc]|mark, 0)
		}
	}
	if starting {
		for _, pc := range t.starts {
			if takes(pc) {
				t.add(&t.next, t.Inst[pc].Out, mark, 0)
			}
		}
	}
	t.steps += len(t.starts)
	t.now, t.next = t.next, t.now
}

// overText starts threads at the offsets below startsBefore.
func (t *tracer) overText(text string, startsBefore int) {
	for at := 0; at < len(text) && t.steps <= maxTraceSteps; {
		if len(t.now.list) == 0 {
			for at < startsBefore && text[at] < utf8.RuneSelf && !t.firstBytes.has(rune(text[at])) {
				at++
			}
			if at >= startsBefore {
				return
			}
		}
		symbol, size := t.symbolAt(text[at:])
		t.advance(func(pc uint32) bool { return t.accepts(pc, symbol) }, 0, at < startsBefore)
		at += size
	}
}

func (t *tracer) overSlot(slot shape, mark uint64, starting bool) {
	wide, _ := slices.BinarySearch(slot.symbols, len(t.classes))
	takes := func(pc uint32) bool {
		return t.takes[pc].meets(slot.ascii) || slices.ContainsFunc(slot.symbols[wide:], func(symbol int) bool {
			t.steps++
			return t.accepts(pc, symbol)
		})
	}
	for _, pc := range t.now.list {
		t.now.marks[pc] |= mark
	}
	for n := 0; n < slot.maxRunes && t.steps <= maxTraceSteps; n++ {
		t.advance(takes, mark, starting)
		if n >= slot.minRunes {
			// The value may have ended a rune ago, so the threads before it stay.
			for _, pc := range t.next.list {
				t.add(&t.now, pc, t.next.marks[pc], 0)
			}
		}
		if t.now.equal(&t.next) {
			return
		}
	}
}

func (s *threads) equal(other *threads) bool {
	return len(s.list) == len(other.list) &&
		!slices.ContainsFunc(s.list, func(pc uint32) bool { return !other.has(pc) || s.marks[pc] != other.marks[pc] })
}
