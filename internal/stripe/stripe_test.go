package stripe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logtest"
)

type object struct{ bytes.Buffer }

func (*object) Key() string { return "test" }

func (o *object) ReadAt(_ context.Context, p []byte, off int64) error {
	_, err := io.ReadFull(io.NewSectionReader(bytes.NewReader(o.Bytes()), off, int64(len(p))), p)
	return err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func spell(stream labels.Set, e entry.Entry) string {
	return fmt.Sprintf("%s %d %s %s", stream, e.Time, e.Line, e.Metadata)
}

// add writes a chunk of generated rows, and returns them spelled out.
func add(t testing.TB, w *Writer, app string, g *logtest.Generator, n int) (rows []string) {
	t.Helper()
	var b chunk.Buffer
	for i := range n {
		stream, e := g.Next()
		b.Append(stream, e, entry.Arrival{Offset: int64(i)})
		rows = append(rows, spell(stream, e))
	}
	if err := w.Add("tenant", app, new(chunk.Encoder).Encode(b.Snapshot())); err != nil {
		t.Fatal(err)
	}
	return rows
}

// readSection reads every stored byte of a small section, and returns its rows.
func readSection(ctx context.Context, s *Section) (rows []string, err error) {
	var r chunk.Reader
	for i := range s.Chunks {
		_, countsErr := s.Counts(ctx, i)
		_, filterErr := s.hasKey(ctx, i, 0)
		c, err := s.Chunk(ctx, i)
		if err = errors.Join(err, countsErr, filterErr); err != nil {
			return nil, err
		}
		r.Reset(ctx, c)
		for k := range c.Pages {
			p := &c.Pages[k]
			codes, err := r.Ints(p, &p.Streams, nil)
			for row := 0; err == nil && row < p.Rows; row++ {
				err = r.Entries(p, []uint16{uint16(row)}, func(_ uint16, e entry.Entry) error {
					rows = append(rows, spell(s.Streams[s.Chunks[i].Streams[codes[row]]], e))
					return nil
				})
			}
			if err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(rows)
	return rows, nil
}

func readStripe(ctx context.Context, o *object, cache *Cache) (rows []string, err error) {
	infos, err := ReadFooter(ctx, o, int64(o.Len()))
	for i := 0; err == nil && i < len(infos); i++ {
		var s *Section
		if s, err = OpenSection(ctx, cache, o, infos[i]); err == nil {
			var more []string
			more, err = readSection(ctx, s)
			rows = append(rows, more...)
		}
	}
	slices.Sort(rows)
	return rows, err
}

func TestStripeIsReadableWhileWrittenAndAfter(t *testing.T) {
	for _, cache := range []*Cache{NewCache(0), NewCache(1 << 24)} {
		var o object
		w, g := NewWriter(&o, &o, cache), logtest.New(1)
		first := slices.Concat(add(t, w, "a", g, 1), add(t, w, "a", g, 2), add(t, w, "a", g, 300))
		view := w.Sections("tenant")[0]
		all := slices.Concat(first, add(t, w, "\xff", g, 200), add(t, w, "a", g, 400), add(t, w, "none", g, 0))
		infos := must(w.Finish())
		if got := must(ReadFooter(t.Context(), &o, int64(o.Len()))); !slices.Equal(got, infos) || len(got) != 2 || got[0].Rows != 703 || w.Size() != int64(o.Len()) {
			t.Errorf("the footer has %+v, and Finish gave %+v", got, infos)
		}
		slices.Sort(first)
		slices.Sort(all)
		if !slices.Equal(must(readSection(t.Context(), view)), first) || !slices.Equal(must(readStripe(t.Context(), &o, cache)), all) {
			t.Error("the rows differ from those written")
		}
	}
}

func TestEveryDamagedByteIsFoundAndLocated(t *testing.T) {
	var o object
	w, g := NewWriter(&o, &o, NewCache(0)), logtest.New(2)
	add(t, w, "a", g, 90)
	add(t, w, "b", g, 2)
	must(w.Finish())
	for at, b := 0, o.Bytes(); at < len(b); at += 1 + min(at, len(b)-at)/400 {
		b[at] ^= 1 << (at % 8)
		_, err := readStripe(t.Context(), &o, NewCache(1<<20))
		if fault.KindOf(err) != fault.Corrupt || !strings.Contains(err.Error(), "of stripe test at offset") {
			t.Fatalf("byte %d of %d: got %v", at, len(b), err)
		}
		b[at] ^= 1 << (at % 8)
	}
	size := int64(o.Len())
	o.Truncate(o.Len() - 1)
	if _, err := ReadFooter(t.Context(), &o, size); fault.KindOf(err) != fault.Corrupt {
		t.Errorf("cut short: got %v", err)
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	for want, format := range map[string]*stripev1.Format{
		"version 2": {Version: 2}, `["vectors"]`: {Version: 1, RequiredFeatures: []string{"vectors"}},
	} {
		var o object
		info := SectionInfo{IndexLength: NewWriter(&o, &o, nil).writeRoot(&stripev1.Index{Format: format})}
		if _, err := OpenSection(t.Context(), NewCache(0), &o, info); !errors.Is(err, ErrNewerFormat) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal of %s", err, want)
		}
	}
}

func sectionOf(t testing.TB, lines ...string) *Section {
	t.Helper()
	var o object
	var b chunk.Buffer
	for _, line := range lines {
		b.Append("", entry.Entry{Line: line}, entry.Arrival{})
	}
	cache := NewCache(1 << 24)
	w := NewWriter(&o, &o, cache)
	if err := w.Add("", "", new(chunk.Encoder).Encode(b.Snapshot())); err != nil {
		t.Fatal(err)
	}
	return must(OpenSection(t.Context(), cache, &o, must(w.Finish())[0]))
}

func TestMayHold(t *testing.T) {
	const id, other = "0123456789ab", "ba9876543210"
	for _, c := range []struct {
		line, needle string
		whole, want  bool
	}{
		{"x " + id, id, false, true},
		{"x " + id, other, false, false},
		{"x ff" + id, id, false, true},
		{"x ff" + id, id, true, false},
		{"x-" + id + " ff" + id, "-" + other, false, false},
		{"x-" + id + "ff", "-" + id, false, true},
		{`"\f` + id + `"`, id, true, true},
		{`"\u0022` + id + `"`, id, true, true},
		{`"\u0030123456789ab"`, id, true, true},
		{"u123456789012", "u123456789012", true, true},
	} {
		s := sectionOf(t, c.line, c.line, c.line, "n=1")
		if got := must(s.MayHold(t.Context(), 0, NewNeedle(c.needle, c.whole))); got != c.want {
			t.Errorf("%q (whole %v) in %q: got %v", c.needle, c.whole, c.line, got)
		}
	}
}

func TestMayHoldNeverMisses(t *testing.T) {
	word, rng := regexp.MustCompile(`[[:alnum:]]{12,}`), rand.New(rand.NewPCG(3, 3))
	for seed := range uint64(12) {
		var o object
		w, g, twin := NewWriter(&o, &o, NewCache(0)), logtest.New(seed), logtest.New(seed)
		g.Odd, twin.Odd = float64(seed%2)/100, float64(seed%2)/100
		s := len(add(t, w, "a", g, 1<<seed))
		for section := w.Sections("tenant")[0]; s > 0; s-- {
			_, e := twin.Next()
			for _, text := range []string{e.Line, e.Metadata.Get("trace_id")} {
				from := rng.IntN(len(text) + 1)
				needles := []*Needle{NewNeedle(text, true), NewNeedle(text[from:from+rng.IntN(len(text)-from+1)], false)}
				for _, id := range word.FindAllString(text, -1) {
					needles = append(needles, NewNeedle(id, true), NewNeedle(id[1:], false))
				}
				for _, n := range needles {
					if !must(section.MayHold(t.Context(), 0, n)) {
						t.Fatalf("seed %d: missed a part of %q", seed, text)
					}
				}
			}
		}
	}
}

func TestLargeFiltersRuleOutAbsentIDs(t *testing.T) {
	lines := make([]string, 120000) // several pages and windows
	for i := range lines {
		lines[i] = fmt.Sprintf("a%031x", 2*i)
	}
	s, found := sectionOf(t, lines...), [2]int{}
	for i := range 20000 {
		if must(s.MayHold(t.Context(), 0, NewNeedle(fmt.Sprintf("a%031x", i), false))) {
			found[i%2]++
		}
	}
	if found[0] != 10000 || found[1] > 150 {
		t.Errorf("found %d of 10000 present ids and %d absent ones", found[0], found[1])
	}
}

func BenchmarkWarmChunk(b *testing.B) {
	s, n := sectionOf(b, "0123456789ab"), NewNeedle("ba9876543210", false)
	for b.Loop() {
		must(s.Chunk(b.Context(), 0))
		must(s.MayHold(b.Context(), 0, n))
	}
}
