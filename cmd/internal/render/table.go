package render

import (
	"strings"
	"unicode/utf8"
)

// table appends rows in aligned columns, the first as a heading. Text of
// unknown width belongs in the last column, which is not padded.
func (p *Printer) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell)
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2))
			}
		}
		if n == 0 {
			p.paint(bold, line.String())
		} else {
			p.paint("", line.String())
		}
		p.buf = append(p.buf, '\n')
	}
}

// Values prints label names or values, one on each line.
func (p *Printer) Values(values []string) error {
	for _, value := range values {
		switch {
		case p.Format == JSONL:
			p.buf = appendJSONString(p.buf, value)
		case p.Format == Raw && !p.Terminal:
			p.buf = append(p.buf, value...)
		default:
			p.buf = AppendSafe(p.buf, value, `\n`)
		}
		p.buf = append(p.buf, '\n')
	}
	return p.flush()
}

// LabelSets prints label sets, one on each line.
func (p *Printer) LabelSets(sets []map[string]string) error {
	for _, set := range sets {
		if p.Format == JSONL {
			p.jsonObject("", set)
		} else {
			p.buf = append(p.buf, Selector(set)...)
		}
		p.buf = append(p.buf, '\n')
	}
	return p.flush()
}
