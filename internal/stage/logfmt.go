package stage

import (
	"fmt"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

// logfmtParser is "| logfmt", for every key or for the named ones.
type logfmtParser struct {
	scanner   LogfmtScanner
	keepEmpty bool
	wanted    *wanted
	// With extractions: the labels that each key feeds, and all of those labels.
	targets map[string][]string
	labels  []string
}

func newLogfmtParser(m *planv1.LogfmtParser, w *wanted) (Stage, error) {
	p := &logfmtParser{scanner: LogfmtScanner{Strict: m.GetStrict()}, keepEmpty: m.GetKeepEmpty(), wanted: w}
	if len(m.GetExtractions()) == 0 {
		return p, nil
	}
	p.targets = map[string][]string{}
	var keys Needs
	for _, e := range m.GetExtractions() {
		key := string(e.GetSource())
		if !isName(key) {
			return nil, fmt.Errorf("%.80q is not a logfmt key: name keys in their sanitised form, such as %.80q", key, LabelName(key))
		}
		p.targets[key] = append(p.targets[key], e.GetLabel())
		p.labels = append(p.labels, e.GetLabel())
		keys.Labels = append(keys.Labels, key)
	}
	p.wanted = wantedBy(keys)
	return p, nil
}

func (p *logfmtParser) Apply(r *Row) bool {
	s := &p.scanner
	if p.wanted.none() && !s.Strict {
		return true
	}
	for s.start(r.Line, &r.mem); s.Next(); {
		if s.value == "" && !p.keepEmpty {
			continue
		}
		if name := s.Name(); name != "" && p.wanted.has(name) {
			p.extract(r, name, s.value)
		}
	}
	for _, name := range p.labels {
		r.ensure(name)
	}
	if s.Strict && s.err != nil {
		r.fail(LogfmtParserErr, s.err.Error())
	}
	return true
}

func (p *logfmtParser) extract(r *Row, key, value string) {
	if p.targets == nil {
		r.extract(key, value)
		return
	}
	for _, name := range p.targets[key] {
		r.extract(name, value)
	}
}
