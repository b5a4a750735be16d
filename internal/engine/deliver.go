package engine

import (
	"context"
	"slices"
	"sync/atomic"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/engine/plain"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stage"
)

const (
	// A round stops early at about this much text, and leaves in responses of about responseBytes.
	roundBytes    = 8 << 20
	responseBytes = 1 << 20
	// tieWindowRows is how many places of a match are held to break ties.
	tieWindowRows = 256
	textSlabBytes = 64 << 10
)

// merge picks the round's rows, giving each match the positions of its winners, and returns their number.
func (k *walk) merge(ctx context.Context) (n int, err error) {
	bound := k.bound()
	front := heap[*match]{before: func(a, b **match) bool {
		x, y := *a, *b
		if kx, ky := x.keys[len(x.positions)], y.keys[len(y.positions)]; kx != ky || err != nil {
			return kx < ky
		}
		return k.sooner(k.nextPlace(ctx, x, &err), k.nextPlace(ctx, y, &err))
	}}
	for _, m := range k.open {
		if m.keys[0] <= bound {
			front.items = append(front.items, m)
		}
	}
	k.worker(0).leave()
	front.init()
	for size := int64(0); n < k.want && size < roundBytes && len(front.items) > 0 && err == nil; n++ {
		m := front.items[0]
		size += m.lineBytes(len(m.positions))
		if m.positions = append(m.positions, int32(n)); len(m.positions) == len(m.rows) {
			front.pop()
		} else {
			front.fixTop()
		}
	}
	return n, err
}

// lineBytes estimates the size of a row's line.
func (m *match) lineBytes(i int) int64 {
	if m.head != nil {
		return int64(len(m.head.Entry(m.lo + int(m.rows[i])).Line))
	}
	return m.page.LineBytes / int64(m.page.Rows)
}

// nextPlace returns the place of a match's first row that has not won yet.
func (k *walk) nextPlace(ctx context.Context, m *match, failure *error) entry.Place {
	i := len(m.positions)
	if i >= m.placesFrom+len(m.places) {
		w := k.worker(0)
		err := w.enter(ctx, &m.piece)
		var places []entry.Place
		if err == nil {
			places, err = w.locate(&m.piece, k.inTotalOrder(w, m.rows[i:min(i+tieWindowRows, len(m.rows))]))
		}
		if err != nil {
			*failure = err
			return entry.Place{}
		}
		if m.places, m.placesFrom = append(m.places[:0], places...), i; !k.spec.GetForward() {
			slices.Reverse(m.places)
		}
	}
	return m.places[i-m.placesFrom]
}

// inTotalOrder returns rows of a match in the order that a page is read in.
func (k *walk) inTotalOrder(w *worker, rows []uint16) []uint16 {
	if k.spec.GetForward() {
		return rows
	}
	w.kept = append(w.kept[:0], rows...)
	slices.Reverse(w.kept)
	return w.kept
}

// deliver rebuilds and emits the n winners, and takes them out of their matches.
func (k *walk) deliver(ctx context.Context, n int, emit scan.Emit) error {
	winners := slices.DeleteFunc(slices.Clone(k.open), func(m *match) bool { return len(m.positions) == 0 })
	rows := make([]*scanv1.Row, n)
	var charged atomic.Int64
	defer func() { k.account.Shrink(charged.Load()) }()
	err := k.each(ctx, len(winners), func(ctx context.Context, w *worker, i int) error {
		return k.build(ctx, w, winners[i], rows, &charged)
	})
	if err != nil {
		return err
	}
	for _, m := range winners {
		won := len(m.positions)
		m.rows, m.keys, m.positions, m.places, m.placesFrom = m.rows[won:], m.keys[won:], m.positions[:0], nil, 0
	}
	k.open = slices.DeleteFunc(k.open, func(m *match) bool { return len(m.rows) == 0 })
	k.account.Shrink(int64(n) * matchRowBytes)

	// A stage that depends on the clock may judge a row differently the second time.
	rows = slices.DeleteFunc(rows, func(r *scanv1.Row) bool { return r == nil })
	for len(rows) > 0 {
		cut := 0
		for size := 0; cut < len(rows) && size < responseBytes; cut++ {
			r := rows[cut]
			size += len(r.GetLine()) + len(r.GetStream()) + len(r.GetMetadata()) + len(r.GetParsed()) + len(r.GetPlace().GetStream())
		}
		if err := emit(&scanv1.ScanResponse{Rows: rows[:cut:cut]}); err != nil {
			return err
		}
		rows = rows[cut:]
	}
	return nil
}

// build runs all stages on a match's winners and puts them in their positions.
func (k *walk) build(ctx context.Context, w *worker, m *match, out []*scanv1.Row, charged *atomic.Int64) (err error) {
	if w.finisher == nil {
		if w.finisher, err = plain.New(k.plan.GetStages(), stage.Needs{Line: true, All: !k.spec.GetLinesOnly()}); err != nil {
			return err
		}
	}
	if err := w.enter(ctx, &m.piece); err != nil {
		return err
	}
	rows := k.inTotalOrder(w, m.rows[:len(m.positions)])
	if !k.spec.GetForward() {
		slices.Reverse(m.positions)
	}
	places, err := w.locate(&m.piece, rows)
	if err != nil {
		return err
	}
	messages := make([]struct {
		row   scanv1.Row
		place planv1.Place
	}, len(rows))
	return w.entries(&m.piece, rows, func(i int, stream labels.Set, e entry.Entry) error {
		if !w.finisher.Run(stream, e) {
			return nil
		}
		row := &messages[i].row
		row.Place, out[m.positions[i]] = places[i].Fill(&messages[i].place), row
		if grown := int64(w.copyText(row, stream, !k.spec.GetLinesOnly())); grown > 0 {
			charged.Add(grown)
			return k.account.Grow(grown)
		}
		return nil
	})
}

// copyText gives a message the finisher's line and labels. It returns how much memory it had to add.
func (w *worker) copyText(out *scanv1.Row, stream labels.Set, withLabels bool) (grown int) {
	r := &w.finisher.Row
	w.buffer = append(w.buffer[:0], r.Line...)
	buf, lineEnd := w.buffer, len(r.Line)
	metadataEnd, parsedEnd, sameStream := lineEnd, lineEnd, false
	if withLabels {
		buf = r.AppendGroup(buf, stage.Metadata)
		metadataEnd = len(buf)
		buf = r.AppendGroup(buf, stage.Parsed)
		parsedEnd = len(buf)
		buf = r.AppendGroup(buf, stage.Stream)
		if sameStream = labels.View(buf[parsedEnd:]) == stream; sameStream {
			buf = buf[:parsedEnd]
		}
	}
	w.buffer = buf

	if len(buf) > cap(w.text)-len(w.text) {
		grown = max(len(buf), min(2*cap(w.text), textSlabBytes), 4<<10)
		w.text = make([]byte, 0, grown)
	}
	w.text = append(w.text, buf...)
	text := slices.Clip(w.text[len(w.text)-len(buf):])
	out.Line, out.Metadata = text[:lineEnd:lineEnd], text[lineEnd:metadataEnd:metadataEnd]
	out.Parsed, out.Stream = text[metadataEnd:parsedEnd:parsedEnd], text[parsedEnd:]
	if sameStream {
		out.Stream = stream.Bytes()
	}
	return grown
}
