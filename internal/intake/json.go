package intake

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-faster/jx"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
)

// maxJSONDepth is the nesting at which jx gives up. JSON lines are held to it too.
const maxJSONDepth = 10_000

var (
	errJSONCutOff   = errors.New("the JSON is cut off")
	errJSONTrailing = errors.New("more text follows the JSON")
	errJSONTooDeep  = fmt.Errorf("the JSON is nested more than %d deep", maxJSONDepth)
)

// jsonError boils an error of jx, which wraps it once for each level of nesting, down to its cause.
func jsonError(err error) error {
	if err == nil {
		return nil
	}

	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errJSONCutOff
	case err.Error() == "depth: maximum":
		return errJSONTooDeep
	}
	return fmt.Errorf("malformed JSON: %w", err)
}

// readJSON runs read on a body that must hold one JSON value.
func (d *Decoder) readJSON(body []byte, read func(*jx.Decoder) error) error {
	d.json.ResetBytes(bytes.TrimPrefix(body, []byte("\ufeff")))
	defer d.json.ResetBytes(nil)
	if err := read(&d.json); err != nil {
		return err
	}
	if !atEnd(d.json) {
		return errJSONTrailing
	}
	return nil
}

// atEnd reports whether only white space is left. It moves a copy of the decoder.
func atEnd(j jx.Decoder) bool { return j.Next() == jx.Invalid && errors.Is(j.Skip(), io.EOF) }

// eachMember calls visit with the decoder at each value of an object. Null is an empty object.
func eachMember(j *jx.Decoder, visit func(key string) error) error {
	if kind := j.Next(); kind != jx.Object {
		return skipNull(j, kind, jx.Object)
	}
	members, err := j.ObjIter()
	if err != nil {
		return jsonError(err)
	}
	for members.Next() {
		if err := visit(alias.String(members.Key())); err != nil {
			return err
		}
	}
	return jsonError(members.Err())
}

// eachItem calls visit with the decoder at each item of an array, numbered from 1. Null is an empty array.
func eachItem(j *jx.Decoder, visit func(number int) error) error {
	if kind := j.Next(); kind != jx.Array {
		return skipNull(j, kind, jx.Array)
	}
	items, err := j.ArrIter()
	if err != nil {
		return jsonError(err)
	}
	for number := 1; items.Next(); number++ {
		if err := visit(number); err != nil {
			return err
		}
	}
	return jsonError(items.Err())
}

func skipNull(j *jx.Decoder, got, want jx.Type) error {
	if err := j.Skip(); err != nil || got == jx.Null {
		return jsonError(err)
	}
	return fmt.Errorf("a JSON %s stands where an %s belongs", got, want)
}

// appendValue appends a string's text, nothing for null, and any other value as it is spelled.
func appendValue(dst []byte, j *jx.Decoder) ([]byte, error) {
	switch j.Next() {
	case jx.String:
		text, err := j.StrAppend(dst)
		return text, jsonError(err)
	case jx.Null:
		return dst, jsonError(j.Null())
	}
	raw, err := j.Raw()
	return append(dst, raw...), jsonError(err)
}

// readValue is appendValue into the arena.
func (f *fields) readValue(j *jx.Decoder) (string, error) {
	grown, err := appendValue(f.arena, j)
	return f.keep(grown), err
}

// checkDepth refuses a line that opens as JSON and nests past the limit.
func checkDepth(line string) error {
	if len(line) <= maxJSONDepth || line[0] != '{' && line[0] != '[' {
		return nil
	}
	if errors.Is(jsonError(jx.DecodeBytes(alias.Bytes(line)).Skip()), errJSONTooDeep) {
		return fault.Invalid.Wrap(errJSONTooDeep)
	}
	return nil
}
