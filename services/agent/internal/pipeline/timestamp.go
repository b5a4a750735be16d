package pipeline

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/stamp"
)

// Timestamp sets the record's time from an extracted value. Without a Format it
// reads any spelling that is not ambiguous.
type Timestamp struct {
	Source    string   `yaml:"source"`
	Format    string   `yaml:"format"`
	Fallbacks []string `yaml:"fallback_formats"`
	Location  string   `yaml:"location"`
	// OnFailure is "fudge", a nanosecond after the last good time, or "skip".
	OnFailure string `yaml:"action_on_failure"`
}

var layouts = map[string]string{
	"ANSIC": time.ANSIC, "UnixDate": time.UnixDate, "RubyDate": time.RubyDate,
	"RFC822": time.RFC822, "RFC822Z": time.RFC822Z, "RFC850": time.RFC850,
	"RFC1123": time.RFC1123, "RFC1123Z": time.RFC1123Z, "RFC3339": time.RFC3339, "RFC3339Nano": time.RFC3339Nano,
}

// unixUnits gives each unit in nanoseconds.
var unixUnits = map[string]int64{"Unix": 1e9, "UnixMs": 1e6, "UnixUs": 1e3, "UnixNs": 1}

// A timeReader reads a time in one format. now places a date that has no year.
type timeReader func(text string, now int64) (int64, error)

func (c *Timestamp) compile(p *Pipeline) (action, error) {
	if c.Source == "" {
		return nil, errNoSource
	}
	if c.OnFailure != "" && c.OnFailure != "fudge" && c.OnFailure != "skip" {
		return nil, fmt.Errorf("action_on_failure is fudge or skip, not %q", c.OnFailure)
	}
	read, err := c.reader()
	warn := p.warnOnce()
	return func(f *Flow, _ int, r *Record) Outcome {
		text, _ := r.lookup(c.Source)
		if text == "" {
			return Passed
		}
		if t, err := read(text, r.Time); err == nil {
			r.Time, f.lastTime = t, t
		} else if warn(fmt.Sprintf("%.200s", err)); c.OnFailure != "skip" && f.lastTime != 0 {
			f.lastTime++
			r.Time = f.lastTime
		}
		return Passed
	}, err
}

// reader tries each format in turn, and reports the first one's error.
func (c *Timestamp) reader() (timeReader, error) {
	anySpelling, err := stamp.NewParser("", c.Location)
	if err != nil {
		return nil, err
	}
	var readers []timeReader
	for _, format := range append([]string{c.Format}, c.Fallbacks...) {
		readers = append(readers, formatReader(format, anySpelling))
	}
	return func(text string, now int64) (int64, error) {
		t, firstErr := readers[0](text, now)
		if firstErr == nil {
			return t, nil
		}
		for _, read := range readers[1:] {
			if t, err := read(text, now); err == nil {
				return t, nil
			}
		}
		return 0, firstErr
	}, nil
}

func formatReader(format string, anySpelling stamp.Parser) timeReader {
	if format == "" {
		return func(text string, _ int64) (int64, error) { return anySpelling.Parse(text) }
	}
	if unit, ok := unixUnits[format]; ok {
		return func(text string, _ int64) (int64, error) { return parseUnix(text, unit) }
	}
	if layout, ok := layouts[format]; ok {
		format = layout
	}
	zone := anySpelling.Zone
	if zone == nil {
		zone = time.UTC
	}
	return func(text string, now int64) (int64, error) {
		t, err := time.ParseInLocation(format, text, zone)
		if err != nil {
			return 0, err
		}
		if t.Year() == 0 {
			t = latestBefore(t, time.Unix(0, now).Add(24*time.Hour))
		}
		return stamp.Nanos(t.Unix(), int64(t.Nanosecond()))
	}
}

// latestBefore gives a year to a time that has none, so that December's lines
// are not put in the future when they are read in January.
func latestBefore(t, limit time.Time) time.Time {
	for year := limit.Year() + 1; ; year-- {
		if dated := t.AddDate(year, 0, 0); dated.Before(limit) && dated.Day() == t.Day() {
			return dated
		}
	}
}

// parseUnix reads a decimal count of a unit, exactly: a float64 would lose the nanoseconds.
func parseUnix(text string, unit int64) (int64, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseUint(whole, 10, 63)
	if err != nil || int64(n) >= math.MaxInt64/unit || strings.Trim(fraction, "0123456789") != "" {
		return 0, fmt.Errorf("%q is not a Unix time in the format's unit", text)
	}
	nanos := int64(n) * unit
	for _, digit := range fraction {
		unit /= 10
		nanos += int64(digit-'0') * unit
	}
	return nanos, nil
}
