package intake

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-faster/jx"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stamp"
)

var (
	errNoStreams = errors.New(`it has no "streams"`)
	errNoLine    = fault.Invalid.Errorf(`it has no line: an entry is ["<time>", "<line>"]`)
)

// LokiJSON reads a Loki push request in JSON.
func (d *Decoder) LokiJSON(body []byte) error {
	return unreadable("the push request", d.readJSON(body, func(j *jx.Decoder) error {
		found, others := false, false
		err := eachMember(j, func(key string) error {
			if key != "streams" {
				others = true
				return jsonError(j.Skip())
			}
			found = true
			return eachItem(j, func(number int) error { return d.lokiStream(j, number) })
		})
		if err == nil && others && !found {
			return errNoStreams // logs in some other shape: success would lose them
		}
		return err
	}))
}

func (d *Decoder) lokiStream(j *jx.Decoder, number int) error {
	var early []jx.Raw // values that came before the labels
	opened := false
	err := eachMember(j, func(key string) (err error) {
		switch {
		case key == "stream":
			err = readPairs(j, &d.names, (*fields).addLabel)
			d.openStream()
			opened = true
		case key == "values" && opened:
			err = d.lokiValues(j, number)
		case key == "values":
			raw, err := j.Raw()
			early = append(early, raw)
			return jsonError(err)
		case key == "entries":
			err = errors.New(`"entries" belongs to the retired push format: send "stream" and "values"`)
		default:
			err = jsonError(j.Skip())
		}
		return err
	})
	if !opened {
		d.openStream()
	}
	for i := 0; err == nil && i < len(early); i++ {
		err = d.lokiValues(jx.DecodeBytes(early[i]), number)
	}
	if err != nil && fault.KindOf(err) == fault.Internal {
		return fmt.Errorf("stream %d: %w", number, err)
	}
	return err
}

func (d *Decoder) lokiValues(j *jx.Decoder, stream int) error {
	return eachItem(j, func(number int) error {
		err := d.lokiEntry(j)
		switch {
		case err == nil:
			return nil
		case fault.KindOf(err) == fault.Internal:
			return fmt.Errorf("entry %d: %w", number, err)
		}
		return d.refuse(err, "stream %d, entry %d", stream, number)
	})
}

func (d *Decoder) lokiEntry(j *jx.Decoder) error {
	d.metadata.reset()
	var when string
	var e draft
	hasLine := false
	err := eachItem(j, func(place int) (err error) {
		switch place {
		case 1:
			when, err = d.metadata.readValue(j)
		case 2:
			e.line, err = d.metadata.readValue(j)
			hasLine = true
		default:
			err = readPairs(j, &d.metadata, (*fields).addMetadata)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case !hasLine:
		return errNoLine
	}
	if e.time, err = d.lokiTime(when); err != nil {
		return fault.Invalid.Errorf("the time %w", err)
	}
	e.dated = true
	return d.emit(e)
}

func readPairs(j *jx.Decoder, into *fields, add func(f *fields, name, value string)) error {
	return eachMember(j, func(name string) error {
		value, err := into.readValue(j)
		add(into, name, value)
		return err
	})
}

// lokiTime reads an entry's time. The protocol says nanoseconds, but a number
// that would lie in 1970, and is a recent time in a coarser unit, is meant in that unit.
func (d *Decoder) lokiTime(text string) (int64, error) {
	const recent, ahead = int64(10 * 365 * 24 * time.Hour), int64(24 * time.Hour)
	if nanos, ok := nineteenDigits(text); ok {
		return nanos, nil
	}
	other, otherErr := stamp.Parser{Now: d.now}.Parse(text)
	if otherErr == nil && other > d.now-recent && other < d.now+ahead {
		return other, nil
	}
	if nanos, err := strconv.ParseInt(text, 10, 64); err == nil {
		return stamp.Nanos(nanos/1e9, nanos%1e9)
	}
	return other, otherErr
}

// nineteenDigits reads the nanoseconds of a time from 2001 to 2255.
func nineteenDigits(text string) (n int64, ok bool) {
	if len(text) != 19 || text[0] > '8' {
		return 0, false
	}
	for i := range len(text) {
		if !isDigit(text[i]) {
			return 0, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	return n, true
}
