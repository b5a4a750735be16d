// Package intake turns what log shippers send into streams and entries.
//
// There is one Decoder method for each wire format, and all end in the same
// few steps, so an entry looks the same whichever way it came: names are
// normalised, empty values are dropped, the stream gets its service_name and
// the entry its detected_level. Nothing here knows HTTP or the journal.
//
// A method fails when its input cannot be read, and the caller then drops what
// the Sink got. An entry that is wrong by itself is only noted in the Report.
//
// Decoding allocates nothing per entry: strings share memory with the input or
// with the Decoder's scratch space.
package intake

import (
	"fmt"
	"strings"

	"github.com/go-faster/jx"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	// MaxEntryBytes bounds an entry's line and metadata together.
	MaxEntryBytes = 16 << 20
	// MaxLabelBytes bounds a stream's label names and values together.
	MaxLabelBytes = 64 << 10
	// MaxDecodedBytes bounds what one request may expand to, as when each of
	// many records inherits large resource attributes.
	MaxDecodedBytes = 256 << 20

	entryOverhead = 16 // so that empty entries count too
	maxReasons    = 10
)

var (
	errLabelsTooLarge = fault.Invalid.Errorf("the stream's labels take more than %d KiB", MaxLabelBytes>>10)
	errEntryTooLarge  = fault.Invalid.Errorf("the line and its metadata take more than %d MiB", MaxEntryBytes>>20)
	errFieldsTooLarge = fault.TooLarge.Errorf("the metadata takes more than %d MiB", MaxEntryBytes>>20)
	errTooMuch        = fault.TooLarge.Errorf("the request expands to more than %d MiB of entries: send fewer at a time", MaxDecodedBytes>>20)
)

// A Sink takes the entries of a request.
type Sink interface {
	// Stream sets the stream of the entries that follow. It is valid until the next call.
	Stream(stream labels.Set)
	// Add takes an entry, which is valid during the call. A fault.Invalid error
	// refuses this entry, and any other fails the request.
	Add(e entry.Entry) error
}

// A Report says what became of a request's entries.
type Report struct {
	Accepted int
	Refused  int
	Dated    int      // the entries, accepted or not, that brought their own time
	Undated  int      // the accepted entries that got the time of arrival
	Reasons  []string // the first refusals, each naming the entry and the cause
	// Position is set by whoever has put the entries in the journal.
	Position journal.Mark
}

// Err describes the refusals, or is nil if there were none.
func (r Report) Err() error {
	if r.Refused == 0 {
		return nil
	}
	return fault.Invalid.Errorf("refused %d of %d entries and kept the rest: %s",
		r.Refused, r.Refused+r.Accepted, strings.Join(r.Reasons, "; "))
}

// A Decoder reads requests. It is reusable and belongs to one goroutine.
type Decoder struct {
	sink    Sink
	now     int64
	report  Report
	decoded int // bytes, toward MaxDecodedBytes

	stream   stream
	names    fields // the labels of the next stream
	metadata fields // of the next entry
	levels   levelFinder
	parsed   *labelCache

	json    jx.Decoder
	message []byte // a JSON request as protobuf
	otlp    otlpScratch
	lines   lineScratch
	text    []byte // a body or a value, decoded
}

// Reset starts a request. Entries without a time get now.
func (d *Decoder) Reset(sink Sink, now int64) {
	d.sink, d.now, d.report, d.decoded = sink, now, Report{}, 0
	d.stream.announced = false
	d.names.reset()
	d.metadata.reset()
}

// Report returns the outcome since Reset.
func (d *Decoder) Report() Report { return d.report }

// A draft is an entry as a format gives it. Its metadata is in Decoder.metadata.
type draft struct {
	line      string
	time      int64
	dated     bool
	inherited *inheritance
}

// emit completes an entry and hands it to the sink.
func (d *Decoder) emit(e draft) error {
	if e.dated {
		d.report.Dated++
	} else {
		e.time = d.now
	}
	switch {
	case d.metadata.overflowed():
		return errFieldsTooLarge
	case d.stream.err != nil:
		return d.stream.err
	}
	metadata := d.encodeMetadata(e)
	size := len(e.line) + len(metadata)
	if err := d.spend(size + entryOverhead); err != nil {
		return err
	}
	if size > MaxEntryBytes {
		return errEntryTooLarge
	}
	if !d.stream.announced {
		d.sink.Stream(labels.View(d.stream.labels))
		d.stream.announced = true
		d.decoded += len(d.stream.labels)
	}
	if err := d.sink.Add(entry.Entry{Time: e.time, Line: e.line, Metadata: metadata}); err != nil {
		return err
	}
	if d.report.Accepted++; !e.dated {
		d.report.Undated++
	}
	return nil
}

func (d *Decoder) encodeMetadata(e draft) labels.Set {
	var inherited labels.Set
	clues := d.metadata.clues
	if e.inherited != nil {
		inherited, clues = labels.View(e.inherited.metadata), clues.or(e.inherited.clues)
	}
	level := clues.level(d.stream.level)
	if level == "" {
		level = d.levels.inLine(e.line)
	}
	d.metadata.list = append(d.metadata.list, labels.Label{Name: labels.Level, Value: level})
	return d.metadata.encode(inherited)
}

func (d *Decoder) spend(bytes int) error {
	if d.decoded += bytes; d.decoded > MaxDecodedBytes {
		return errTooMuch
	}
	return nil
}

// refuse notes an entry's own fault and returns nil, or returns an error that fails the request.
func (d *Decoder) refuse(err error, place string, numbers ...int) error {
	own := fault.KindOf(err) == fault.Invalid
	if own {
		if d.report.Refused++; len(d.report.Reasons) == maxReasons {
			return nil
		}
	}
	args := make([]any, 0, len(numbers)+1)
	for _, n := range numbers {
		args = append(args, n)
	}
	if err = fmt.Errorf(place+": %w", append(args, err)...); !own {
		return err
	}
	d.report.Reasons = append(d.report.Reasons, err.Error())
	return nil
}

// unreadable marks an error that has no kind yet as the sender's.
func unreadable(format string, err error) error {
	if err == nil || fault.KindOf(err) != fault.Internal {
		return err
	}
	return fault.Invalid.Errorf("read %s: %w", format, err)
}
