package engine

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
)

const (
	wildcard            = "<_>"
	patternsPerResponse = 256
	stepEntryBytes      = 32
)

// captures matches what a pattern would take for one or more captures in a row.
var captures = regexp.MustCompile(`(?:<[A-Za-z_]\w*>)+`)

// A patternSet counts rows by the constant text of their form, level and step.
type patternSet struct {
	account *budget.Account

	mu      sync.Mutex
	counts  map[patternKey]map[int64]int64
	charged int64
}

type patternKey struct{ text, level string }

func (j *job) patterns(ctx context.Context, spec *planv1.Patterns, emit scan.Emit) error {
	if err := j.splitHeads(); err != nil {
		return err
	}
	set := &patternSet{account: budget.From(ctx), counts: map[patternKey]map[int64]int64{}}
	defer func() { set.account.Shrink(set.charged) }()
	pieces := j.pieces()
	err := j.each(ctx, len(pieces), func(ctx context.Context, w *worker, i int) error {
		return w.countPatterns(ctx, &pieces[i], max(spec.GetStep(), 1), set)
	})
	if err != nil {
		return err
	}
	var list []*scanv1.Pattern
	for key, steps := range set.counts {
		p := &scanv1.Pattern{Text: []byte(key.text), Level: []byte(key.level), Times: slices.Sorted(maps.Keys(steps))}
		for _, t := range p.GetTimes() {
			p.Counts = append(p.Counts, steps[t])
		}
		list = append(list, p)
	}
	for part := range slices.Chunk(list, patternsPerResponse) {
		if err := emit(&scanv1.ScanResponse{Patterns: part}); err != nil {
			return err
		}
	}
	return nil
}

// splitHeads replaces the wanted heads by chunks in memory, because only a chunk has forms.
func (j *job) splitHeads() error {
	sections, err := encodeInMemory(slices.DeleteFunc(slices.Clone(j.in.Heads), func(head *chunk.Rows) bool {
		return head.Len() == 0 || len(j.appendHead(nil, head)) == 0
	})...)
	j.in.Heads, j.in.Sections = nil, slices.Concat(j.in.Sections, sections)
	return err
}

// encodeInMemory returns a section with a chunk for each of the heads, or none if they have no rows.
func encodeInMemory(heads ...*chunk.Rows) ([]*stripe.Section, error) {
	var encoder chunk.Encoder
	file := &memoryFile{}
	writer := stripe.NewWriter(file, file, stripe.NewCache(0))
	for _, head := range heads {
		if head.Len() == 0 {
			continue
		}
		if err := writer.Add("", "", encoder.Encode(head)); err != nil {
			return nil, err
		}
	}
	return writer.Sections(""), nil
}

type memoryFile struct{ bytes.Buffer }

func (*memoryFile) Key() string { return "heads" }

func (f *memoryFile) ReadAt(_ context.Context, p []byte, off int64) error {
	_, err := bytes.NewReader(f.Bytes()).ReadAt(p, off)
	return err
}

func (w *worker) countPatterns(ctx context.Context, p *piece, step int64, set *patternSet) error {
	if admitted, err := w.admit(ctx, p); !admitted {
		return err
	}
	if p.edited() {
		var err error
		if p, err = w.reencode(ctx, p); p == nil {
			return err
		}
	}
	if err := w.prepare(ctx, p); err != nil {
		return err
	}
	pages, err := w.pages(nil)
	if err != nil {
		return err
	}
	for i := range pages {
		page := pages[i].page
		lo, hi, err := w.clip(&pages[i], w.first, w.last)
		if err != nil {
			return err
		} else if lo >= hi {
			continue
		}
		count := func(_ *probe.Output, rows []uint16) error { return w.countPage(page, rows, step, set) }
		rows, err := w.candidates(page, lo, hi)
		if err != nil {
			return err
		}
		// With no stages, the rows in doubt pass too.
		if rows, err = w.sieve.Sift(page, rows, count); err != nil {
			return err
		}
		if err := count(nil, rows); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) countPage(page *chunk.Page, rows []uint16, step int64, set *patternSet) error {
	if len(rows) == 0 {
		return nil
	}
	groups, err := w.groupByEmptySlots(page, rows)
	if err != nil {
		return err
	}
	for _, g := range groups {
		if w.times, err = w.reader.Gather(page, &page.Times, g.rows, w.times[:0]); err != nil {
			return err
		}
		if err := set.add(patternOf(&w.header.Forms[page.Form], g.empty), w.times, step); err != nil {
			return err
		}
	}
	return nil
}

// A slotGroup is rising rows of a page in which just the same slots are empty.
// It needs a pattern of its own, since a wildcard stands for at least one byte.
type slotGroup struct {
	empty []int
	rows  []uint16
}

func (w *worker) groupByEmptySlots(page *chunk.Page, rows []uint16) ([]slotGroup, error) {
	form, groups := &w.header.Forms[page.Form], []slotGroup{{rows: rows}}
	for slot, col := range form.Slots[:len(form.Text)-1] {
		if c := &w.header.Columns[col]; c.MinLen > 0 || !c.Dict {
			continue
		}
		empty, err := w.emptyRows(page, slot)
		if err != nil {
			return nil, err
		}
		var next []slotGroup
		for _, g := range groups {
			with := slices.DeleteFunc(slices.Clone(g.rows), func(row uint16) bool { return !empty[row] })
			if len(with) > 0 {
				next = append(next, slotGroup{append(slices.Clip(g.empty), slot), with})
			}
			if len(with) < len(g.rows) {
				next = append(next, slotGroup{g.empty, slices.DeleteFunc(slices.Clone(g.rows), func(row uint16) bool { return empty[row] })})
			}
		}
		groups = next
	}
	return groups, nil
}

// emptyRows says of each row of a page whether a slot of text is empty in it.
func (w *worker) emptyRows(page *chunk.Page, slot int) ([]bool, error) {
	values, err := w.reader.Values(w.header.Forms[page.Form].Slots[slot])
	if err != nil {
		return nil, err
	}
	codes, err := w.reader.Ints(page, &page.Slots[slot], nil)
	if err != nil {
		return nil, err
	}
	empty := make([]bool, len(codes))
	for row, code := range codes {
		length, err := values.Len(int(code))
		if err != nil {
			return nil, err
		}
		empty[row] = length == 0
	}
	return empty, nil
}

// patternOf has a wildcard for each of a form's slots but the empty ones, which rise.
func patternOf(form *chunk.Form, empty []int) patternKey {
	var text strings.Builder
	text.WriteString(form.Text[0])
	for slot, after := range form.Text[1:] {
		if _, found := slices.BinarySearch(empty, slot); !found {
			text.WriteString(wildcard)
		}
		text.WriteString(after)
	}
	key := patternKey{text: captures.ReplaceAllLiteralString(text.String(), wildcard)}
	if i := slices.IndexFunc(form.Metadata, func(item chunk.Item) bool { return item.Name == labels.Level }); i >= 0 {
		key.level = form.Metadata[i].Value
	}
	return key
}

func (set *patternSet) add(key patternKey, times []int64, step int64) error {
	set.mu.Lock()
	defer set.mu.Unlock()
	steps, grown := set.counts[key], 0
	if steps == nil {
		steps, grown = map[int64]int64{}, len(key.text)
		set.counts[key] = steps
	}
	before := len(steps)
	for len(times) > 0 {
		start, n := times[0]-agg.Phase(times[0], step), 1
		for n < len(times) && uint64(times[n]-start) < uint64(step) {
			n++
		}
		steps[start] += int64(n)
		times = times[n:]
	}
	grown += (len(steps) - before) * stepEntryBytes
	set.charged += int64(grown)
	return set.account.Grow(int64(grown))
}
