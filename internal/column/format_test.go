package column

import (
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/pack"
)

// Each case is values that share a format, and values that do not fit it.
var formatCases = []struct {
	kind        Kind
	fit, misfit string
}{
	{Number, "0|12|-5|9223372036854775807", "|-0|007|+1|1.0|1e3|9223372036854775808|-"},
	{Number, "007|123|1234", "07|0123"},
	{Number, "1.50|20.00|-0.25", "1.5|1|-0.00|.50"},
	{Number, "1.25ms|3ms|0.5ms", "1.50ms|3.ms|3s|ms"},
	{Number, "u1|u-20", "u|v1|1"},
	{IPv4, "0.0.0.0|10.200.3.255", "1.2.3.04|256.1.1.1|1.2.3|1.2.3.4.5"},
	{Hex, "00ff10aa9b|0123456789", "00FF10AA9B|00ff10aa9|00ff10aa9g"},
	{Hex, "123E4567-E89B-12D3-A456-426614174000", "123E4567+E89B-12D3-A456-426614174000"},
	{Time, "2024-02-29T23:59:59.123456789Z|1969-12-31T00:00:01.5Z|2024-01-01T00:00:00Z", "2023-02-29T00:00:00Z|2024-01-01T00:00:60Z|2024-01-01T00:00:00.10Z|2024-01-01 00:00:00Z"},
	{Time, "31/Dec/2023:01:02:03 +0700", "31/dec/2023:01:02:03 +0700|31/anF/2023:01:02:03 +0700|31/Dec/2023:01:02:03 +0000"},
	{Time, "23:59:59,010|00:00:00,000", "24:00:00,000|23:59:59.010"},
	{Time, "2027/02/01|1901/12/31", "2027/13/01|0000/01/01|2027/02/01 "},
}

// checkValue reports whether s fits f, and fails if it then does not come back.
func checkValue(t *testing.T, f Format, s string) bool {
	t.Helper()
	v, ok := (&Parser{Format: &f}).Parse(s)
	if !ok || f.Kind == Text {
		return ok
	}
	c := pack.NewCursor(AppendFormat(nil, &f))
	if read := ReadFormat(&c); c.Finish() != nil || read != f {
		t.Fatalf("format %+v came back as %+v, %v", f, read, c.Err())
	}
	var got []byte
	if f.Kind == Hex {
		got = f.appendHex(nil, string(f.AppendBinary(nil, s)))
	} else {
		got = f.AppendText(nil, v)
	}
	if set, _ := f.Traits(v < 0); string(got) != s || !set.HasAll(s) {
		t.Fatalf("%q came back as %q under %+v, or is outside its byte set", s, got, f)
	}
	return true
}

func TestFormatsTakeOnlyWhatTheyPrint(t *testing.T) {
	for _, c := range formatCases {
		sample := strings.Split(c.fit, "|")
		f, fits := Infer(sample)
		if f.Kind != c.kind || fits != len(sample) {
			t.Errorf("%s: got %v for %d values", c.fit, f.Kind, fits)
		}
		for i, s := range append(sample, strings.Split(c.misfit, "|")...) {
			if got := checkValue(t, f, s); got != (i < len(sample)) {
				t.Errorf("%q fits the format of %s: %v", s, c.fit, got)
			}
		}
	}
}

func FuzzFormat(f *testing.F) {
	for _, c := range formatCases {
		f.Add(c.fit + "|" + c.misfit)
	}
	f.Fuzz(func(t *testing.T, list string) {
		sample := strings.Split(list, "|")
		format, _ := Infer(sample)
		for _, s := range sample {
			checkValue(t, format, s)
		}
	})
}

func TestDescribe(t *testing.T) {
	for value, want := range map[string]Flags{
		`é \u00e9 \n`: StringBody | Balanced, `a\"`: StringBody, `[{`: StringBody, `[}`: StringBody, `][`: StringBody,
		`"a]",{"b\"":[1]}`: Balanced, "\xff": Balanced, "\t": Balanced, `\u12`: Balanced, `\x`: Balanced, `a\`: Balanced, `"`: 0,
	} {
		if set, got := Describe("ok"+value, []uint32{2, uint32(2 + len(value))}); got != want || !set.HasAll(value) || set.Has('z') {
			t.Errorf("%q: got flags %b, want %b", value, got, want)
		}
	}
}
