package intake

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pbscan"
)

// The kinds of an OTLP AnyValue, as the tags of its fields. An unset value has tag 0.
const (
	anyString = field1
	anyBool   = 2<<3 | pbscan.Varint
	anyInt    = 3<<3 | pbscan.Varint
	anyDouble = 4<<3 | pbscan.Fixed64
	anyArray  = field5
	anyMap    = field6
	anyBytes  = field7
)

const maxValueDepth = 100

var errValueTooDeep = fmt.Errorf("a value is nested more than %d deep", maxValueDepth)

// An anyValue is the field that is set in an AnyValue.
type anyValue struct {
	kind, number uint64
	text         string
}

func readAny(message string) (v anyValue, err error) {
	f := pbscan.New(message)
	for f.Next() {
		switch f.Tag {
		case anyString, anyBool, anyInt, anyDouble, anyArray, anyMap, anyBytes:
			v = anyValue{f.Tag, f.Uint, f.Text}
		}
	}
	return v, f.Err()
}

// addAttribute adds a KeyValue as metadata. A map gives one item for each of its values.
func (o *otlpScratch) addAttribute(into *fields, message string) error {
	o.path = o.path[:0]
	return o.flatten(into, message, 0)
}

func (o *otlpScratch) flatten(into *fields, message string, depth int) error {
	name, value, err := readPair(message)
	if err != nil {
		return err
	}
	v, err := readAny(value)
	switch {
	case err != nil:
		return err
	case depth > maxValueDepth:
		return errValueTooDeep
	case v.kind == anyMap:
		outer := len(o.path)
		o.path = append(append(o.path, name...), '_')
		err = eachField(v.text, field1, func(member string) error { return o.flatten(into, member, depth+1) })
		o.path = o.path[:outer]
		return err
	}
	text, err := o.textOf(into, v)
	if depth > 0 && text != "" {
		outer := len(o.path)
		o.path = append(o.path, name...)
		name, o.path = into.copyOf(o.path), o.path[:outer]
	}
	into.addMetadata(name, text)
	return err
}

// text spells an AnyValue, in scratch's arena if need be.
func (o *otlpScratch) text(scratch *fields, message string) (string, error) {
	v, err := readAny(message)
	if err != nil {
		return "", err
	}
	return o.textOf(scratch, v)
}

func (o *otlpScratch) textOf(scratch *fields, v anyValue) (string, error) {
	switch v.kind {
	case 0, anyString:
		return v.text, nil
	case anyArray, anyMap:
		w := jx.Writer{Buf: scratch.arena}
		o.members = o.members[:0]
		err := o.writeJSON(&w, v, 0)
		return scratch.keep(w.Buf), err
	}
	return scratch.keep(appendScalar(scratch.arena, v)), nil
}

func appendScalar(dst []byte, v anyValue) []byte {
	switch v.kind {
	case anyBool:
		return strconv.AppendBool(dst, v.number != 0)
	case anyInt:
		return strconv.AppendInt(dst, int64(v.number), 10)
	case anyBytes:
		return base64.StdEncoding.AppendEncode(dst, alias.Bytes(v.text))
	}
	f := math.Float64frombits(v.number)
	if !isFinite(f) {
		return strconv.AppendFloat(dst, f, 'g', -1, 64)
	}
	w := jx.Writer{Buf: dst}
	w.Float64(f)
	return w.Buf
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// writeJSON writes a value as compact JSON with sorted keys.
func (o *otlpScratch) writeJSON(w *jx.Writer, v anyValue, depth int) error {
	switch {
	case depth > maxValueDepth:
		return errValueTooDeep
	case v.kind == anyArray:
		return o.writeArray(w, v.text, depth)
	case v.kind == anyMap:
		return o.writeMap(w, v.text, depth)
	case v.kind == 0:
		w.Null()
	case v.kind == anyString:
		w.Str(v.text)
	case v.kind == anyBytes, v.kind == anyDouble && !isFinite(math.Float64frombits(v.number)):
		w.Buf = append(appendScalar(append(w.Buf, '"'), v), '"')
	default:
		w.Buf = appendScalar(w.Buf, v)
	}
	return nil
}

func (o *otlpScratch) writeNested(w *jx.Writer, message string, depth int) error {
	v, err := readAny(message)
	if err != nil {
		return err
	}
	return o.writeJSON(w, v, depth+1)
}

func (o *otlpScratch) writeArray(w *jx.Writer, message string, depth int) error {
	w.ArrStart()
	empty := len(w.Buf)
	err := eachField(message, field1, func(item string) error {
		if len(w.Buf) > empty {
			w.Comma()
		}
		return o.writeNested(w, item, depth)
	})
	w.ArrEnd()
	return err
}

func (o *otlpScratch) writeMap(w *jx.Writer, message string, depth int) error {
	start := len(o.members)
	err := eachField(message, field1, func(member string) error {
		if len(o.members) > MaxEntryBytes/itemOverhead {
			return errFieldsTooLarge
		}
		name, value, err := readPair(member)
		o.members = append(o.members, labels.Label{Name: name, Value: value})
		return err
	})
	members := o.members[start:]
	sortByName(members)
	w.ObjStart()
	for i := 0; err == nil && i < len(members); i++ {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(members[i].Name)
		err = o.writeNested(w, members[i].Value, depth)
	}
	w.ObjEnd()
	o.members = o.members[:start]
	return err
}
