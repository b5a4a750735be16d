package split

import (
	"cmp"
	"slices"

	"github.com/kerflog/kerf/internal/pack"
)

// Words without digits vary too: users, cities, methods. Shapes that have the same
// punctuation and nearly the same words share a template with slots for the words
// that differ. This works on shapes, of which there are few, and not on rows.

const (
	maxTokens   = 96 // longer shapes are left alone
	maxClusters = 24 // tried for one shape
	// Merging stops once a round of so many shapes finds little alike, as in prose.
	mergeRound = 512
)

// A cluster is shapes that are to share a template. Its tokens are those of the
// first, and it has a slot wherever one is a field or differs.
type cluster struct {
	tokens  []token
	words   int // tokens that are not fields
	differs int // tokens in which members differ
	next    int // cluster with the same punctuation, or none
	members int
}

// A token is a field or a constant word of a shape's first value.
type token struct {
	cut
	field   int32 // its index in the shape's cuts, or none
	differs bool
}

type member struct {
	shape, cluster int
	tokens         []token
}

type merger struct {
	bySize    []int
	tokens    []token
	tokenCuts []cut
	clusters  []cluster
	heads     []int // the first cluster for each punctuation
	members   []member
}

// mergeShapes gives every shape a template, the same one to those that are alike.
func (s *Splitter) mergeShapes() {
	s.tokens, s.clusters, s.heads, s.members = s.tokens[:0], s.clusters[:0], s.heads[:0], s.members[:0]
	s.bySize = pack.Resize(s.bySize, len(s.shapes))[:0]
	for k := range s.shapes {
		if !s.shapes[k].keyed { // a key must stay constant text
			s.bySize = append(s.bySize, k)
		}
	}
	slices.SortFunc(s.bySize, func(a, b int) int { return cmp.Or(s.shapes[b].rows-s.shapes[a].rows, a-b) })
	s.keys.Reset()
	joined := 0
	for n, k := range s.bySize {
		if s.join(k) {
			joined++
		}
		if (n+1)%mergeRound == 0 {
			if joined < mergeRound/8 {
				break
			}
			joined = 0
		}
	}

	s.templateClusters()
	for k := range s.shapes {
		if sh := &s.shapes[k]; sh.template == none && (sh.keyed || sh.rows >= minFormRows) {
			sh.template = int32(len(s.templates))
			s.templates = append(s.templates, template{value: sh.value, cuts: sh.cuts, rows: sh.rows, keyed: sh.keyed})
		}
	}
}

// join puts shape k in a cluster, and reports whether that had members before.
func (s *Splitter) join(k int) bool {
	sh := &s.shapes[k]
	tokens, words := s.tokenize(sh)
	if len(tokens) > maxTokens {
		s.tokens = s.tokens[:len(s.tokens)-len(tokens)]
		return false
	}
	s.tokenCuts = s.tokenCuts[:0]
	for _, t := range tokens {
		s.tokenCuts = append(s.tokenCuts, t.cut)
	}
	punctuation, added := s.classify(sh.value, s.tokenCuts)
	if added {
		s.heads = append(s.heads, none)
	}
	// A shape that could stand alone joins only for a single word.
	allowed := 1
	if sh.rows < s.minRows() {
		allowed = max(1, (words+1)/3)
	}
	link := &s.heads[punctuation]
	for tries := 0; *link != none && tries < maxClusters; tries++ {
		c := &s.clusters[*link]
		if s.absorb(c, tokens, min(allowed, (max(words, c.words)+1)/2-c.differs)) {
			s.members = append(s.members, member{k, *link, tokens})
			return true
		}
		link = &c.next
	}
	next := *link
	*link = len(s.clusters)
	s.members = append(s.members, member{k, len(s.clusters), tokens})
	s.clusters = append(s.clusters, cluster{tokens: tokens, words: words, next: next, members: 1})
	return false
}

// tokenize lists the fields and words of a shape, but for keys and escapes.
func (s *Splitter) tokenize(sh *shape) (tokens []token, words int) {
	from := len(s.tokens)
	at, end := ends(sh.value)
	addWords := func(stop int) {
		for floor := at; at < stop && words <= maxTokens; at++ {
			start := at
			for at < stop && wordBytes[s.text[at]] {
				at++
			}
			if at > start && (at == stop || s.text[at] != '=') && (start == floor || s.text[start-1] != '\\') {
				s.tokens = append(s.tokens, token{cut: cut{uint32(start), uint32(at), Word}, field: none})
				words++
			}
		}
	}
	for k, c := range sh.cuts {
		addWords(int(c.start))
		s.tokens, at = append(s.tokens, token{cut: c, field: int32(k)}), int(c.end)
	}
	addWords(end)
	return s.tokens[from:], words
}

// absorb adds a shape to a cluster if they differ in at most limit new places.
func (s *Splitter) absorb(c *cluster, tokens []token, limit int) bool {
	var places [maxTokens]uint8
	n := 0
	for i := range tokens {
		a, b := &c.tokens[i], &tokens[i]
		if a.differs || a.field != none && b.field != none || a.field == b.field && s.Value(a.span()) == s.Value(b.span()) {
			continue
		}
		if places[n], n = uint8(i), n+1; n > limit {
			return false
		}
	}
	for _, i := range places[:n] {
		c.tokens[i].differs = true
	}
	c.differs += n
	c.members++
	return true
}

// templateClusters makes a template of each cluster that has several members.
func (s *Splitter) templateClusters() {
	templates := make([]int32, len(s.clusters))
	origins := make([]origin, 0, len(s.tokens)/4)
	for _, m := range s.members {
		sh, c := &s.shapes[m.shape], &s.clusters[m.cluster]
		if c.members == 1 {
			continue
		}
		leads := &m.tokens[0] == &c.tokens[0]
		if leads {
			templates[m.cluster] = int32(len(s.templates))
			s.templates = append(s.templates, template{value: sh.value})
		}
		t, from := &s.templates[templates[m.cluster]], len(origins)
		for i := range c.tokens {
			if slot := &c.tokens[i]; slot.differs || slot.field != none {
				origins = append(origins, origin{cut: m.tokens[i].field, word: m.tokens[i].span()})
				if leads {
					t.cuts = append(t.cuts, slot.cut)
				}
			}
		}
		sh.template, sh.origins = templates[m.cluster], origins[from:]
		t.rows += sh.rows
	}
}
