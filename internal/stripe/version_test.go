package stripe

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// The file stands for the stripes on users' disks. If this test fails, mend the
// reader: the file is never written again.
func TestVersion1StaysReadable(t *testing.T) {
	const written = "25abc089ff5c27317fe54de3fed5f8522c759353da8d29ba73e1056c3ec22e9f" // SHA-256 of its sorted rows
	var o object
	o.Write(must(os.ReadFile("testdata/v1.stripe")))
	cache := NewCache(1 << 24)
	rows := must(readStripe(t.Context(), &o, cache))
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(rows, "\n")))); got != written {
		t.Errorf("its %d rows hash to %s", len(rows), got)
	}

	s := must(OpenSection(t.Context(), cache, &o, must(ReadFooter(t.Context(), &o, int64(o.Len())))[0]))
	ids := regexp.MustCompile("[0-9a-f]{32}").FindAllString(strings.Join(must(readSection(t.Context(), s)), " "), -1)
	for _, id := range ids {
		if !must(s.MayHold(t.Context(), 0, NewNeedle(id, false))) {
			t.Fatalf("its filter misses %s", id)
		}
	}
	if len(ids) == 0 || must(s.MayHold(t.Context(), 0, NewNeedle(strings.Repeat("a1", 16), false))) {
		t.Errorf("its filter of %d ids rules nothing out", len(ids))
	}
}
