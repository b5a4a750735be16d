package automaton

import (
	"iter"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on outlines. Past them, part of a regex counts as a gap.
const (
	maxOutlinedInsts = 10_000
	maxAlternatives  = 64
	maxProduct       = 16 // of two alternations in a row
	maxClassRunes    = 3

	// Searching for more or shorter needles would cost about as much as the DFA.
	maxNeedles     = 3
	minNeedleBytes = 3
)

// An outline describes texts: its runes stand for themselves, an ASCII letter
// with the folded bit for either case, and a gap for any text. Every match of a
// regex fits one of its outlines.
type outline []rune

const (
	gap    rune = -1
	folded rune = 1 << 30
)

func outlinesOf(re *syntax.Regexp) []outline {
	switch re.Op {
	case syntax.OpLiteral:
		o := make(outline, len(re.Rune))
		for i, r := range re.Rune {
			o[i] = outlineRune(r, re.Flags&syntax.FoldCase != 0)
		}
		return []outline{o}
	case syntax.OpCharClass:
		return outlineClass(re.Rune)
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return []outline{nil}
	case syntax.OpCapture:
		return outlinesOf(re.Sub[0])
	case syntax.OpPlus:
		return concat(outlinesOf(re.Sub[0]), anything())
	case syntax.OpConcat:
		all := []outline{nil}
		for _, sub := range re.Sub {
			all = concat(all, outlinesOf(sub))
		}
		return all
	case syntax.OpAlternate:
		var all []outline
		for _, sub := range re.Sub {
			if all = append(all, outlinesOf(sub)...); len(all) > maxAlternatives {
				return anything()
			}
		}
		return all
	}
	return anything()
}

func anything() []outline { return []outline{{gap}} }

func outlineRune(r rune, fold bool) rune {
	switch {
	case r == utf8.RuneError || !utf8.ValidRune(r): // U+FFFD also matches any stray byte
		return gap
	case !fold || unicode.SimpleFold(r) == r:
		return r
	case r < utf8.RuneSelf:
		return unicode.ToLower(r) | folded
	}
	return gap
}

func outlineClass(ranges []rune) (all []outline) {
	for i := 0; i < len(ranges); i += 2 {
		for r := ranges[i]; r <= ranges[i+1]; r++ {
			if all = append(all, outline{outlineRune(r, false)}); len(all) > maxClassRunes {
				return anything()
			}
		}
	}
	if all == nil {
		return anything()
	}
	return all
}

// concat returns each head followed by each tail. It may reuse heads.
func concat(heads, tails []outline) []outline {
	if len(heads) > 1 && len(heads)*len(tails) > maxProduct && len(tails) > 1 {
		tails = anything()
	}
	all := make([]outline, 0, len(heads)*len(tails))
	for _, head := range heads {
		for _, tail := range tails[1:] {
			all = append(all, slices.Concat(head, tail))
		}
		all = append(all, append(head, tails[0]...))
	}
	return all
}

// runs yields the longest stretches of runes that pass keep.
func (o outline) runs(keep func(rune) bool) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for start, i := 0, 0; i <= len(o); i++ {
			if i < len(o) && keep(o[i]) {
				continue
			}
			if start < i && !yield(o[start:i]) {
				return
			}
			start = i + 1
		}
	}
}

// needlesOf returns the longest exact text of each outline, or nil if they make a poor filter.
func needlesOf(outlines []outline) (needles []string) {
	for _, o := range outlines {
		var longest string
		for run := range o.runs(func(r rune) bool { return r != gap && r&folded == 0 }) {
			if text := string(run); len(text) > len(longest) {
				longest = text
			}
		}
		if !slices.Contains(needles, longest) {
			needles = append(needles, longest)
		}
		if len(longest) < minNeedleBytes || len(needles) > maxNeedles {
			return nil
		}
	}
	return needles
}

// A Word is a run of word bytes: ASCII letters and digits, and bytes from 0x80
// up. It may be part of a longer run in the text.
type Word struct {
	Text string
	// Fold says that Text is lower-case ASCII and matches in any case, the Kelvin
	// sign and the long s included.
	Fold bool
}

// Words returns a condition that every matching text meets: it holds all the
// words of at least one of the lists. It is nil if there is no such condition.
func (m *Matcher) Words() (lists [][]Word) {
	if m.isLiteral {
		// A stray byte reads as U+FFFD here, which is a word rune as the byte is a word byte.
		var words []Word
		for text := range strings.FieldsFuncSeq(m.literal, func(r rune) bool { return !isWordRune(r) }) {
			words = append(words, Word{Text: text})
		}
		if words == nil {
			return nil
		}
		return [][]Word{words}
	}
	for _, o := range m.outlines {
		words := o.words()
		if words == nil {
			return nil
		}
		if !slices.ContainsFunc(lists, func(list []Word) bool { return slices.Equal(list, words) }) {
			lists = append(lists, words)
		}
	}
	return lists
}

func isWordRune(r rune) bool { return r >= utf8.RuneSelf || r != '_' && syntax.IsWordChar(r) }

func isFolded(r rune) bool { return r&folded != 0 }

func isASCII(r rune) bool { return r&^folded < utf8.RuneSelf }

func (o outline) words() (words []Word) {
	for run := range o.runs(isWordRune) {
		if !slices.ContainsFunc(run, isFolded) {
			words = append(words, Word{Text: string(run)})
			continue
		}
		for part := range run.runs(isASCII) {
			text := make([]byte, len(part))
			for i, r := range part {
				text[i] = byte(unicode.ToLower(r &^ folded))
			}
			words = append(words, Word{Text: string(text), Fold: true})
		}
		for part := range run.runs(func(r rune) bool { return !isASCII(r) }) {
			words = append(words, Word{Text: string(part)})
		}
	}
	return words
}
