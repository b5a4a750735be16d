package read

import (
	"encoding/base64"

	"google.golang.org/protobuf/proto"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

// ErrCursor reports a cursor that no call of this kind handed out.
var ErrCursor = fault.Invalid.Errorf("the cursor is damaged, or comes from another kind of call")

// EncodeCursor spells a cursor for a client. Nil gives "".
func EncodeCursor(c *queryv1.Cursor) string {
	data, _ := proto.Marshal(c) // fails only for a string that is not UTF-8, and the datacenter's name is
	return base64.RawURLEncoding.EncodeToString(data)
}

// DecodeCursor reads what EncodeCursor wrote. It gives nil for "". A cursor
// grants nothing: it only narrows a read that the caller may make anyway.
func DecodeCursor(text string) (*queryv1.Cursor, error) {
	if text == "" {
		return nil, nil
	}
	c := new(queryv1.Cursor)
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || proto.Unmarshal(data, c) != nil || len(c.ProtoReflect().GetUnknown()) > 0 {
		return nil, ErrCursor
	}
	if _, err := labels.Decode(c.GetAfter().GetStream()); err != nil || c.GetRange().GetEnd() < c.GetRange().GetStart() {
		return nil, ErrCursor
	}
	return c, nil
}

// decodePlace reads the cursor of an entry or a page.
func decodePlace(text string) (*queryv1.Cursor, error) {
	c, err := DecodeCursor(text)
	if c != nil && (c.GetAfter() == nil || len(c.GetSent()) > 0) {
		return nil, ErrCursor
	}
	return c, err
}
