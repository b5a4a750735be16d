package stage

import "github.com/kerflog/kerf/internal/labels"

// packedLineKey is the member in which Promtail's pack stage puts the line.
const packedLineKey = "_entry"

// unpackParser is "| unpack": a packed line is restored, and the string
// members beside it become labels. Any other JSON object is left alone.
type unpackParser struct {
	scanner JSONScanner
	fields  []labels.Label
}

func (p *unpackParser) Apply(r *Row) bool {
	if r.Line == "" {
		return true
	}
	s, line, packed := &p.scanner, "", false
	p.fields = p.fields[:0]
	for s.start(r.Line, &r.mem); s.Next() && s.Skip(); {
		switch {
		case s.Kind() != JSONString:
		case s.Key() != packedLineKey:
			p.fields = append(p.fields, labels.Label{Name: s.Name(), Value: s.Value()})
		case !packed:
			line, packed = s.Value(), true
		}
	}
	if err := s.Err(); err != nil {
		r.fail(JSONParserErr, err.Error())
	} else if packed {
		r.Line = line
		for _, field := range p.fields {
			if field.Name != "" {
				r.extract(field.Name, field.Value)
			}
		}
	}
	return true
}
