package automaton

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"

	"github.com/kerflog/kerf/internal/alias"
)

// A state is the offset of its row in the table, or one of the values below.
type state int32

const (
	dead    state = -2 // nothing can match any more
	matched state = -1
	unknown state = 0 // a transition that has not been computed
	initial state = 1 // the start of a text
)

const (
	// cacheBytes bounds a DFA's states. When they pass it they are all dropped,
	// and at worst each byte costs a step of the NFA, as it does in package regexp.
	cacheBytes = 2 << 20
	// stateBytes is the memory of a state apart from its key and transitions.
	stateBytes = 96

	// edge stands for the rune before the text and the one after it.
	edge rune = -1
)

// A dfa runs a program, building states as it meets them.
//
// A state is the instructions that threads have reached, not yet followed
// through assertions, and the kind of rune before them. Assertions are settled
// when the next rune is known, so a match is seen one rune after its end.
type dfa struct {
	*program
	// A row has a transition per ASCII class, then one that stays unknown to take
	// all other bytes off the fast path, then the state's index in states.
	table   []state
	states  []stateInfo
	byKey   map[string]state
	bytes   int
	flushes int

	reached    pcSet
	stack, pcs []uint32
	key        []byte
}

type stateInfo struct {
	key   string  // the rune before, then the instructions, 4 bytes each
	wide  []state // transitions on the symbols beyond ASCII, once one is seen
	atEnd state   // what the end of the text leads to
}

func newDFA(p *program) *dfa {
	d := &dfa{program: p, byKey: map[string]state{}, reached: newPCSet(p)}
	d.flush()
	return d
}

// flush drops every state but the initial one.
func (d *dfa) flush() {
	clear(d.byKey)
	clear(d.states)
	d.table, d.states, d.bytes = append(d.table[:0], unknown), d.states[:0], 0
	d.flushes++
	d.intern(edge, nil)
}

func (d *dfa) info(s state) *stateInfo { return &d.states[d.table[int(s)+len(d.classes)+1]] }

// run reads text from state s. It stops early at dead or matched, and returns
// how many bytes it took before the rune that led there.
func (d *dfa) run(s state, text string) (_ state, read int) {
	for read < len(text) {
		table, classOf := d.table, &d.classOf
		for ; read < len(text); read++ {
			next := table[int(s)+int(classOf[text[read]])]
			if next <= unknown {
				break
			}
			s = next
		}
		if read == len(text) {
			break
		}
		symbol, size := d.symbolAt(text[read:])
		if s = d.next(s, symbol); s < unknown {
			break
		}
		read += size
	}
	return s, read
}

// accepts reports whether a text that ends in state s matches.
func (d *dfa) accepts(s state) bool {
	if s < unknown {
		return s == matched
	}
	info := d.info(s)
	if info.atEnd == unknown {
		if info.atEnd = dead; d.reach(info.key, edge) {
			info.atEnd = matched
		}
	}
	return info.atEnd == matched
}

// next returns where a symbol leads. It may flush the cache, and then only the
// state that it returns is valid.
func (d *dfa) next(s state, symbol int) state {
	if next := *d.transition(s, symbol); next != unknown {
		return next
	}
	key := d.info(s).key
	if d.bytes > cacheBytes {
		d.flush()
		return d.step(key, symbol)
	}
	next := d.step(key, symbol)
	*d.transition(s, symbol) = next
	return next
}

func (d *dfa) transition(s state, symbol int) *state {
	if symbol < len(d.classes) {
		return &d.table[int(s)+symbol]
	}
	info := d.info(s)
	if info.wide == nil {
		info.wide = make([]state, len(d.firsts)-len(d.classes))
		d.bytes += 4 * len(info.wide)
	}
	return &info.wide[symbol-len(d.classes)]
}

// step moves the threads of a state over a symbol.
func (d *dfa) step(key string, symbol int) state {
	r := d.firsts[symbol]
	if d.reach(key, r) {
		return matched
	}
	d.pcs = d.pcs[:0]
	for _, pc := range d.reached.list {
		if inst := &d.Inst[pc]; consumes(inst) && d.program.accepts(pc, symbol) {
			d.pcs = append(d.pcs, inst.Out)
		}
	}
	if len(d.pcs) == 0 && d.anchored {
		return dead
	}
	slices.Sort(d.pcs)
	return d.intern(d.kindOf(r), slices.Compact(d.pcs))
}

// kindOf returns one rune for all that the program's assertions treat like r.
func (d *dfa) kindOf(r rune) rune {
	switch {
	case r == '\n' && d.assertions&syntax.EmptyBeginLine != 0:
		return '\n'
	case syntax.IsWordChar(r) && d.assertions&(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0:
		return 'a'
	}
	return ' '
}

// reach fills d.reached with all that a state's threads, and a new one, come to
// before the rune after. It reports whether that includes a match.
func (d *dfa) reach(key string, after rune) bool {
	encoded := alias.Bytes(key)
	holds := syntax.EmptyOpContext(rune(binary.LittleEndian.Uint32(encoded)), after)
	d.stack = append(d.stack[:0], uint32(d.Start))
	for i := 4; i < len(encoded); i += 4 {
		d.stack = append(d.stack, binary.LittleEndian.Uint32(encoded[i:]))
	}
	d.reached.clear()
	for len(d.stack) > 0 {
		pc := d.stack[len(d.stack)-1]
		if d.stack = d.stack[:len(d.stack)-1]; !d.reached.add(pc) {
			continue
		}
		if d.Inst[pc].Op == syntax.InstMatch {
			return true
		}
		d.stack = d.follow(d.stack, pc, holds)
	}
	return false
}

func (d *dfa) intern(before rune, pcs []uint32) state {
	d.key = binary.LittleEndian.AppendUint32(d.key[:0], uint32(before))
	for _, pc := range pcs {
		d.key = binary.LittleEndian.AppendUint32(d.key, pc)
	}
	if s, ok := d.byKey[string(d.key)]; ok {
		return s
	}
	s, key := state(len(d.table)), string(d.key)
	d.table = append(append(d.table, make([]state, len(d.classes)+1)...), state(len(d.states)))
	d.states, d.byKey[key] = append(d.states, stateInfo{key: key}), s
	d.bytes += stateBytes + len(key) + 4*len(d.classes)
	return s
}
