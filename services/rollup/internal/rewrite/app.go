package rewrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/services/rollup/internal/policy"
)

// maxBufferedBytes bounds the rows that wait to be encoded, over all days.
const maxBufferedBytes = 48 << 20

// An appWriter moves one app's chunks to the outputs.
type appWriter struct {
	*run
	appKey
	buffers  map[*output]*chunk.Buffer
	buffered int
}

func (r *run) writeApp(ctx context.Context, key appKey) error {
	w := &appWriter{run: r, appKey: key, buffers: map[*output]*chunk.Buffer{}}
	inputs := r.apps[key]
	slices.SortFunc(inputs, func(a, b input) int { return cmp.Compare(a.Info().MinTime, b.Info().MinTime) })
	for _, in := range inputs {
		// Encoding a chunk again pays only if it has others to join.
		if err := w.add(ctx, in, len(inputs) == 1 || len(r.Stripes) == 1); err != nil {
			return err
		}
		r.Yield(ctx)
	}
	return w.sealIf(ctx, func(*chunk.Buffer) bool { return true })
}

func (w *appWriter) add(ctx context.Context, in input, alone bool) error {
	info := in.Info()
	full := info.Rows >= fullRows || info.LineBytes >= fullBytes
	tidy := in.day() != policy.NoDay || len(w.outputs) == 1
	if tidy && (full || alone) {
		if changed, err := w.changes(ctx, in); err != nil {
			return err
		} else if !changed {
			return w.copy(ctx, in)
		}
	}
	if err := w.decode(ctx, in); err != nil {
		return err
	}
	// Between inputs, since a chunk's rows do not come in order of time.
	return w.sealIf(ctx, func(b *chunk.Buffer) bool { return b.Len() >= 3*fullRows/2 || b.Bytes() >= 3*fullBytes/2 })
}

func (w *appWriter) copy(ctx context.Context, in input) error {
	c, err := in.Section.Encoded(ctx, in.Index)
	if err != nil {
		return err
	}
	w.result.Copied += storedBytes(c)
	return w.outputOf(in.day()).add(ctx, w.appKey, c)
}

func storedBytes(c *chunk.Encoded) int64 {
	return int64(len(c.Data) + len(c.Header) + len(c.Counts) + len(c.IDs))
}

func (w *appWriter) decode(ctx context.Context, in input) error {
	var buffer *chunk.Buffer
	var day int64
	return w.reader.Each(ctx, in.Chunk, func(stream int32, e entry.Entry, a entry.Arrival) error {
		if in.pending != nil && in.editor.Apply(in.pending, stream, &e) == edit.Deleted {
			return nil
		}
		if d := policy.Day(e.Time, e.Time); buffer == nil || d != day {
			day, buffer = d, w.bufferOf(w.outputOf(d))
		}
		w.buffered -= buffer.Bytes()
		buffer.Append(in.Section.Streams[stream], e, a)
		if w.buffered += buffer.Bytes(); w.buffered < maxBufferedBytes {
			return nil
		}
		buffer = nil
		average := w.buffered / len(w.buffers)
		return w.sealIf(ctx, func(b *chunk.Buffer) bool { return b.Bytes() >= average })
	})
}

func (w *appWriter) bufferOf(out *output) *chunk.Buffer {
	if w.buffers[out] == nil {
		w.buffers[out] = new(chunk.Buffer)
	}
	return w.buffers[out]
}

// sealIf encodes the buffers that are due.
func (w *appWriter) sealIf(ctx context.Context, due func(*chunk.Buffer) bool) error {
	for out, buffer := range w.buffers {
		if !due(buffer) {
			continue
		}
		delete(w.buffers, out)
		w.buffered -= buffer.Bytes()
		c := w.encoder.Encode(buffer.Snapshot())
		w.result.Encoded += storedBytes(c)
		if err := out.add(ctx, w.appKey, c); err != nil {
			return err
		}
	}
	return nil
}
