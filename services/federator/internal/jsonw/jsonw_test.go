package jsonw

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/labels"
)

// checkString holds both string encoders to what encoding/json reads back.
func checkString(t *testing.T, s string) {
	t.Helper()
	want := string([]rune(s))
	text := String([]byte("["), s)
	text = append(Labels(append(text, ','), labels.FromStrings("k", s)), ']')
	var got []any
	if err := json.Unmarshal(text, &got); err != nil || !utf8.Valid(text) {
		t.Fatalf("%q gave the invalid %q: %v", s, text, err)
	}
	if got[0] != want || got[1].(map[string]any)["k"] != want {
		t.Fatalf("%q came back as %q", s, got)
	}
}

func TestAnyBytesGiveValidJSON(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "plain text", `"`, `\`, "\n", "\x00", "\x1b", "\x7f", "é", "😀", "\xff", "\xf0\x9f", "\xed\xa0\x80", " ", "!", "#", "]"}
	for range 2000 {
		var s strings.Builder
		for range rng.IntN(1 << rng.IntN(11)) {
			s.WriteString(parts[rng.IntN(len(parts))])
		}
		checkString(t, s.String())
	}
	for c := range 256 {
		for _, length := range []int{1, 7, 8, 9, pieceBytes - 1, pieceBytes, 2*pieceBytes + 3} {
			checkString(t, strings.Repeat(string([]byte{byte(c)}), length))
		}
	}
}

func FuzzString(f *testing.F) {
	f.Add("level=info msg=\"a\\b\"\x1b[0m\xff é")
	f.Fuzz(checkString)
}

func TestIntAgreesWithStrconv(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for i := range int64(10_000) {
		for _, n := range []int64{i, i * 10_001, i * 1e8, -i, rng.Int64() >> (i % 63), math.MaxInt64 - i} {
			if got := string(Int([]byte("x"), n)); got != "x"+strconv.FormatInt(n, 10) {
				t.Fatalf("%d gave %s", n, got)
			}
		}
	}
}

func TestNumbers(t *testing.T) {
	for nanos, want := range map[int64]string{
		0: "0", 4e18: "4000000000", 1_500_000_000: "1.5", 1_000_000_001: "1.000000001", -250_000_000: "-0.25", -3e9: "-3",
	} {
		if got := string(Seconds(nil, nanos)); got != want {
			t.Errorf("Seconds(%d) = %s, want %s", nanos, got, want)
		}
	}
	for want, v := range map[string]float64{
		"0": 0, "-7": -7, "0.1": 0.1, "1000000000000000000000": 1e21, "NaN": math.NaN(), "+Inf": math.Inf(1), "-Inf": math.Inf(-1),
	} {
		if got := string(Sample(nil, v)); got != `"`+want+`"` {
			t.Errorf("Sample(%v) = %s, want %q", v, got, want)
		}
	}
}

func TestMergedLabelsIgnoresTheGroups(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var groups [3]labels.Set
		var all labels.Set
		for _, name := range []string{"", "a", "aa", "ab", "b", "c_", "z"} {
			if g := rng.IntN(4); g < 3 {
				one := labels.FromStrings(name, `"`+name)
				groups[g], all = groups[g].Merge(one), all.Merge(one)
			}
		}
		got, want := MergedLabels(nil, groups[0], groups[1], groups[2]), Labels(nil, all)
		if string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
