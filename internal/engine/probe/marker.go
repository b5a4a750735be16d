package probe

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
)

// A marker is the magic number followed by a ref in refDigits digits. Digits
// pass through every parser, as a JSON number, in a string or in a logfmt value.
// The magic is drawn anew by each process, so that no log line can hold it.
var magic = func() string {
	digits := make([]byte, 18)
	rand.Read(digits)
	for i, b := range digits {
		digits[i] = '1' + b%8
	}
	digits[0] = '9' // occurs nowhere else, so two finds cannot overlap
	return string(digits)
}()

const (
	refDigits = 4
	maxRefs   = 10_000
)

// markers holds the marker of every ref, one after another.
var markers = sync.OnceValue(func() string {
	var all []byte
	for ref := range maxRefs {
		all = append(append(all, magic...), strconv.Itoa(maxRefs + ref)[1:]...)
	}
	return string(all)
})

func markerBytes() int { return len(magic) + refDigits }

// parse cuts a text at its markers. The result shares no memory with it.
func parse(text string) Expr {
	if len(text) == markerBytes() && strings.HasPrefix(text, magic) {
		return exprOf(refAt(text[len(magic):]))
	}
	text = strings.Clone(text)
	n := strings.Count(text, magic)
	e := Expr{Text: make([]string, 0, n+1), Refs: make([]Ref, 0, n)}
	for range n {
		before, after, _ := strings.Cut(text, magic)
		e.Text, e.Refs, text = append(e.Text, before), append(e.Refs, refAt(after)), after[refDigits:]
	}
	e.Text = append(e.Text, text)
	return e
}

func refAt(digits string) Ref {
	ref, _ := strconv.Atoi(digits[:refDigits])
	return ref
}

// Expressions are never changed, so the commonest ones share their memory.
var (
	noText   = []string{"", ""}
	everyRef = sync.OnceValue(func() []Ref {
		refs := make([]Ref, maxRefs)
		for i := range refs {
			refs[i] = i
		}
		return refs
	})
)

func exprOf(ref Ref) Expr { return Expr{Text: noText, Refs: everyRef()[ref : ref+1 : ref+1]} }
