package stage

import "errors"

// A JSONKind is the type of a JSON value.
type JSONKind uint8

// The kinds.
const (
	JSONString JSONKind = iota
	JSONNumber
	JSONBool
	JSONNull
	JSONArray
	JSONObject
)

var (
	errJSONNotObject = errors.New("the line is not a JSON object")
	errJSONCutShort  = errors.New("the JSON ends too early")
	errJSONKey       = errors.New("a JSON key is not a valid quoted string")
	errJSONColon     = errors.New("a JSON key is not followed by a colon")
	errJSONComma     = errors.New("a JSON value is not followed by a comma or a closing bracket")
	errJSONValue     = errors.New("a JSON value is not a string, number, object, array, true, false or null")
)

var (
	jsonSpace    = byteClass(" \t\r\n")
	jsonTokenEnd = byteClass(" \t\r\n,]}")
	jsonNesting  = byteClass(`"[]{}`)
)

// A jsonCursor reads the pieces of JSON text. It is as lenient as logs need:
// numbers and the insides of strings and skipped values are not checked, and a
// comma may come before a closing bracket.
type jsonCursor struct {
	text string
	at   int
	mem  *arena
}

// A jsonValue is a value as it is spelled, less the quotes of a string.
type jsonValue struct {
	raw     string
	kind    JSONKind
	escaped bool
}

// peek skips white space and returns the next byte, or 0 at the end.
func (c *jsonCursor) peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' || !jsonSpace[b] {
			return b
		}
	}
	return 0
}

func (c *jsonCursor) accept(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

// unexpected returns err, unless the real trouble is that the text has ended.
func (c *jsonCursor) unexpected(err error) error {
	if c.at >= len(c.text) {
		return errJSONCutShort
	}
	return err
}

// more moves to the next item of an object or array, or past its closing bracket.
func (c *jsonCursor) more(first bool, closing byte) (bool, error) {
	separated := first || c.accept(',')
	switch {
	case c.accept(closing):
		return false, nil
	case !separated:
		return false, c.unexpected(errJSONComma)
	}
	return true, nil
}

// key reads a member's key and colon.
func (c *jsonCursor) key() (string, error) {
	if !c.accept('"') {
		return "", c.unexpected(errJSONKey)
	}
	end, escaped := closingQuote(c.text, c.at)
	if end < 0 {
		return "", errJSONCutShort
	}
	key := c.text[c.at:end]
	if c.at = end + 1; !c.accept(':') {
		return "", c.unexpected(errJSONColon)
	}
	if !escaped {
		return key, nil
	}
	key, ok := c.mem.unescape(key)
	if !ok {
		return "", errJSONKey
	}
	return key, nil
}

// value reads a whole value into v.
func (c *jsonCursor) value(v *jsonValue) error {
	switch c.peek() {
	case '"':
		end, escaped := closingQuote(c.text, c.at+1)
		if end < 0 {
			return errJSONCutShort
		}
		v.raw, v.kind, v.escaped = c.text[c.at+1:end], JSONString, escaped
		c.at = end + 1
		return nil
	case '{':
		return c.container(v, JSONObject)
	case '[':
		return c.container(v, JSONArray)
	}
	return c.token(v)
}

func (c *jsonCursor) token(v *jsonValue) error {
	text, end := c.text, c.at
	for end < len(text) && !jsonTokenEnd[text[end]] {
		end++
	}
	v.raw, v.escaped, c.at = text[c.at:end], false, end
	switch {
	case v.raw != "" && (isDigit(v.raw[0]) || v.raw[0] == '-'):
		v.kind = JSONNumber
	case v.raw == "true" || v.raw == "false":
		v.kind = JSONBool
	case v.raw == "null":
		v.kind = JSONNull
	default:
		return c.unexpected(errJSONValue)
	}
	return nil
}

// container passes over an object or array by tracking only strings and the
// depth of brackets, so that any nesting takes no memory.
func (c *jsonCursor) container(v *jsonValue, kind JSONKind) error {
	text, depth := c.text, 0
	for i := c.at; i < len(text); i++ {
		if !jsonNesting[text[i]] {
			continue
		}
		switch text[i] {
		case '"':
			if i, _ = closingQuote(text, i+1); i < 0 {
				return errJSONCutShort
			}
		case '{', '[':
			depth++
		default:
			if depth--; depth == 0 {
				*v, c.at = jsonValue{raw: text[c.at : i+1], kind: kind}, i+1
				return nil
			}
		}
	}
	return errJSONCutShort
}

// decode returns the text of a string, and any other value as it is spelled.
func (c *jsonCursor) decode(v *jsonValue) string {
	if !v.escaped {
		return v.raw
	}
	text, _ := c.mem.unescape(v.raw)
	return text
}
