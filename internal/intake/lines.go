package intake

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"golang.org/x/text/transform"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/lines"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/stamp"
)

// LineOptions say how lines of JSON or plain text become entries.
type LineOptions struct {
	Format
	// Labels go on every stream. If neither they nor the stream fields name the
	// app, it is looked for in the line's usual fields.
	Labels []labels.Label
	// KeepBlank stores blank lines too.
	KeepBlank bool
}

// Lines reads one entry from each line, JSON or not. A body that is an array
// of objects, or objects spread over lines, gives one entry for each object.
//
// An ambiguous date fails the request. Were its neighbours kept, sending the
// request again with the date order would store them twice.
func (d *Decoder) Lines(body []byte, options LineOptions) (err error) {
	if d.text, _, err = transform.Append(lines.Decoder(), slices.Grow(d.text[:0], len(body)), body); err != nil {
		return unreadable("the text", err)
	}
	d.startLines(options)
	if isJSONDocument(d.text) {
		return eachObject(d.text, func(number int, object string) error { return d.numberedLine("object %d", number, object) })
	}
	for number, line := range lines.All(alias.String(d.text)) {
		if options.KeepBlank || !lines.Blank(line) {
			if err := d.numberedLine("line %d", number, line); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Decoder) numberedLine(place string, number int, line string) error {
	switch err := d.line(line, ""); {
	case err == nil:
		return nil
	case errors.Is(err, stamp.ErrAmbiguous):
		return fmt.Errorf("nothing was stored: "+place+": %w", number, err)
	default:
		return d.refuse(err, place, number)
	}
}

// lineScratch is the state of a request of lines.
type lineScratch struct {
	picker Picker
	labels []labels.Label

	// The stream stays open while the fields that decide it keep their values.
	key, lastKey []byte
	last         draft // the time of the last JSON line
}

func (d *Decoder) startLines(options LineOptions) {
	l := &d.lines
	appFields := usualAppFields
	if app, _ := findApp(options.Labels); app != UnknownApp {
		appFields = nil
	}
	options.Dates.Now = d.now
	l.picker.reset(options.Format, appFields)
	l.labels, l.lastKey, l.last = options.Labels, l.lastKey[:0], draft{}
}

// line emits one line, which came for an Elasticsearch index unless that is "".
func (d *Decoder) line(line, index string) error {
	if err := checkDepth(line); err != nil {
		return err
	}
	l := &d.lines
	l.picker.scan(line)
	time, timeField, err := l.picker.time()
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	e := draft{line: line, time: time, dated: timeField != nil}
	if e.dated || l.picker.isJSON || len(l.lastKey) == 0 || index != "" {
		l.last = draft{time: e.time, dated: e.dated}
		d.openLineStream(index)
	} else { // such as a stack trace, which belongs with the record before it
		e.time, e.dated = l.last.time, l.last.dated
	}
	d.metadata.reset()
	if message := firstFound(l.picker.messages); message != nil && l.picker.isJSON {
		e.line = d.metadata.keep(append(d.metadata.arena, message.value...))
		d.addOtherFields(line, message, timeField)
	}
	return d.emit(e)
}

func (d *Decoder) openLineStream(index string) {
	l := &d.lines
	app := firstFound(l.picker.app)
	l.key = labels.Append(l.key[:0], "", index)
	if app != nil {
		l.key = labels.Append(l.key, app.name, app.value)
	}
	for _, f := range l.picker.labels {
		if f.place != 0 {
			l.key = labels.Append(l.key, f.name, f.value)
		}
	}
	if bytes.Equal(l.key, l.lastKey) {
		return
	}
	l.key, l.lastKey = l.lastKey, l.key

	for _, label := range l.labels {
		d.names.addLabel(label.Name, label.Value)
	}
	for _, f := range l.picker.labels {
		if f.place != 0 {
			d.names.addLabel(f.name, f.value)
		}
	}
	d.names.addLabel("index", index)
	if found, _ := findApp(d.names.list); found == UnknownApp && app != nil {
		d.names.addLabel(labels.App, app.value)
		if app.name == "app" || app.name == "service" { // so that {app="web"} finds {"app":"web"}
			d.names.addLabel(app.name, app.value)
		}
	} else if found == UnknownApp {
		d.names.addLabel(labels.App, withoutDate(index))
	}
	d.openStream()
}

// withoutDate drops the day from an index such as logstash-2024.03.04, so that each day is not a new app.
func withoutDate(index string) string {
	const day = "-2006.01.02"
	cut := len(index) - len(day)
	if cut > 0 && index[cut] == '-' && strings.Trim(index[cut:], "0123456789.-") == "" && !isDigit(index[cut+5]) && !isDigit(index[cut+8]) {
		return index[:cut]
	}
	return index
}

// addOtherFields keeps as metadata what the message, the time and the labels leave of a line.
func (d *Decoder) addOtherFields(line string, message, time *wantedField) {
	p := &d.lines.picker
	p.walk(line, func(place int, name []byte) {
		if place == message.place || time != nil && place == time.place || p.scanner.Kind() == stage.JSONNull ||
			slices.ContainsFunc(p.labels, func(f wantedField) bool { return f.place == place }) {
			return
		}
		if value := p.scanner.Value(); value != "" {
			d.metadata.addMetadata(d.metadata.copyOf(name), value)
		}
	})
}

// LooksLikeJSONDocument reports whether text that starts with a line seems to be
// a JSON array of objects, or indented JSON, and not one value to a line.
func LooksLikeJSONDocument(firstLine string) bool {
	firstLine = strings.TrimSpace(firstLine)
	rest, isArray := strings.CutPrefix(firstLine, "[")
	rest = strings.TrimSpace(rest)
	return firstLine == "{" || isArray && (rest == "" || rest[0] == '{')
}

func isJSONDocument(text []byte) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(alias.String(text)), "\n")
	return LooksLikeJSONDocument(first) && eachObject(text, func(int, string) error { return nil }) == nil
}

// eachObject visits a sequence of objects, or of arrays of them.
func eachObject(text []byte, visit func(number int, object string) error) (err error) {
	j, number := jx.DecodeBytes(text), 0
	object := func(int) error {
		if kind := j.Next(); kind != jx.Object {
			return fmt.Errorf("a JSON %s stands where an object belongs", kind)
		}
		raw, err := j.Raw()
		if err != nil {
			return err
		}
		number++
		return visit(number, alias.String(raw))
	}
	for err == nil && !atEnd(*j) {
		if j.Next() == jx.Array {
			err = eachItem(j, object)
		} else {
			err = object(0)
		}
	}
	return err
}
