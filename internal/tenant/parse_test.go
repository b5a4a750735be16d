package tenant

import (
	"slices"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/fault"
)

func TestParse(t *testing.T) {
	for value, want := range map[string][]string{
		"":           nil,
		"Team-1_a.b": {"Team-1_a.b"},
		"b | a|b":    {"a", "b"},
	} {
		if got, err := Parse(value); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %q, %v; want %q", value, got, err, want)
		}
	}
	for _, value := range []string{"a|", "..", "a/b", "a b", "é", "a\x00", strings.Repeat("a", 151), strings.Repeat("a|", 1000) + "a"} {
		if _, err := Parse(value); fault.KindOf(err) != fault.Invalid {
			t.Errorf("Parse(%.20q) gave %v", value, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("b|a| a")
	f.Fuzz(func(t *testing.T, value string) {
		names, err := Parse(value)
		if err != nil {
			return
		}
		if again, err := Parse(strings.Join(names, "|")); err != nil || !slices.Equal(again, names) {
			t.Errorf("%q gave %q, and those gave %q, %v", value, names, again, err)
		}
	})
}
