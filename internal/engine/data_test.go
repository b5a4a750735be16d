package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
)

var epoch = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC).UnixNano()

// Each ${name} is drawn anew for every line. The odd values are the ones that could fool a shortcut.
var (
	templates = []string{
		`{"level":"info","ts":"${time}","msg":"order ${uuid} took ${int} ms","status":${status},"ms":${dec},"user":"u${int}","id":"${hex}"}`,
		`{"msg":"${phrase}","status":${oddjson},"user":"${oddstring}","ok":${bool},"tags":[${array}],"o":{"city":"${word}","n":${int}}}`,
		`{ "status" : "${oddnumber}", "${word}" : ${small}, "pod" : "${word}", "ms" : -${dec} } trailing ${int}`,
		`{"log":"{\"user\":\"${word}\",\"status\":${status},\"msg\":\"${word} ${int}\"}\n","ms":${small}}`,
		`{"_entry":"status=${status} user=${word} took=${dec}ms","city":"${word}"}`,
		`{"msg":"cut short ${int}","user":"${word}`,
		`{"msg":"\${oddescape}","user":"\ud83d${oddstring}","status":${small}${oddtail}}`,
		`ts=${time} msg="${phrase}" status=${status} took=${dec}ms ms=${dec} user=${word} size=${int}kB`,
		`status=${oddnumber} user=${oddword} msg="${oddstring}" ${word} ${word}=${small} ms=${int} ms=7`,
		`${ip} - - [${time}] "GET /find?city=${word}&n=${small} HTTP/1.1" ${status} ${int} "${phrase}" ${dec}`,
		`${time} INFO [worker-${small}] ${word} failed for req-${uuid} from ${ip} port ${int} (status=${status}, user=${word})`,
		"\x1b[3${small}m${word}\x1b[0m ${oddword} in ${dec}s",
		`{"id":"${oddid}","status":${status}}`,
		`{"tags":["${items}"],"status":${status},"user":"${word}"}`,
		`${phrase}`,
		`${oddword}${oddword}`,
	}
	choices = map[string][]string{
		"status":    {"200", "200", "200", "201", "404", "500", "502"},
		"word":      {"paris", "Rome", "oslo", "timeout", "TIMEOUT", "failed", "user", "status", "\u212aelvin", "ホテル"},
		"phrase":    {"request done", "read timed out", "Deadlock found", "a b=c", "it failed twice", "x"},
		"bool":      {"true", "false", "null"},
		"array":     {``, `1,2`, `"a"`, `"a]","b"`, `{"user":"in"}`, `[3],[4]`, `"open`, `]`},
		"oddjson":   {"200", "500", "007", "1.50", "-0", "1e3", "null", `"n/a"`, ".5", "", "true", `{"a":1}`, "5 ", `5"`},
		"oddnumber": {"200", "500", "n/a", "", "1_000", "Inf", "NaN", "+4", "0x10", "9007199254740993"},
		"oddstring": {"paris", "", `p\u0061ris`, `say \"hi\"`, `a\\`, `\ude00`, `bad\q`, `raw " quote`, "\xff", "tab\t", `a=b`},
		"oddword":   {"paris", "", "a=b", `"`, `"q r"`, "two words", "\xe3\x83", "\x9b", `\`, "{", `{"user":"x"}`, "failed", "\x1b[1m", "\n"},
		"oddid":     {"00112233445566778899aabbccddeeff", `00112233445566778899\u0061abbccddeeff`, "x00112233445566778899aabbccddeeff", "none"},
		"items":     {"a", "b", `a", "b`, `a"],"user":["b`, `a",["b"],"c`, `a\`, `a\"`, `a"`, `]`},
		"oddescape": {"n", "u0041", "q", `"`},
		"oddtail":   {"", "", "0", ".5", ",", "}"},
	}
	placeholder = regexp.MustCompile(`\$\{\w+\}`)
	streams     = []labels.Set{
		labels.FromStrings("app", "shop", "pod", "a", "zone", "east"),
		labels.FromStrings("app", "shop", "pod", "b", "zone", "east"),
		labels.FromStrings("app", "shop", "pod", "404", "zone", "west"),
		labels.FromStrings("app", "shop", "status", "up", "user", "a b=c"),
		labels.FromStrings("app", "shop", "id", "00112233445566778899aabbccddeeff"),
	}
)

type row struct {
	stream labels.Set
	entry.Entry
	entry.Arrival
}

type generator struct {
	*rand.Rand
	ids []string
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) value(name string, at int64) string {
	switch name {
	case "time":
		return time.Unix(0, at).UTC().Format("2006-01-02 15:04:05.000")
	case "int":
		return strconv.Itoa(g.IntN(1 << g.IntN(18)))
	case "small":
		return strconv.Itoa(g.IntN(8))
	case "dec":
		return fmt.Sprintf("%.2f", g.ExpFloat64()*40)
	case "ip":
		return fmt.Sprintf("10.0.%d.%d", g.IntN(3), g.IntN(256))
	case "hex", "uuid":
		id := fmt.Sprintf("%016x%016x", g.Uint64(), g.Uint64())
		if name == "uuid" {
			id = id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:]
		}
		g.ids = append(g.ids, id)
		return id
	}
	return pick(g, choices[name])
}

// rows returns n rows of a few templates, roughly in order, with some equal times.
func (g *generator) rows(n int) []row {
	kinds := make([]string, 1+g.IntN(7))
	for i := range kinds {
		kinds[i] = pick(g, templates)
	}
	gap, grain := int64(time.Hour)/int64(n), pick(g, []int64{1, 1e6, 1e9, 6e10})
	some := streams[:1+g.IntN(len(streams))]
	list := make([]row, n)
	for i := range list {
		r := &list[i]
		r.stream, r.Time = pick(g, some), epoch+(int64(i)*gap+g.Int64N(200*gap))/grain*grain
		r.Arrival = entry.Arrival{Offset: int64(i / 50), Rank: uint32(i % 50)}
		kind := g.IntN(len(kinds))
		r.Line = placeholder.ReplaceAllStringFunc(kinds[kind], func(m string) string { return g.value(m[2:len(m)-1], r.Time) })
		pairs := []string{labels.Level, pick(g, []string{"info", "info", "info", "error"})}
		if len(kinds[kind])%3 == 0 {
			pairs = append(pairs, "id", g.value("hex", 0), "code", g.value("status", 0), "pod", g.value("word", 0))
		}
		if g.IntN(300) == 0 {
			pairs = append(pairs, "rare"+g.value("int", 0), "1", "user", "from metadata")
		}
		r.Metadata = labels.FromStrings(pairs...)
	}
	return list
}

func headOf(rows []row) *chunk.Rows {
	var b chunk.Buffer
	for _, r := range rows {
		b.Append(r.stream, r.Entry, r.Arrival)
	}
	return b.Snapshot()
}

// sectionOf stores rows as chunks of the given size in a finished stripe.
func sectionOf(t testing.TB, rows []row, chunkRows int) *stripe.Section {
	t.Helper()
	var encoder chunk.Encoder
	file, cache := &memoryFile{}, stripe.NewCache(64<<20)
	w := stripe.NewWriter(file, file, cache)
	for part := range slices.Chunk(rows, chunkRows) {
		if err := w.Add("t", "shop", encoder.Encode(headOf(part))); err != nil {
			t.Fatal(err)
		}
	}
	infos, err := w.Finish()
	if err != nil {
		t.Fatal(err)
	}
	section, err := stripe.OpenSection(t.Context(), cache, file, infos[0])
	if err != nil {
		t.Fatal(err)
	}
	return section
}

func runnerOf(cfg Config, in Input) *query.Runner {
	e := New(cfg)
	return query.New(scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		return e.Run(ctx, req, in, emit)
	}))
}
