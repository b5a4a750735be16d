package intake

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/stamp"
)

// The fields that are tried when a Format names none, best first.
var (
	usualTimeFields = []string{
		"_time", "@timestamp", "timestamp", "time", "ts", "@t", "datetime", "date", "asctime", "time_iso8601", "time_local",
	}
	usualAppFields = []string{
		"service_name", "service.name", "service", "app", "application", "app_name",
		"kubernetes.container_name", "kubernetes.container.name", "container_name", "container.name",
	}
)

// A Format says what to take from lines of JSON. A field is named by its keys
// joined with ".", in any letter case.
type Format struct {
	// TimeFields hold the entry's time, and the first that a line has counts.
	// Empty means the usual names, and passing over a value that is no time.
	TimeFields []string
	// MessageFields hold the text to store in place of the whole line, and the
	// first that a line has counts. The other fields then become metadata.
	MessageFields []string
	// StreamFields become stream labels.
	StreamFields []string
	Dates        stamp.Parser
}

// A Picker finds a Format's fields in lines. It belongs to one goroutine.
type Picker struct {
	format  Format
	scanner stage.JSONScanner

	wanted                       []wantedField
	times, messages, labels, app []wantedField // parts of wanted
	lengths                      uint64        // bit n%64 is set if a wanted name has n bytes

	path     []byte
	prefixes []int // by depth, the length of the path to the members there
	isJSON   bool
}

type wantedField struct {
	name  string
	value string
	place int // which member of the line it is, from 1; 0 if the line lacks it
}

// Reset prepares the picker for a format.
func (p *Picker) Reset(format Format) { p.reset(format, nil) }

func (p *Picker) reset(format Format, appFields []string) {
	p.format, p.wanted, p.lengths = format, p.wanted[:0], 0
	times := format.TimeFields
	if len(times) == 0 {
		times = usualTimeFields
	}
	var ends [4]int
	for i, names := range [...][]string{times, format.MessageFields, format.StreamFields, appFields} {
		for _, name := range names {
			p.wanted = append(p.wanted, wantedField{name: name})
			p.lengths |= 1 << (len(name) % 64)
		}
		ends[i] = len(p.wanted)
	}
	p.times, p.messages, p.labels, p.app = p.wanted[:ends[0]], p.wanted[ends[0]:ends[1]], p.wanted[ends[1]:ends[2]], p.wanted[ends[2]:]
}

// Time returns the time in a line, and whether it has one. A line that is not JSON has none.
func (p *Picker) Time(line string) (time int64, found bool, err error) {
	p.scan(line)
	time, field, err := p.time()
	return time, field != nil, err
}

// scan finds the wanted fields. In broken JSON it finds those before the damage.
func (p *Picker) scan(line string) {
	for i := range p.wanted {
		p.wanted[i].place = 0
	}
	p.walk(line, func(place int, name []byte) {
		if p.lengths>>(len(name)%64)&1 == 0 || !p.scanner.IsScalar() || p.scanner.Raw() == "" {
			return
		}
		for i := range p.wanted {
			if w := &p.wanted[i]; len(w.name) == len(name) && w.place == 0 && strings.EqualFold(w.name, alias.String(name)) {
				w.value, w.place = p.scanner.Value(), place
			}
		}
	})
	p.isJSON = p.scanner.Err() == nil && strings.TrimSpace(p.scanner.Rest()) == ""
}

// walk visits the members that are not objects, with their dotted names.
func (p *Picker) walk(line string, visit func(place int, name []byte)) {
	s := &p.scanner
	p.prefixes = append(p.prefixes[:0], 0)
	s.Reset(line)
	for place := 1; s.Next(); place++ {
		depth := s.Depth()
		p.path = append(p.path[:p.prefixes[depth]], s.Key()...)
		if s.Kind() == stage.JSONObject {
			p.path = append(p.path, '.')
			p.prefixes = append(p.prefixes[:depth+1], len(p.path))
		} else {
			visit(place, p.path)
		}
	}
}

// time returns the scanned line's time and the field that held it, or nil.
func (p *Picker) time() (int64, *wantedField, error) {
	for i := range p.times {
		field := &p.times[i]
		if field.place == 0 {
			continue
		}
		time, err := p.parseTime(field)
		if err == nil {
			return time, field, nil
		}
		if len(p.format.TimeFields) > 0 || errors.Is(err, stamp.ErrAmbiguous) {
			return 0, nil, fmt.Errorf("field %s: %w", field.name, err)
		}
	}
	return 0, nil, nil
}

// parseTime reads a field's time. A "date" that holds only the day is joined with a "time" that holds the clock.
func (p *Picker) parseTime(field *wantedField) (int64, error) {
	if field.name == "date" {
		for _, clock := range p.times {
			if clock.name == "time" && clock.place != 0 {
				if time, err := p.format.Dates.Parse(field.value + " " + clock.value); err == nil {
					return time, nil
				}
			}
		}
	}
	return p.format.Dates.Parse(field.value)
}

func firstFound(fields []wantedField) *wantedField {
	for i := range fields {
		if fields[i].place != 0 {
			return &fields[i]
		}
	}
	return nil
}
