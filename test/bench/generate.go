package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// A Dataset is a workload's logs as Loki push requests, in time order.
type Dataset struct {
	Requests   [][]byte // snappy-compressed protobuf, as agents send it
	Lines      int
	Bytes      int64 // lines plus metadata names and values
	Start, End time.Time
	Samples    map[string][]string
}

const requestBytes = 1 << 20 // Promtail's and Alloy's default batch

// An emitter is one template on one pod.
type emitter struct {
	labels string
	line   value
	names  []string
	meta   []value
}

// A generator makes the lines of a workload.
type generator struct {
	*values
	emitters   []emitter
	cumulative []float64
}

func newGenerator(w *Workload, seed uint64) (g *generator, err error) {
	g = &generator{values: &values{rng: rand.New(rand.NewPCG(seed, 1)), vars: w.Vars, built: map[string]value{}, samples: map[string][]string{}}}
	g.emitters, g.cumulative, err = newEmitters(w, g.values)
	return g, err
}

func generate(w *Workload, lines int, seed uint64) (*Dataset, error) {
	g, err := newGenerator(w, seed)
	if err != nil {
		return nil, err
	}
	end := time.Now().UTC().Truncate(time.Hour)
	d := &Dataset{Lines: lines, Start: end.Add(-time.Duration(w.Hours) * time.Hour), End: end, Samples: g.samples}
	d.Bytes = g.requests(d.Start, d.End, lines, func(request []byte, _ time.Time) { d.Requests = append(d.Requests, request) })
	return d, nil
}

// requests spreads lines evenly over a range, yields each request with the time of its last line, and returns their size.
func (g *generator) requests(start, end time.Time, lines int, yield func(request []byte, last time.Time)) (size int64) {
	gap := int64(end.Sub(start)) / int64(lines)
	streams, pending := map[string][]byte{}, 0
	var entry, text, pair []byte
	for i := range lines {
		// Never on a round time, so that open and closed window edges give the same counts.
		at := start.Add(time.Duration(int64(i)*gap+g.rng.Int64N(gap-1)) | 1)
		e := &g.emitters[sort.SearchFloat64s(g.cumulative, g.rng.Float64()*g.cumulative[len(g.cumulative)-1])]
		text = protowire.AppendVarint(append(text[:0], 1<<3), uint64(at.Unix()))
		text = protowire.AppendVarint(append(text, 2<<3), uint64(at.Nanosecond()))
		entry = appendField(entry[:0], 1, text)
		text = e.line(text[:0], at)
		entry = appendField(entry, 2, text)
		size += int64(len(text))
		for j, name := range e.names {
			text = e.meta[j](text[:0], at)
			pair = appendField(appendField(pair[:0], 1, []byte(name)), 2, text)
			entry = appendField(entry, 3, pair)
			size += int64(len(name) + len(text))
		}
		streams[e.labels] = appendField(streams[e.labels], 2, entry)
		if pending += len(entry); pending >= requestBytes || i == lines-1 {
			yield(encodeRequest(streams), at)
			clear(streams)
			pending = 0
		}
	}
	return size
}

// newEmitters returns every emitter and the running sum of their weights.
func newEmitters(w *Workload, v *values) (emitters []emitter, cumulative []float64, err error) {
	total := 0.0
	for a, app := range w.Apps {
		add := func(e emitter, level string, weight float64) {
			for pod := range app.Pods {
				e.labels = fmt.Sprintf(`{app=%q, cluster="c%d", env="prod", level=%q, pod="%s-%05x"}`,
					app.Name, pod%3, level, app.Name, scatter(uint64(a<<32+pod))&0xfffff)
				total += app.Share * weight / float64(app.Pods)
				emitters, cumulative = append(emitters, e), append(cumulative, total)
			}
		}
		weights := 0.0
		for _, t := range app.Templates {
			weights += t.Weight
		}
		for _, t := range app.Templates {
			e := emitter{line: v.compile(t.Line)}
			for _, m := range t.Meta {
				e.names, e.meta = append(e.names, m[0]), append(e.meta, v.compile(m[1]))
			}
			add(e, t.Level, t.Weight/weights)
		}
		for _, path := range app.Corpus {
			line, err := replay(filepath.Join(w.corpus, path), v.rng)
			if err != nil {
				return nil, nil, err
			}
			add(emitter{line: line}, "info", 1/float64(len(app.Corpus)))
		}
	}
	return emitters, cumulative, v.err
}

func encodeRequest(streams map[string][]byte) []byte {
	var request []byte
	for _, labels := range slices.Sorted(maps.Keys(streams)) {
		request = appendField(request, 1, append(appendField(nil, 1, []byte(labels)), streams[labels]...))
	}
	return slices.Clone(snappy.Encode(nil, request))
}

func appendField(dst []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), content)
}
