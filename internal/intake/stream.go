package intake

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

// UnknownApp is the app of a stream whose labels name none.
const UnknownApp = "unknown_service"

// appLabels are the labels that can name the app, best first.
var appLabels = []string{
	labels.App, "service", "app", "application", "app_name", "name", "app_kubernetes_io_name",
	"container", "container_name", "k8s_container_name", "component", "workload", "job", "k8s_job_name",
}

// A stream is what the entries that follow have in common.
type stream struct {
	labels    []byte
	level     string // what a label says of their level, if one does
	err       error  // why they are all refused
	announced bool   // the sink has been told
}

// openStream makes a stream of the labels in d.names, and empties it.
func (d *Decoder) openStream() {
	defer d.names.reset()
	if d.names.bytes-itemOverhead*len(d.names.list) > MaxLabelBytes {
		d.stream.err = errLabelsTooLarge
		return
	}
	if app, named := findApp(d.names.list); !named {
		d.names.list = append(d.names.list, labels.Label{Name: labels.App, Value: app})
	}
	d.setStream(d.names.encode(""), d.names.clues.value)
}

func (d *Decoder) setStream(set labels.Set, level string) {
	s := &d.stream
	if s.err = nil; set != labels.View(s.labels) {
		s.labels, s.announced = append(s.labels[:0], set...), false
	}
	if known := knownLevel(level); known != "" {
		s.level = known
	} else if level != s.level {
		s.level = strings.Clone(level)
	}
}

// findApp returns the app that labels name, and whether service_name is among them.
func findApp(list []labels.Label) (app string, named bool) {
	app, best := UnknownApp, len(appLabels)
	for _, l := range list {
		if i := slices.Index(appLabels[:best], l.Name); i >= 0 {
			app, best = l.Value, i
		}
	}
	return app, best == 0
}

// A labelCache remembers parsed label strings, which a shipper repeats in
// every request. A string has one slot and takes it over, reusing its buffers,
// so a miss costs little more than the parse.
type labelCache struct {
	seed  maphash.Seed
	slots [1024]struct {
		text, labels []byte
		level        string
	}
}

const maxCachedLabelBytes = 1 << 10

// openSpelledStream opens the stream that text spells, as in {app="web"}.
func (d *Decoder) openSpelledStream(text string) {
	if d.parsed == nil {
		d.parsed = &labelCache{seed: maphash.MakeSeed()}
	}
	slot := &d.parsed.slots[maphash.String(d.parsed.seed, text)%uint64(len(d.parsed.slots))]
	if text != "" && string(slot.text) == text {
		d.setStream(labels.View(slot.labels), slot.level)
		return
	}
	if err := parseLabels(&d.names, text); err != nil {
		d.names.reset()
		d.stream.err = fault.Invalid.Errorf("the labels %.100q: %w", text, err)
		return
	}
	if d.openStream(); d.stream.err == nil && len(text) <= maxCachedLabelBytes {
		slot.text, slot.labels, slot.level = append(slot.text[:0], text...), append(slot.labels[:0], d.stream.labels...), d.stream.level
	}
}

func parseLabels(into *fields, text string) error {
	rest, opened := strings.CutPrefix(strings.TrimSpace(text), "{")
	rest, closed := strings.CutSuffix(rest, "}")
	if text != "" && (!opened || !closed) {
		return errors.New("they must stand between { and }")
	}
	for rest = strings.TrimSpace(rest); rest != ""; {
		name, after, ok := cutLabelName(into, rest)
		if !ok {
			return fmt.Errorf(`expected name="value" at %.30q`, rest)
		}
		value, after, ok := cutQuoted(into, strings.TrimSpace(after))
		if !ok {
			return fmt.Errorf("the value of %.30q must be a quoted string, straight after =", name)
		}
		into.addLabel(name, value)
		if rest, ok = strings.CutPrefix(strings.TrimSpace(after), ","); !ok && rest != "" {
			return fmt.Errorf("expected a comma at %.30q", rest)
		}
		rest = strings.TrimSpace(rest)
	}
	return nil
}

// cutLabelName reads a name, quoted or not, and the = after it.
func cutLabelName(scratch *fields, s string) (name, rest string, ok bool) {
	if name, rest, ok = cutQuoted(scratch, s); ok {
		rest, ok = strings.CutPrefix(strings.TrimSpace(rest), "=")
		return name, rest, ok
	}
	name, rest, ok = strings.Cut(s, "=")
	name = strings.TrimSpace(name)
	return name, rest, ok && (isLabelName(name) || name != "" && !strings.ContainsAny(name, "!~,\"{} "))
}

// cutQuoted reads a string with Go's escapes. Unlike strconv.Unquote it keeps
// bytes that are not UTF-8 and does not allocate.
func cutQuoted(scratch *fields, s string) (value, rest string, ok bool) {
	if s == "" || s[0] != '"' && s[0] != '\'' && s[0] != '`' {
		return "", "", false
	}
	quote := s[:1]
	value, rest, ok = strings.Cut(s[1:], quote)
	if !ok || quote == "`" || !strings.Contains(value, `\`) {
		return value, rest, ok
	}
	text := scratch.arena
	for s = s[1:]; s != "" && s[0] != quote[0]; {
		if s[0] != '\\' {
			text, s = append(text, s[0]), s[1:]
			continue
		}
		r, multibyte, tail, err := strconv.UnquoteChar(s, quote[0])
		if err != nil {
			return "", "", false
		}
		if s = tail; multibyte {
			text = utf8.AppendRune(text, r)
		} else {
			text = append(text, byte(r))
		}
	}
	rest, ok = strings.CutPrefix(s, quote)
	return scratch.keep(text), rest, ok
}
