package cli

import "testing"

func TestGCPercent(t *testing.T) {
	const mib = 1 << 20
	for _, test := range []struct {
		live, scanned uint64
		want          int
	}{
		{0, 0, 1000},
		{40 * mib, mib, 100},
		{200 * mib, mib, 20},
		{4096 * mib, mib, 12},
		{400 * mib, 100 * mib, 50},
		{400 * mib, 400 * mib, 100},
	} {
		if got := gcPercent(test.live, test.scanned); got != test.want {
			t.Errorf("%d live bytes, %d scanned: got %d%%, want %d%%", test.live, test.scanned, got, test.want)
		}
	}
}
