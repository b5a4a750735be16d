package intake

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pbscan"
	"github.com/kerflog/kerf/internal/stamp"
)

// A pathError says where in a JSON request something is wrong.
type pathError struct {
	steps []string // innermost first
	err   error
}

func (e *pathError) Error() string {
	const shown = 12
	steps := slices.Clone(e.steps[max(0, len(e.steps)-shown):])
	slices.Reverse(steps)
	return strings.TrimPrefix(strings.Join(steps, ""), ".") + ": " + e.err.Error()
}

func within(step string, err error) error {
	e, ok := errors.AsType[*pathError](err)
	if !ok {
		e = &pathError{err: err}
	}
	e.steps = append(e.steps, step)
	return e
}

type transcoder struct {
	json    *jx.Decoder
	out     []byte
	scratch []byte
	depth   int
}

// transcode leaves a JSON request's protobuf form in d.message.
func (d *Decoder) transcode(body []byte, s *schema) error {
	t := transcoder{json: &d.json, out: d.message[:0], scratch: d.text}
	err := d.readJSON(body, func(*jx.Decoder) error { return t.members(s) })
	d.message, d.text = t.out, t.scratch
	return err
}

func (t *transcoder) members(s *schema) error {
	return eachMember(t.json, func(key string) error {
		f := s.find(key)
		if f == nil || t.json.Next() == jx.Null {
			return jsonError(t.json.Skip())
		}
		if err := t.field(f); err != nil {
			return within("."+f.name, err)
		}
		return nil
	})
}

func (t *transcoder) field(f *schemaField) (err error) {
	switch f.kind {
	case asText:
		return t.text(f.number)
	case asMessage:
		return t.message(f)
	case asList:
		return eachItem(t.json, func(number int) error {
			if err := t.message(f); err != nil {
				return within(fmt.Sprintf("[%d]", number-1), err)
			}
			return nil
		})
	case asMap:
		return eachMember(t.json, func(key string) error {
			defer t.close(t.open(f.number))
			t.out = protowire.AppendString(append(t.out, field1), key)
			return t.text(2)
		})
	}
	if t.scratch, err = appendValue(t.scratch[:0], t.json); err != nil {
		return err
	}
	return t.scalar(f, alias.String(t.scratch))
}

func (t *transcoder) text(number uint64) (err error) {
	start := t.open(number)
	t.out, err = appendValue(t.out, t.json)
	t.close(start)
	return err
}

func (t *transcoder) message(f *schemaField) error {
	if t.depth++; t.depth > maxMessageDepth {
		return errValueTooDeep
	}
	start := t.open(f.number)
	err := t.members(f.of)
	t.close(start)
	t.depth--
	return err
}

// open starts a length-delimited field. Every field here has a one-byte tag.
func (t *transcoder) open(number uint64) (start int) {
	t.out = append(t.out, byte(number<<3|pbscan.Bytes), 0)
	return len(t.out)
}

// close writes the length before the content that began at start, making room if one byte is too few.
func (t *transcoder) close(start int) {
	length := len(t.out) - start
	if extra := protowire.SizeVarint(uint64(length)) - 1; extra > 0 {
		t.out = append(t.out, make([]byte, extra)...)
		copy(t.out[start+extra:], t.out[start:start+length])
	}
	binary.PutUvarint(t.out[start-1:], uint64(length))
}

// scalar writes a value that JSON may spell as a string, whatever its type.
func (t *transcoder) scalar(f *schemaField, text string) error {
	switch f.kind {
	case asHex, asBase64:
		return t.binary(f, text)
	case asTimestamp:
		nanos, err := stamp.Parser{}.Parse(text)
		start := t.open(f.number)
		t.out = binary.AppendUvarint(append(t.out, 1<<3|pbscan.Varint), uint64(nanos/1e9))
		t.out = binary.AppendUvarint(append(t.out, 2<<3|pbscan.Varint), uint64(nanos%1e9))
		t.close(start)
		return err
	}
	n, ok := parseNumber(f.kind, text)
	switch tag := byte(f.number << 3); {
	case !ok:
		return fmt.Errorf("%.40q is not a value of this field", text)
	case f.kind == asFixed32:
		t.out = binary.LittleEndian.AppendUint32(append(t.out, tag|pbscan.Fixed32), uint32(n))
	case f.kind == asFixed64, f.kind == asDouble:
		t.out = binary.LittleEndian.AppendUint64(append(t.out, tag|pbscan.Fixed64), n)
	default:
		t.out = binary.AppendUvarint(append(t.out, tag|pbscan.Varint), n)
	}
	return nil
}

// binary writes bytes. An id that is not hex comes from a sender that used
// protojson; padding or length keeps its base64 from passing for hex.
func (t *transcoder) binary(f *schemaField, text string) error {
	defer t.close(t.open(f.number))
	if f.kind == asHex {
		if out, err := hex.AppendDecode(t.out, alias.Bytes(text)); err == nil {
			t.out = out
			return nil
		}
	}
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	out, err := encoding.AppendDecode(t.out, alias.Bytes(strings.TrimRight(text, "=")))
	switch size := len(out) - len(t.out); {
	case f.kind == asHex && (err != nil || size != 8 && size != 16):
		return fmt.Errorf("%.40q is not an id in hex", text)
	case err != nil:
		return fmt.Errorf("%.40q is not base64", text)
	}
	t.out = out
	return nil
}

func parseNumber(kind fieldKind, text string) (n uint64, ok bool) {
	if nanos, ok := nineteenDigits(text); ok && kind != asDouble {
		return uint64(nanos), true
	}
	switch {
	case kind == asBool && text == "true":
		return 1, true
	case kind == asBool:
		return 0, text == "false"
	case kind == asSeverity && strings.HasPrefix(text, severityPrefix):
		return severityOf(text[len(severityPrefix):]), true
	case kind != asDouble:
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return uint64(i), true
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if kind == asDouble {
		return math.Float64bits(f), err == nil
	}
	return uint64(int64(f)), err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<63 // such as 1.7e18
}

const severityPrefix = "SEVERITY_NUMBER_"

// severityOf returns the number of TRACE, TRACE2 and so on to FATAL4, and 0 for any other name.
func severityOf(name string) uint64 {
	for i, level := range severityLevels {
		if len(name) >= len(level) && strings.EqualFold(name[:len(level)], level) {
			return uint64(4*i + 1 + max(0, slices.Index([]string{"", "2", "3", "4"}, name[len(level):])))
		}
	}
	return 0
}
