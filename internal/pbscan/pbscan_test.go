package pbscan_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/pbscan"
)

func FuzzAgreesWithProtowire(f *testing.F) {
	f.Add("\x08\x96\x01\x12\x00\x1d1234\x2112345678\x82\x01\x01x")
	f.Add("\x0a\x80\x01" + strings.Repeat("x", 128) + "\x0a\x05cut")
	f.Add("\x02\x01x")
	f.Fuzz(func(t *testing.T, message string) {
		s := pbscan.New(message)
		for rest := []byte(message); len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if tag, _ := protowire.ConsumeVarint(rest); tag>>3 > uint64(protowire.MaxValidNumber) {
				return // never a known field, however it is treated
			}
			if size < 0 || kind == protowire.StartGroupType {
				if s.Next() || s.Err() == nil {
					t.Fatalf("the damage at %q went unnoticed", rest)
				}
				return
			}
			if !s.Next() || s.Tag != protowire.EncodeTag(number, kind) {
				t.Fatalf("at %q the tag is %d", rest, s.Tag)
			}
			_, _, width := protowire.ConsumeTag(rest)
			if text, _ := protowire.ConsumeString(rest[width:]); kind == protowire.BytesType && s.Text != text {
				t.Fatalf("at %q the text is %q", rest, s.Text)
			}
			rest = rest[size:]
		}
		if s.Next() || s.Err() != nil {
			t.Fatalf("the end gives %v", s.Err())
		}
	})
}
