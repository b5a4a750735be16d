package engine

import (
	"context"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/engine/sieve"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// A chunk that an edit can touch holds bytes that are no longer true. Nothing
// that was derived from them may be used: not its id filter, counts, cached
// partials or columns. Its rows take the plain path, where entries edits them.

// versionOf returns the catalog version that the input's section i reflects.
func (in *Input) versionOf(i int) int64 {
	if i < len(in.Versions) {
		return in.Versions[i]
	}
	return edit.Uncommitted
}

// edited reports whether an edit may change a row of the piece, whose source is resolved.
func (p *piece) edited() bool {
	if p.pending == nil || p.head != nil {
		return p.pending != nil
	}
	info := p.info()
	return p.pending.Touches(info.Streams, info.MinTime, info.MaxTime)
}

// amend applies a source's pending edits to a row, and reports whether it is kept.
func (w *worker) amend(s *source, stream int32, e *entry.Entry) (_ bool, err error) {
	if w.editor == nil {
		if w.editor, err = w.edits.NewEditor(); err != nil {
			return false, err
		}
	}
	return w.editor.Apply(s.pending, stream, e) != edit.Deleted, nil
}

// sift is the sieve's Sift, except that of an edited chunk every selected row is in doubt.
func (w *worker) sift(p *piece, rows []uint16, pass func(*probe.Output, []uint16) error) (_ []uint16, err error) {
	if !p.edited() {
		return w.sieve.Sift(p.page, rows, pass)
	}
	if w.codes, err = w.reader.Gather(p.page, &p.page.Streams, rows, w.codes[:0]); err != nil {
		return nil, err
	}
	doubtful, streams := make([]uint16, 0, len(rows)), p.info().Streams
	for i, row := range rows {
		if p.selected[streams[w.codes[i]]] {
			doubtful = append(doubtful, row)
		}
	}
	return doubtful, nil
}

// survivors returns those of the rows that no edit deletes.
func (w *worker) survivors(p *piece, rows []uint16) (kept []uint16, err error) {
	if !p.edited() {
		return rows, nil
	}
	err = w.entries(p, rows, func(i int, _ labels.Set, _ entry.Entry) error {
		kept = append(kept, rows[i])
		return nil
	})
	return kept, err
}

// reencode returns a piece with the edited rows of a chunk, or nil if none is left.
func (w *worker) reencode(ctx context.Context, p *piece) (*piece, error) {
	if err := w.enter(ctx, p); err != nil {
		return nil, err
	}
	var buffer chunk.Buffer
	for i := range w.header.Pages {
		page := &piece{source: p.source, chunk: p.chunk, page: &w.header.Pages[i]}
		rows := sieve.Span(0, page.page.Rows)
		places, err := w.locate(page, rows)
		if err != nil {
			return nil, err
		}
		if err := w.entries(page, rows, func(i int, _ labels.Set, e entry.Entry) error {
			buffer.Append(places[i].Stream, e, places[i].Arrival)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	sections, err := encodeInMemory(buffer.Snapshot())
	if len(sections) == 0 {
		return nil, err
	}
	s := &source{section: sections[0], stored: sections[0].Streams, version: edit.Always}
	w.resolve(s)
	return &piece{source: s}, nil
}
