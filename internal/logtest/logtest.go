// Package logtest generates seeded logs for tests: common formats, values that
// nearly fit a type, and arbitrary bytes.
package logtest

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

var templates = []string{
	`{"level":"info","ts":"$iso","msg":"request done","trace_id":"$hex","status":$status,"took":$decimal,"user":"u$int"}`,
	`{"msg": "order $uuid has $int items", "order": {"city": "$word", "tags": ["$word", $int]}, "paid": $scalar}`,
	`{"log":"{\"at\":$millis,\"id\":\"$ulid\",\"note\":\"a\\n$hex \\\"$word\\\"\"}\n","stream":"stdout"}`,
	`ts=$iso level=warn msg="slow $word" took=$decimalms peer=$ip:9300 req=req-$uuid rows=$scalar`,
	`$ip - - [$clf] "GET /$word/$int?q=$word HTTP/1.1" $status $int "-" "curl/8.5.0"`,
	"$java ERROR [exec-$int] Booking failed for $word\njava.io.IOException: $word\n\tat a.B.c(B.java:$status)",
	`I0102 $clock 1 pod.go:12] "Pod started" pod="$word/$word-$ulid" delta=-$int`,
	`$iso stdout F {"id":"$HEX","text":"caf\u00e9 \ud83d\ude00 $word","n":$int}`,
	`$word $word wrote to $word about the $word`,
	`$word`,
}

var (
	placeholder = regexp.MustCompile(`\$(iso|clf|java|clock|millis|hex|HEX|uuid|ulid|status|decimal|int|word|scalar|ip)`)

	words = strings.Fields("alpha beta Gamma delta kilo \u212aelvin ſhort sierra tango ホテル deadbeef timeout refused x")
	// oddities nearly fit a type, or break the syntax around them.
	oddities = []string{
		"", "007", "1.50", "-0", "-0.0", "+1", "1.", ".5", "1e9", "9223372036854775807", "-9223372036854775808",
		"18446744073709551616", "0.30000000000000004", "null", "-", "1.2.3.04", "256.1.1.1", "2023-02-30T00:00:00Z",
		"2024-01-01T23:59:60Z", "0000-01-01", "DEADbeef00112233", "\x00", "\xff\xfe", `"`, `\`, `\\`, `\"`, `\u0041`, `\u12`,
		"{", "}", "[", "]", `{"`, ":", "=", " ", "\n", "\n\t", "\r\n", "é",
	}
)

// A Generator makes one app's logs. Equal seeds give equal logs.
type Generator struct {
	// Odd is the share of values, and of lines, that are replaced or damaged.
	Odd float64

	rng *rand.Rand
	now time.Time
}

// New returns a generator of well-formed lines.
func New(seed uint64) *Generator {
	return &Generator{rng: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2024, 2, 29, 23, 58, 0, 0, time.UTC)}
}

func (g *Generator) pick(list []string) string { return list[g.rng.IntN(len(list))] }

func (g *Generator) odd() bool { return g.rng.Float64() < g.Odd }

// Next returns an entry and its stream. Times never fall, and often repeat.
func (g *Generator) Next() (labels.Set, entry.Entry) {
	if g.rng.IntN(8) > 0 {
		g.now = g.now.Add(time.Duration(g.rng.Int64N(int64(50 * time.Millisecond))))
	}
	line := placeholder.ReplaceAllStringFunc(g.pick(templates), g.value)
	if g.odd() {
		from := g.rng.IntN(len(line) + 1)
		line = line[:from] + g.pick(oddities) + line[from+g.rng.IntN(len(line)-from+1):]
	}
	metadata := []string{labels.Level, g.pick([]string{"info", "info", "error"})}
	if g.rng.IntN(3) == 0 {
		metadata = append(metadata, "trace_id", g.value("$hex"), "code", g.value("$status"))
	}
	if g.odd() {
		metadata = append(metadata[2*g.rng.IntN(2):], g.pick(oddities), g.value("$ulid"))
	}
	stream := labels.FromStrings(labels.App, "shop", "pod", strconv.Itoa(g.rng.IntN(5)))
	return stream, entry.Entry{Time: g.now.UnixNano(), Line: line, Metadata: labels.FromStrings(metadata...)}
}

var layouts = map[string]string{
	"$iso": time.RFC3339Nano, "$clf": "02/Jan/2006:15:04:05 -0700", "$java": "2006-01-02 15:04:05,000", "$clock": "15:04:05.000000",
}

func (g *Generator) value(name string) string {
	if g.odd() {
		return g.pick(oddities)
	}
	a, b := g.rng.Uint64(), g.rng.Uint64()
	switch name {
	case "$millis":
		return strconv.FormatInt(g.now.UnixMilli(), 10)
	case "$hex":
		return fmt.Sprintf("%016x%016x", a, b)
	case "$HEX":
		return fmt.Sprintf("%016X", a)
	case "$uuid":
		return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, uint16(a>>16), uint16(a), b>>48, b<<16>>16)
	case "$ulid":
		return strings.ToUpper(strconv.FormatUint(a, 36) + strconv.FormatUint(b, 36))
	case "$status":
		return g.pick([]string{"200", "200", "200", "404", "503"})
	case "$decimal":
		return strconv.FormatFloat(float64(a%100000>>(b%12))/100, 'f', -1, 64)
	case "$int":
		return strconv.FormatUint(a>>(40+b%24), 10)
	case "$word":
		return g.pick(words)
	case "$scalar":
		return g.pick([]string{"1", "25", "300", "null", "true"})
	case "$ip":
		return fmt.Sprintf("10.%d.0.%d", a%4*50, b%64)
	}
	return g.now.Format(layouts[name])
}
