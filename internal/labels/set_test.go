package labels

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestNewSortsAndKeepsFirst(t *testing.T) {
	long := strings.Repeat("x", 300)
	s := FromStrings("b", long, "a", "1", "b", "second", "c", "")
	if got, want := s.String(), `{a="1", b="`+long+`", c=""}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, ok := s.Lookup("c"); !ok {
		t.Error("an empty value must count as present")
	}
	if got := s.Merge(FromStrings("a", "2")).Get("a"); got != "2" {
		t.Errorf("after Merge a = %q, want 2", got)
	}
}

func TestCompareIgnoresLengthPrefixes(t *testing.T) {
	want := []Set{"", FromStrings("a", "long"), FromStrings("a", "long", "b", "1"), FromStrings("a", "z"), FromStrings("ab", "1"), FromStrings("b", "1")}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, Compare)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	for _, bad := range []string{"\x01", "\x01a", "\x01a\x05x", "\x01b\x00\x01a\x00", "\x01a\x00\x01a\x00", "\xff\xff"} {
		if _, err := Decode([]byte(bad)); !errors.Is(err, ErrMalformed) {
			t.Errorf("Decode(%q) = %v, want ErrMalformed", bad, err)
		}
	}
}
