package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"
)

// A value appends one generated value for a line written at the given time.
type value func(dst []byte, at time.Time) []byte

var placeholder = regexp.MustCompile(`\$\{(\w+)(:part)?\}`)

// values compiles templates and remembers a sample of each variable's output for the queries.
type values struct {
	rng     *rand.Rand
	vars    map[string]Var
	built   map[string]value
	samples map[string][]string
	err     error // the mistakes in the workload; no value may be called while there are any
}

const samplesPerVar = 32

func (v *values) compile(template string) value {
	var parts []value
	literal := func(s string) {
		parts = append(parts, func(dst []byte, _ time.Time) []byte { return append(dst, s...) })
	}
	last := 0
	for _, m := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		literal(template[last:m[0]])
		parts = append(parts, v.variable(template[m[2]:m[3]]))
		last = m[1]
	}
	literal(template[last:])
	return func(dst []byte, at time.Time) []byte {
		for _, part := range parts {
			dst = part(dst, at)
		}
		return dst
	}
}

func (v *values) variable(name string) value {
	if built, ok := v.built[name]; ok {
		return built
	}
	spec, ok := v.vars[name]
	if !ok {
		v.err = errors.Join(v.err, fmt.Errorf("the workload uses the undefined variable %q", name))
		return nil
	}
	fresh := v.newValue(spec)
	var recent [64][]byte
	seen := 0
	v.built[name] = func(dst []byte, at time.Time) []byte {
		slot := &recent[v.rng.IntN(len(recent))]
		if len(*slot) == 0 || v.rng.Float64() >= spec.Reuse {
			*slot = fresh((*slot)[:0], at)
			seen++
			if seen <= samplesPerVar {
				v.samples[name] = append(v.samples[name], string(*slot))
			} else if i := v.rng.IntN(seen); i < samplesPerVar {
				v.samples[name][i] = string(*slot)
			}
		}
		return append(dst, *slot...)
	}
	return v.built[name]
}

func (v *values) newValue(spec Var) value {
	rng := v.rng
	switch spec.Kind {
	case "pick": // one of Values, earlier ones more often
		choices := make([]value, len(spec.Values))
		for i, s := range spec.Values {
			choices[i] = v.compile(s)
		}
		zipf := rand.NewZipf(rng, 1.1+spec.Sigma, 1, uint64(len(choices)-1))
		return func(dst []byte, at time.Time) []byte { return choices[zipf.Uint64()](dst, at) }
	case "id": // one of N scattered numbers, a few of them popular
		zipf := rand.NewZipf(rng, 1.05, 8, uint64(spec.N-1))
		return func(dst []byte, _ time.Time) []byte {
			return fmt.Appendf(dst, spec.Format, scatter(zipf.Uint64())%uint64(spec.N*40))
		}
	case "ip":
		zipf := rand.NewZipf(rng, 1.05, 8, uint64(spec.N-1))
		return func(dst []byte, _ time.Time) []byte {
			h := scatter(zipf.Uint64())
			return fmt.Appendf(dst, "%d.%d.%d.%d", 11+h%200, byte(h>>16), byte(h>>24), byte(h>>32))
		}
	case "int":
		return func(dst []byte, _ time.Time) []byte { return strconv.AppendInt(dst, int64(rng.IntN(spec.N)), 10) }
	case "lognormal":
		return func(dst []byte, _ time.Time) []byte {
			return fmt.Appendf(dst, spec.Format, spec.Median*math.Exp(spec.Sigma*rng.NormFloat64()))
		}
	case "hex":
		return func(dst []byte, _ time.Time) []byte {
			for range spec.N {
				dst = append(dst, "0123456789abcdef"[rng.IntN(16)])
			}
			return dst
		}
	case "uuid":
		return func(dst []byte, _ time.Time) []byte {
			a, b := rng.Uint64(), rng.Uint64()
			return fmt.Appendf(dst, "%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, 0x8000|b>>50, b&(1<<48-1))
		}
	case "base64": // of N random bytes
		raw := make([]byte, spec.N)
		return func(dst []byte, _ time.Time) []byte {
			for i := range raw {
				raw[i] = byte(rng.Uint32())
			}
			return base64.StdEncoding.AppendEncode(dst, raw)
		}
	case "word": // one of N made-up words; the popular ones are short, as in a language
		zipf := rand.NewZipf(rng, 1.1, 2, uint64(spec.N-1))
		return func(dst []byte, _ time.Time) []byte { return appendWord(dst, zipf.Uint64()) }
	case "list": // about Median of Values[0], with Format between them
		item := v.compile(spec.Values[0])
		return func(dst []byte, at time.Time) []byte {
			dst = item(dst, at)
			for range int(spec.Median*math.Exp(spec.Sigma*rng.NormFloat64())) - 1 {
				dst = item(append(dst, spec.Format...), at)
			}
			return dst
		}
	case "time": // the application's own clock reading, taken a little before the agent stamps the line
		return func(dst []byte, at time.Time) []byte {
			at = at.Add(-time.Duration(rng.IntN(400_000)))
			if spec.Format == "unixms" {
				return strconv.AppendInt(dst, at.UnixMilli(), 10)
			}
			return at.AppendFormat(dst, spec.Format)
		}
	}
	v.err = errors.Join(v.err, fmt.Errorf("the workload uses the unknown kind %q", spec.Kind))
	return nil
}

func appendWord(dst []byte, rank uint64) []byte {
	const consonants, vowels = "bcdfghklmnprstvw", "aeiou"
	h := scatter(rank)
	for left := rank + 1; left > 0; left /= 24 {
		dst = append(dst, consonants[h%16], vowels[h/16%5])
		h /= 80
	}
	return append(dst, consonants[h%16])
}

func scatter(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}
