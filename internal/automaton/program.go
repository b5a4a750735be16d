package automaton

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// An asciiSet has a bit for each byte below 0x80.
type asciiSet [2]uint64

func (s asciiSet) has(b rune) bool       { return s[b>>6]>>(b&63)&1 != 0 }
func (s asciiSet) meets(o asciiSet) bool { return s[0]&o[0]|s[1]&o[1] != 0 }

func (s *asciiSet) add(low, high rune) {
	for b := low; b <= min(high, utf8.RuneSelf-1); b++ {
		s[b>>6] |= 1 << (b & 63)
	}
}

// A program is a compiled regex and its alphabet: the groups of runes that it
// cannot tell apart. A symbol is the number of such a group, ASCII ones first.
type program struct {
	*syntax.Prog
	// bytewise reads each byte as the rune of its value, so that a literal need not be UTF-8.
	bytewise   bool
	assertions syntax.EmptyOp // all that occur
	anchored   bool           // to the start of the text
	takes      []asciiSet     // what each instruction consumes

	// classOf gives an ASCII byte's symbol, and len(classes) for any other byte.
	classOf [256]uint8
	classes []asciiSet
	// firsts holds the least rune of each symbol. Beyond ASCII a symbol is the
	// interval up to the next.
	firsts []rune
}

func newProgram(prog *syntax.Prog, bytewise bool) *program {
	p := &program{Prog: prog, bytewise: bytewise, takes: make([]asciiSet, len(prog.Inst))}
	p.anchored = prog.StartCond()&syntax.EmptyBeginText != 0
	edges, distinct := []rune{utf8.RuneSelf}, map[asciiSet]bool{}
	// A repeated class shares its ranges, which can be hundreds: read them once.
	seen := map[*rune]asciiSet{}
	for pc := range prog.Inst {
		inst := &prog.Inst[pc]
		if inst.Op == syntax.InstEmptyWidth {
			p.assertions |= syntax.EmptyOp(inst.Arg)
		}
		if !consumes(inst) || len(inst.Rune) == 0 {
			continue
		}
		takes, ok := seen[&inst.Rune[0]]
		if !ok {
			takes, edges = readRanges(rangesOf(inst), edges)
			seen[&inst.Rune[0]], distinct[takes] = takes, true
		}
		p.takes[pc] = takes
	}
	if p.assertions != 0 {
		word, _ := readRanges([]rune{'0', '9', 'A', 'Z', '_', '_', 'a', 'z'}, nil)
		distinct[word], distinct[asciiSet{1 << '\n'}] = true, true
	}
	p.classify(distinct)
	slices.Sort(edges)
	p.firsts = append(p.firsts, slices.Compact(edges)...)
	return p
}

func consumes(inst *syntax.Inst) bool {
	return inst.Op == syntax.InstRune || inst.Op == syntax.InstRune1 || inst.Op == syntax.InstRuneAny || inst.Op == syntax.InstRuneAnyNotNL
}

// rangesOf returns what an instruction consumes, as pairs of first and last runes.
func rangesOf(inst *syntax.Inst) []rune {
	if len(inst.Rune) != 1 {
		return inst.Rune
	}
	r := inst.Rune[0]
	ranges := []rune{r, r}
	if syntax.Flags(inst.Arg)&syntax.FoldCase != 0 {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			ranges = append(ranges, other, other)
		}
	}
	return ranges
}

// readRanges returns the ASCII part of some ranges, and appends where the rest begin and end.
func readRanges(ranges, edges []rune) (ascii asciiSet, _ []rune) {
	for i := 0; i < len(ranges); i += 2 {
		ascii.add(ranges[i], ranges[i+1])
		for _, edge := range [...]rune{ranges[i], ranges[i+1] + 1} {
			if utf8.RuneSelf < edge && edge <= unicode.MaxRune {
				edges = append(edges, edge)
			}
		}
	}
	return ascii, edges
}

// classify splits ASCII until each of the sets is a union of classes.
func (p *program) classify(sets map[asciiSet]bool) {
	p.classes = []asciiSet{{^uint64(0), ^uint64(0)}}
	for set := range sets {
		for i, class := range p.classes {
			inside, outside := asciiSet{class[0] & set[0], class[1] & set[1]}, asciiSet{class[0] &^ set[0], class[1] &^ set[1]}
			if inside != class && outside != class {
				p.classes[i] = inside
				p.classes = append(p.classes, outside)
			}
		}
	}
	p.firsts = make([]rune, len(p.classes))
	for b := rune(len(p.classOf) - 1); b >= 0; b-- {
		p.classOf[b] = uint8(len(p.classes))
		if b < utf8.RuneSelf {
			class := slices.IndexFunc(p.classes, func(c asciiSet) bool { return c.has(b) })
			p.classOf[b], p.firsts[class] = uint8(class), b
		}
	}
}

// literalProgram returns the program that matches the bytes of text.
func literalProgram(text string) *program {
	prog := &syntax.Prog{Inst: make([]syntax.Inst, len(text)+1)}
	for i := range len(text) {
		prog.Inst[i] = syntax.Inst{Op: syntax.InstRune1, Out: uint32(i + 1), Rune: []rune{rune(text[i])}}
	}
	prog.Inst[len(text)].Op = syntax.InstMatch
	return newProgram(prog, true)
}

// symbolAt returns the symbol that s starts with, and its length. As in package
// regexp, a byte that is not UTF-8 reads as U+FFFD.
func (p *program) symbolAt(s string) (symbol, size int) {
	r, size := rune(s[0]), 1
	if r < utf8.RuneSelf {
		return int(p.classOf[r]), 1
	}
	if !p.bytewise {
		r, size = utf8.DecodeRuneInString(s)
	}
	i, found := slices.BinarySearch(p.firsts[len(p.classes):], r)
	if !found {
		i--
	}
	return len(p.classes) + i, size
}

// accepts reports whether a consuming instruction takes a symbol.
func (p *program) accepts(pc uint32, symbol int) bool {
	r := p.firsts[symbol]
	if r < utf8.RuneSelf {
		return p.takes[pc].has(r)
	}
	return p.Inst[pc].MatchRune(r)
}

// follow appends the instructions that pc leads to without consuming, where the
// given assertions hold.
func (p *program) follow(dst []uint32, pc uint32, holds syntax.EmptyOp) []uint32 {
	switch inst := &p.Inst[pc]; inst.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		return append(dst, inst.Out, inst.Arg)
	case syntax.InstNop, syntax.InstCapture:
		return append(dst, inst.Out)
	case syntax.InstEmptyWidth:
		if syntax.EmptyOp(inst.Arg)&^holds == 0 {
			return append(dst, inst.Out)
		}
	}
	return dst
}

// A pcSet is a set of instructions that is cleared in constant time.
type pcSet struct{ list, place []uint32 }

func newPCSet(p *program) pcSet { return pcSet{place: make([]uint32, len(p.Inst))} }

func (s *pcSet) has(pc uint32) bool {
	i := s.place[pc]
	return int(i) < len(s.list) && s.list[i] == pc
}

// add reports whether pc is new.
func (s *pcSet) add(pc uint32) bool {
	if s.has(pc) {
		return false
	}
	s.place[pc], s.list = uint32(len(s.list)), append(s.list, pc)
	return true
}

func (s *pcSet) clear() { s.list = s.list[:0] }
