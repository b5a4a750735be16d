package charset

import (
	"strings"
	"testing"
	"testing/iotest"
)

// decode streams raw a byte at a time, which cuts every character and mark.
func decode(t *testing.T, c Charset, raw string) (text string) {
	err := c.Stream(iotest.OneByteReader(strings.NewReader(raw)), func(part string) error {
		text += strings.Clone(part)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestStream(t *testing.T) {
	for _, c := range []struct{ name, raw, want string }{
		{"", "a\xff\nb", "a\xff\nb"},
		{"", "\xef\xbb\xbfa\n", "a\n"},
		{"", "\xff\xfe\x0a\x0a\x00\x01\n\x00b\x00", "ਊĀ\nb"},
		{"windows-1252", "\xfe\xff\x00a\x00\n", "a\n"},
		{"ISO-8859-1", "caf\xe9\n", "café\n"},
		{"Shift_JIS", "\x83\x8d\x83\x4f\n", "ログ\n"},
		{"UTF-16BE", "\x00a\x00\n", "a\n"},
	} {
		set, err := Named(c.name)
		if got := decode(t, set, c.raw); err != nil || got != c.want {
			t.Errorf("%s %q: got %q, %v", c.name, c.raw, got, err)
		}
	}
}

func TestWhole(t *testing.T) {
	for raw, want := range map[string]int{"a\xc3": 1, "aé": 3, "a\xff": 2, "": 0} {
		if got := (Charset{}).Whole([]byte(raw)); got != want {
			t.Errorf("%q: got %d", raw, got)
		}
	}
	for raw, want := range map[string]int{"a\x00b": 2, "a\x00\x3d\xd8": 2, "a\x00\x3d\xd8\x00": 2, "\x3d\xd8\x00\xde": 4} {
		if got := utf16LE.Whole([]byte(raw)); got != want {
			t.Errorf("UTF-16 %q: got %d", raw, got)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add("a\x00\n\x00\x3d\xd8\x00\xde\n\x00\n")
	f.Fuzz(func(t *testing.T, raw string) {
		got, want := decode(t, Charset{}, "\xff\xfe"+raw), utf16LE.Decode([]byte(raw))
		if strings.ReplaceAll(got, "\x00", "") != strings.ReplaceAll(want, "\x00", "") {
			t.Errorf("in pieces %q, whole %q", got, want)
		}
	})
}
