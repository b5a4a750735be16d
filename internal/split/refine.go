package split

import (
	"math"

	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/pack"
)

const (
	maxDepth     = 5
	maxSampleLen = 256
)

// refine settles every slot of g, splitting it as needed, and finishes the forms.
func (s *Splitter) refine(g group) {
	if len(g.rows) == 0 || len(g.rows) < minFormRows && !g.keyed {
		s.strays = append(s.strays, g.rows...)
		return
	}
	for i := range g.pieces {
		// A settled slot may have become constant since, in this part of its group.
		// A row or two prove nothing, and slots keep their form like other chunks'.
		if p := &g.pieces[i]; p.state == constant || len(g.rows) >= minFormRows && s.fold(p) || p.state == settled {
			continue
		}
		if children := s.settle(g, i); children != nil {
			s.groups--
			for _, child := range children {
				s.refine(child)
			}
			return
		}
	}
	s.finish(g)
}

// settle gives slot i its format, or splits the group and returns the parts.
func (s *Splitter) settle(g group, i int) []group {
	p := &g.pieces[i]
	p.state = settled
	if p.depth == 0 && p.Role == Rest {
		return s.template(g, i)
	}
	sample := s.takeSample(p.Values)
	format, fits := column.Infer(sample)
	misfits := -1
	if fits == len(sample) {
		if misfits = s.parse(p, &format); misfits == 0 {
			s.applyFormat(p, &format, nil)
			return nil
		}
	}
	if p.depth >= maxDepth {
		return nil
	}

	distinct, varied := s.variety(sample, len(g.rows))
	// Numbers never share an unquoted slot with other text, so that a query knows
	// from the column how a parser will read it.
	mixed := p.Role == Bare && format.Kind == column.Number
	if (mixed || varied && 3*fits >= len(sample) && len(g.rows) >= 2*s.minRows()) && s.groups < 2*maxForms {
		if misfits < 0 {
			s.parse(p, &format)
		}
		return s.shedMisfits(g, i, &format)
	}
	// Where forms are many already, only large groups are worth more of them.
	large := len(g.rows) >= max(s.minRows(), 2*s.groups)
	if varied && large && p.Role != Word && p.Role != Meta && s.groups < maxForms && s.cuttingPays(p, distinct) {
		return s.template(g, i)
	}
	return nil
}

// minRows is how many rows a shape of words needs to become a form.
func (s *Splitter) minRows() int { return min(6+len(s.rows)/1024, 48) }

func sampleLen(n int) int { return min(n, 16+n/32, maxSampleLen) }

// sampleIndex spreads picks over n rows, unevenly so as not to lock onto a cycle.
func sampleIndex(k, picks, n int) int {
	from, to := k*n/picks, (k+1)*n/picks
	return from + int(uint32(k)*0x9e3779b1>>16)*(to-from)>>16
}

func (s *Splitter) takeSample(values []int64) []string {
	s.sample = pack.Resize(s.sample, sampleLen(len(values)))
	for k := range s.sample {
		s.sample[k] = s.Value(values[sampleIndex(k, len(s.sample), len(values))])
	}
	return s.sample
}

// variety counts the distinct values in a sample of so many rows, and reports
// whether new ones keep coming, so that a dictionary would be large.
func (s *Splitter) variety(sample []string, rows int) (distinct int, varied bool) {
	var times, seen [maxSampleLen + 1]int // by code; how many codes were seen so many times
	s.keys.Reset()
	for _, value := range sample {
		code, _ := s.keys.Add(value)
		seen[times[code]]--
		times[code]++
		seen[times[code]]++
	}
	distinct = s.keys.Len()
	once, twice := seen[1], seen[2]
	// The share seen once estimates the chance that the next value is new (Good and
	// Turing). If many were seen twice, the unseen ones can be counted too (Chao).
	if 10*once <= len(sample) {
		return distinct, false
	}
	return distinct, once > 5*twice || 12*(distinct+once*once/(2*twice)) > rows
}

// parse reads a slot's values into ints, marks those that do not fit the format
// with a class of 1, and counts them.
func (s *Splitter) parse(p *piece, f *column.Format) (misfits int) {
	s.ints, s.classes = pack.Resize(s.ints, len(p.Values)), pack.Resize(s.classes, len(p.Values))
	ints, classes, parser := s.ints, s.classes, column.Parser{Format: f}
	clear(classes)
	shortest, longest := math.MaxInt, 0
	for i, v := range p.Values {
		if i%warmLen == 0 {
			s.Warm(p.Values[i:])
		}
		text := s.Value(v)
		n, ok := parser.Parse(text)
		if !ok {
			classes[i] = 1
			misfits++
			continue
		}
		ints[i], shortest, longest = n, min(shortest, len(text)), max(longest, len(text))
	}
	p.MinLen, p.MaxLen = shortest, longest
	return misfits
}

// applyFormat replaces a slot's values with what parse read, except those of class 1.
func (s *Splitter) applyFormat(p *piece, f *column.Format, classes []int32) {
	p.Format = *f
	if !f.Kind.IsInteger() {
		return
	}
	if classes == nil {
		copy(p.Values, s.ints)
	}
	for i, class := range classes {
		if class == 0 {
			p.Values[i] = s.ints[i]
		}
	}
}

// shedMisfits splits g into the rows that parse read and the others, which try again.
func (s *Splitter) shedMisfits(g group, i int, f *column.Format) []group {
	s.applyFormat(&g.pieces[i], f, s.classes)
	children := s.partition(g, s.classes, 2)
	odd := &children[1].pieces[i]
	odd.Format, odd.state = column.Format{}, open
	odd.depth++
	return children
}
