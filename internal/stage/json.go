package stage

// jsonParser is "| json": every scalar member becomes a label.
type jsonParser struct {
	wanted  *wanted
	scanner JSONScanner
}

func (p *jsonParser) Apply(r *Row) bool {
	s := &p.scanner
	for s.start(r.Line, &r.mem); s.Next(); {
		if !s.IsScalar() || p.wanted.none() {
			continue
		}
		if name := s.Name(); name != "" && p.wanted.has(name) {
			r.extract(name, s.Value())
		}
	}
	if err := s.Err(); err != nil {
		r.fail(JSONParserErr, err.Error())
	}
	return true
}
