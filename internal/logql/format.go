package logql

import (
	"strconv"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

const (
	// formatWidth is the longest that Format lets an expression be on one line.
	formatWidth = 100
	indentation = "  "
)

// Format returns the canonical text of a tree, with long expressions broken
// over lines. Parsing the text gives an equal tree.
func Format(e Expr) string {
	var out strings.Builder
	layout(e).write(&out, "")
	return out.String()
}

// String is Format on one line, however long.
func String(e Expr) string {
	var out strings.Builder
	layout(e).writeFlat(&out)
	return out.String()
}

// A block is text that stays on one line if it fits. Otherwise each of its
// pieces starts a line.
type block struct {
	text   string // if there are no pieces
	pieces []piece
	width  int // on one line
}

type piece struct {
	block
	space  bool // a space comes before it on one line
	indent bool // it is indented on a line of its own
	joined bool // it never starts a line
}

func atom(text string) block { return block{text: text, width: len(text)} }

func group(pieces ...piece) block {
	b := block{pieces: pieces}
	for _, p := range pieces {
		if b.width += p.width; p.space {
			b.width++
		}
	}
	return b
}

func (b block) writeFlat(out *strings.Builder) {
	out.WriteString(b.text)
	for _, p := range b.pieces {
		if p.space {
			out.WriteByte(' ')
		}
		p.writeFlat(out)
	}
}

func (b block) write(out *strings.Builder, margin string) {
	if b.pieces == nil || b.width <= formatWidth {
		b.writeFlat(out)
		return
	}
	for i, p := range b.pieces {
		inner := margin
		if p.indent {
			inner += indentation
		}
		if i > 0 && !p.joined {
			out.WriteString("\n" + inner)
		}
		p.write(out, inner)
	}
}

func layout(e Expr) block {
	switch e := e.(type) {
	case *LogQuery:
		return group(logPieces(e)...)
	case *RangeAggregation:
		return layoutRange(e)
	case *VectorAggregation:
		open := string(e.Op) + formatGrouping(e.Grouping) + "("
		if e.Op.takesK() {
			return call(open, ")", atom(strconv.Itoa(e.K)), layout(e.Arg))
		}
		return call(open, ")", layout(e.Arg))
	case *Binary:
		return layoutBinary(e)
	case *LabelReplace:
		quoted := func(s string) block { return atom(strconv.Quote(s)) }
		return call(labelReplaceFunc+"(", ")", layout(e.Arg), quoted(e.Destination), quoted(e.Replacement), quoted(e.Source), quoted(e.Regexp))
	case *Vector:
		return atom(vectorFunc + "(" + formatNumber(e.Value) + ")")
	case *Number:
		return atom(formatNumber(e.Value))
	}
	return block{}
}

func call(opening, closing string, args ...block) block {
	pieces := []piece{{block: atom(opening)}}
	for i, arg := range args {
		if i > 0 {
			pieces = append(pieces, piece{block: atom(","), joined: true})
		}
		pieces = append(pieces, piece{block: arg, indent: true})
	}
	return group(append(pieces, piece{block: atom(closing)})...)
}

func logPieces(log *LogQuery) []piece {
	pieces := []piece{{block: atom(FormatSelector(log.Selector))}}
	for _, s := range log.Stages {
		pieces = append(pieces, stagePiece(FormatStage(s)))
	}
	return pieces
}

func stagePiece(text string) piece { return piece{block: atom(text), space: true, indent: true} }

func layoutRange(a *RangeAggregation) block {
	pieces := logPieces(a.Log)
	if a.Unwrap != nil {
		pieces = append(pieces, stagePiece(formatUnwrap(a.Unwrap)))
		for _, f := range a.Unwrap.GetFilters() {
			pieces = append(pieces, stagePiece(FormatStage(labelFilterStage(f))))
		}
	}
	window := "[" + FormatDuration(a.Range) + "]"
	if a.Offset != 0 {
		window += " offset " + FormatDuration(a.Offset)
	}
	args := []block{group(append(pieces, piece{block: atom(window), joined: true})...)}
	if a.Op == QuantileOverTime {
		args = []block{atom(formatNumber(a.Quantile)), args[0]}
	}
	return call(string(a.Op)+"(", ")"+formatGrouping(a.Grouping), args...)
}

func layoutBinary(b *Binary) block {
	leftmost, rightmost := b.Op.precedence(), b.Op.precedence()+1
	if b.Op == Power {
		leftmost, rightmost = rightmost, leftmost
	}
	operator := string(b.Op)
	if b.Bool {
		operator += " bool"
	}
	return group(
		piece{block: layoutOperand(b.Left, leftmost)},
		piece{block: atom(operator + formatMatching(b.Matching)), space: true},
		piece{block: layoutOperand(b.Right, rightmost), space: true},
	)
}

// layoutOperand adds parentheses if e binds more loosely than it may.
func layoutOperand(e Expr, loosest int) block {
	if b, ok := e.(*Binary); ok && b.Op.precedence() < loosest {
		return call("(", ")", layout(e))
	}
	return layout(e)
}

func formatMatching(m *Matching) string {
	if m == nil {
		return ""
	}
	text := " ignoring " + formatNames(m.Labels)
	if m.On {
		text = " on " + formatNames(m.Labels)
	}
	switch m.Group {
	case GroupLeft:
		return text + " group_left " + formatNames(m.Include)
	case GroupRight:
		return text + " group_right " + formatNames(m.Include)
	default:
		return text
	}
}

func formatGrouping(g *planv1.Grouping) string {
	switch {
	case g == nil:
		return ""
	case g.GetWithout():
		return " without " + formatNames(g.GetLabels())
	}
	return " by " + formatNames(g.GetLabels())
}

func formatNames(names []string) string { return "(" + strings.Join(names, ",") + ")" }

// formatNumber uses an exponent only where digits would be too many to read.
func formatNumber(n float64) string {
	const maxDigits = 21
	if text := strconv.FormatFloat(n, 'f', -1, 64); len(text) <= maxDigits {
		return text
	}
	return strconv.FormatFloat(n, 'g', -1, 64)
}
