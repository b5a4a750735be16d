package journal

import (
	"maps"
	"testing"
)

func TestMarksJoin(t *testing.T) {
	first := MarkOf([]Record{{Partition: 3}, {Partition: 0}, {Partition: 3}}, []int64{5, 14, 6})
	if m, err := ParseMark(first.String() + ", 3:2,10:1"); err != nil || m.String() != "0:15,3:7,10:1" {
		t.Errorf("got %v, %v", m, err)
	}
	for _, bad := range []string{"7", "0:", ":1", "0:-1", "0:1,", "4294967296:1"} {
		if m, err := ParseMark(bad); err == nil {
			t.Errorf("%q gave %v", bad, m)
		}
	}
}

func FuzzParseMark(f *testing.F) {
	f.Add("0:15,3:7")
	f.Fuzz(func(t *testing.T, text string) {
		m, _ := ParseMark(text)
		if again, err := ParseMark(m.String()); err != nil || !maps.Equal(m, again) {
			t.Errorf("%v came back as %v, %v", m, again, err)
		}
	})
}
