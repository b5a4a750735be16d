package stage

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kerflog/kerf/internal/fault"
)

// A PatternPart is constant text or, if Literal is empty, a capture.
type PatternPart struct {
	Literal string
	// Capture is the label that receives the text, or "" for <_>.
	Capture string
}

// PatternParts splits a pattern into literals and captures, which alternate.
// A "<" that opens no <name> is constant text.
func PatternParts(pattern []byte) ([]PatternPart, error) {
	var parts []PatternPart
	text, literal := string(pattern), 0
	for i := 0; i < len(text); i++ {
		if text[i] != '<' {
			continue
		}
		end := span(text, i+1, &nameBytes)
		name := text[i+1 : end]
		if !isName(name) || !strings.HasPrefix(text[end:], ">") {
			continue
		}
		if literal < i {
			parts = append(parts, PatternPart{Literal: text[literal:i]})
		} else if len(parts) > 0 {
			return nil, fault.Invalid.Errorf("the pattern has no text between <%s> and the capture before it", name)
		}
		if name == "_" {
			name = ""
		}
		parts, literal, i = append(parts, PatternPart{Capture: name}), end+1, end
	}
	if literal < len(text) {
		parts = append(parts, PatternPart{Literal: text[literal:]})
	}
	return parts, nil
}

// patternParser is "| pattern". Each capture runs to the first occurrence of
// the literal after it, or else to the end of the line.
type patternParser struct {
	prefix   string
	captures []patternCapture // up to the last that is wanted
}

type patternCapture struct{ name, until string }

func newPatternParser(pattern []byte, w *wanted) (Stage, error) {
	parts, err := PatternParts(pattern)
	if err != nil {
		return nil, err
	}
	p, seen, used := &patternParser{}, map[string]bool{}, 0
	for i, part := range parts {
		switch {
		case part.Literal != "" && i == 0:
			p.prefix = part.Literal
		case part.Literal != "":
			p.captures[len(p.captures)-1].until = part.Literal
		case seen[part.Capture]:
			return nil, fmt.Errorf("the pattern captures <%s> twice", part.Capture)
		default:
			p.captures = append(p.captures, patternCapture{})
		}
		if part.Capture == "" {
			continue
		}
		if seen[part.Capture] = true; w.has(part.Capture) {
			used = len(p.captures)
			p.captures[used-1].name = part.Capture
		}
	}
	if len(seen) == 0 {
		return nil, errors.New("the pattern needs a named capture such as <status>; to filter lines by a pattern, use |>")
	}
	p.captures = p.captures[:used]
	return p, nil
}

func (p *patternParser) Apply(r *Row) bool {
	rest, more := strings.CutPrefix(r.Line, p.prefix)
	more = more && r.Line != ""
	for i := 0; more && i < len(p.captures); i++ {
		c, value := &p.captures[i], rest
		if c.until != "" {
			value, rest, more = strings.Cut(rest, c.until)
		}
		if c.name != "" {
			r.extract(c.name, value)
		}
	}
	return true
}
