package chunk

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logtest"
	"github.com/kerflog/kerf/internal/pack"
)

type record struct {
	entry.Place
	line     string
	metadata labels.Set
}

type memory []byte

func (m memory) ReadAt(_ context.Context, p []byte, off int64) error { copy(p, m[off:]); return nil }
func (memory) Get(int64) any                                         { return nil }
func (memory) Put(int64, any, int)                                   {}
func (memory) Locate(off int64) string                               { return fmt.Sprint("offset ", off) }

// generate returns shuffled records from interleaving senders.
func generate(seed uint64, n int, odd float64) []record {
	g := logtest.New(seed)
	g.Odd = odd
	records := make([]record, n)
	for i := range records {
		stream, e := g.Next()
		arrival := entry.Arrival{Offset: int64(i/500)*100 + int64(stream.Get("pod")[0]), Partition: uint32(i % 7 / 6), Rank: uint32(i % 500)}
		records[i] = record{entry.Place{Time: e.Time, Stream: stream, Arrival: arrival}, e.Line, e.Metadata}
	}
	rand.New(rand.NewPCG(seed, 1)).Shuffle(n, func(i, j int) { records[i], records[j] = records[j], records[i] })
	return records
}

func buffer(records []record) *Buffer {
	var b Buffer
	for _, r := range records {
		b.Append(r.Stream, entry.Entry{Time: r.Time, Line: r.line, Metadata: r.metadata}, r.Arrival)
	}
	return &b
}

func open(t testing.TB, encoded *Encoded) (*Chunk, *Reader) {
	t.Helper()
	c, err := Parse(encoded.Header)
	if err != nil {
		t.Fatal(err)
	}
	var r Reader
	r.Reset(t.Context(), c.Bind(memory(encoded.Data)))
	return c, &r
}

// readPage returns every stride-th row of a page.
func readPage(r *Reader, p *Page, streams []labels.Set, stride int) (records []record, err error) {
	codes, err := r.Ints(p, &p.Streams, nil)
	if err != nil {
		return nil, err
	}
	arrivals, err := r.Arrivals(p, nil)
	if err != nil {
		return nil, err
	}
	var rows []uint16
	for row := 0; row < p.Rows; row += stride {
		rows = append(rows, uint16(row))
	}
	err = r.Entries(p, rows, func(row uint16, e entry.Entry) error {
		place := entry.Place{Time: e.Time, Stream: streams[codes[row]], Arrival: arrivals[row]}
		records = append(records, record{place, strings.Clone(e.Line), e.Metadata.Clone()})
		return nil
	})
	return records, err
}

func byPlace(a, b record) int { return a.Compare(b.Place) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func roundTrip(t *testing.T, e *Encoder, want []record) {
	t.Helper()
	encoded := e.Encode(buffer(want).Snapshot())
	c, r := open(t, encoded)
	var got []record
	for i := range c.Pages {
		p := &c.Pages[i]
		all, size := must(readPage(r, p, encoded.Streams, 1)), 0
		for _, x := range all {
			size += len(x.line)
		}
		if !slices.IsSortedFunc(all, byPlace) || p.MinTime != all[0].Time || p.MaxTime != all[p.Rows-1].Time || p.LineBytes != int64(size) {
			t.Fatalf("page %d is out of order, or its summary is wrong", i)
		}
		for k, x := range must(readPage(r, p, encoded.Streams, 37)) {
			if x != all[37*k] {
				t.Fatalf("row %d of page %d differs when gathered", 37*k, i)
			}
		}
		middle := all[p.Rows/2].Time
		if n := must(r.Search(p, []int64{middle}, nil))[0]; all[n-1].Time != middle || n < p.Rows && all[n].Time == middle {
			t.Fatalf("Search of page %d gave %d", i, n)
		}
		checkSlots(t, c, r, p)
		got = append(got, all...)
	}
	slices.SortFunc(got, byPlace)
	if want = slices.SortedFunc(slices.Values(want), byPlace); !slices.Equal(got, want) {
		t.Fatalf("%d rows came back as %d other ones", len(want), len(got))
	}
}

// checkSlots holds a page's values against all that the header says of them.
func checkSlots(t *testing.T, c *Chunk, r *Reader, p *Page) {
	t.Helper()
	for slot, index := range c.Forms[p.Form].Slots {
		col, run := &c.Columns[index], &p.Slots[slot]
		values := must(r.Ints(p, run, nil))
		if slices.Min(values) != run.Min || slices.Max(values) != run.Max {
			t.Fatalf("the bounds of column %q are not exact", col.Name)
		}
		for _, v := range values {
			var text []byte
			if !col.Dict {
				text = col.AppendText(nil, v)
			} else if d := must(r.Values(index)); must(d.Len(int(v))) > 0 {
				text = must(d.Append(nil, int(v)))[:must(d.Len(int(v)))]
			}
			_, flags := column.Describe(string(text), []uint32{uint32(len(text))})
			if len(text) < col.MinLen || len(text) > col.MaxLen || !col.Bytes.HasAll(string(text)) || col.Flags&^flags != 0 {
				t.Fatalf("%q does not match its column %+v", text, col)
			}
		}
	}
}

func TestRoundTrip(t *testing.T) {
	var e Encoder
	for seed, n := range []int{0, 1, 2, 5, 40, 250, 251, 2000, 3000, 4000, 20000} {
		roundTrip(t, &e, generate(uint64(seed), n, []float64{0, 0.002, 0.2}[seed%3]))
	}
}

func TestExtremesRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, change := range map[string]func(i int, r *record){
		"times":      func(i int, r *record) { r.Time = []int64{math.MinInt64, -1, 0, math.MaxInt64, r.Time}[i%5] },
		"one time":   func(_ int, r *record) { r.Time = -5 },
		"arrivals":   func(_ int, r *record) { r.Offset, r.Rank = int64(rng.Uint64()), rng.Uint32() },
		"empty":      func(_ int, r *record) { r.line, r.metadata = "", "" },
		"full pages": func(i int, r *record) { r.line, r.metadata = fmt.Sprint(i%3, " ", i*i, " ", i%2000*7919), "" },
		"levels":     func(i int, r *record) { r.metadata = labels.FromStrings(labels.Level, fmt.Sprint(i%900), "a", "b") },
		"malformed":  func(i int, r *record) { r.metadata = r.metadata[i%3:] },
		"bytes": func(_ int, r *record) {
			r.line = fmt.Sprintf("%c\xff%s", rng.IntN(300), r.line[rng.IntN(len(r.line)):])
		},
		"1 MB": func(i int, r *record) {
			if i < 8 {
				r.line = "{" + strings.Repeat(r.line, 1<<20/len(r.line))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			records := generate(3, 2000, 0)
			if name == "full pages" {
				records = generate(3, 2*MaxPageRows+1, 0)
			}
			for i := range records {
				change(i, &records[i])
			}
			roundTrip(t, new(Encoder), records)
		})
	}
}

func TestContainingEqualsANaiveSearch(t *testing.T) {
	records, rng := generate(4, 6000, 0.01), rand.New(rand.NewPCG(4, 4))
	for i := range 2000 { // text of several parts, with gram filters
		records[i].line = strings.Map(func(r rune) rune { return 'a' + (r+rune(i/400))%26 }, records[i].line)
	}
	c, r := open(t, new(Encoder).Encode(buffer(records).Snapshot()))
	for index, col := range c.Columns {
		if !col.Dict {
			continue
		}
		d := must(r.Values(index))
		values := make([]string, col.Count)
		for code := range values {
			values[code] = string(must(d.Append(nil, code)))
		}
		for round := range 8 {
			needle := values[rng.IntN(len(values))]
			needle = needle[rng.IntN(len(needle)/2+1):]
			needle = needle[:min(len(needle), rng.IntN(24))] + []string{"", "", "", "k"}[round/2]
			holds, fold := func(s string) bool { return strings.Contains(s, needle) }, round%2 == 1
			if fold {
				needle = strings.ToUpper(strings.Map(func(r rune) rune { return min(r, '~') }, needle))
				holds = regexp.MustCompile("(?i)" + regexp.QuoteMeta(needle)).MatchString
			}
			var want []uint32
			for code, value := range values {
				if holds(value) {
					want = append(want, uint32(code))
				}
			}
			if got := must(d.Containing(needle, fold, nil)); !slices.Equal(got, want) {
				t.Fatalf("%q (fold %v) in %v column %q: got %v, want %v", needle, fold, col.Kind, col.Name, got, want)
			}
		}
	}
}

func TestCountsAddUpByRightClosedMinute(t *testing.T) {
	records, want := generate(5, 4000, 0.01), map[Count][2]int64{}
	for i := range records {
		r := &records[i]
		r.Time = []int64{-minute, -1, 0, 1, minute}[i%5]
		key := Count{Minute: []int64{-minute, 0, 0, minute, minute}[i%5], Stream: int32(r.Stream.Get("pod")[0] - '0'), Level: r.metadata.Get(labels.Level)}
		want[key] = [2]int64{want[key][0] + 1, want[key][1] + int64(len(r.line))}
	}
	counts := must(ParseCounts(new(Encoder).Encode(buffer(records).Snapshot()).Counts, 5))
	for _, c := range counts {
		if w := want[Count{Minute: c.Minute, Stream: c.Stream, Level: c.Level}]; w != [2]int64{c.Rows, c.Bytes} || len(counts) != len(want) {
			t.Fatalf("got %+v of %d, want %v of %d", c, len(counts), w, len(want))
		}
	}
}

func TestSnapshotIgnoresLaterAppends(t *testing.T) {
	records := generate(6, 1500, 0)
	b := buffer(records[:10])
	rows := b.Snapshot()
	for _, r := range records[10:] {
		b.Append("other", entry.Entry{Line: r.line}, r.Arrival)
	}
	if last := records[9]; rows.Len() != 10 || rows.Entry(9).Line != last.line || rows.Streams()[rows.Stream(9)] != last.Stream {
		t.Errorf("the snapshot has %d rows and ends with %q", rows.Len(), rows.Entry(9).Line)
	}
}

// readDamaged reads all of a chunk whose damage the checksums miss.
func readDamaged(t *testing.T, header, data []byte) {
	c, err := Parse(new(pack.Compressor).Append(nil, header, pack.Raw))
	if err != nil || c.DataBytes() > len(data) || c.Streams() > 1000 {
		return
	}
	for i, b := range c.blocks {
		c.blocks[i].checksum = pack.Checksum(data[b.offset:b.end()])
	}
	var r Reader
	r.Reset(t.Context(), c.Bind(memory(data)))
	check := func(_ any, err error) {
		if err != nil && fault.KindOf(err) != fault.Corrupt {
			t.Fatalf("%v is not of kind Corrupt", err)
		}
	}
	for i := range c.Pages {
		check(readPage(&r, &c.Pages[i], make([]labels.Set, c.Streams()), 1+i%2))
	}
	for index := range c.Columns {
		if d, err := r.Values(index); err == nil && c.Columns[index].Dict {
			check(d.Containing("0123", index%2 == 0, nil))
		}
	}
}

func TestDamageBehindTheChecksumsIsAnError(t *testing.T) {
	encoded, rng := new(Encoder).Encode(buffer(generate(7, 500, 0)).Snapshot()), rand.New(rand.NewPCG(7, 7))
	for i := range 1500 {
		parts := [][]byte{slices.Clone(must(pack.Expand(encoded.Header))), slices.Clone(encoded.Data)}
		b := parts[i%3/2]
		b[rng.IntN(len(b))] ^= 1 << rng.IntN(8)
		readDamaged(t, parts[0], parts[1])
	}
}

func FuzzHeader(f *testing.F) {
	for _, n := range []int{3, 60, 300} {
		encoded := new(Encoder).Encode(buffer(generate(8, n, 0.01)).Snapshot())
		f.Add(must(pack.Expand(encoded.Header)), encoded.Data)
	}
	f.Fuzz(readDamaged)
}

func BenchmarkEncode(b *testing.B) {
	for _, n := range []int{250, 64 << 10} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var e Encoder
			rows := buffer(generate(9, n, 0)).Snapshot()
			b.ReportAllocs()
			for b.Loop() {
				e.Encode(rows)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
		})
	}
}
