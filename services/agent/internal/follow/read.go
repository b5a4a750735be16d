package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kerflog/kerf/services/agent/internal/charset"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

const (
	// chunkBytes is read at a time: small enough to stay in the processor's cache.
	chunkBytes = 256 << 10
	// turnChunks is how much one family may read before the others have a turn.
	turnChunks = 16

	// A last line without an ending is sent once its file has been quiet this
	// long: briefly if nobody has the file open for writing, longer if that cannot be told.
	closedPatience  = 3 * time.Second
	unknownPatience = time.Minute
)

// read ships a turn's worth of a settled family, oldest file first, and reports whether more is waiting.
func (f *Follower) read(ctx context.Context, fam *family, now time.Time) (more bool) {
	chunks := 0
	for i, file := range fam.files {
		for file.pending() {
			if chunks++; chunks > turnChunks {
				return true
			}
			progressed, err := f.readChunk(ctx, file, superseded(fam, i), now)
			if errors.Is(err, errChanged) || ctx.Err() != nil {
				fam.stale = true
				return false
			}
			if !f.report(fam, err) || !progressed {
				break
			}
			f.wake(fam, now)
		}
		f.economise(file)
	}
	f.expire(ctx, fam, now)
	return false
}

// pending reports whether a file may have something to ship.
func (f *file) pending() bool {
	return !f.unreachable() && !f.finished() && (f.latest != f.drained || f.unfinished)
}

// superseded reports whether the writer of the i-th file has moved on to a later one.
func superseded(fam *family, i int) bool {
	f := fam.files[i]
	return (f.path != fam.base || f.missing()) &&
		slices.ContainsFunc(fam.files[i+1:], func(later *file) bool { return later.name == f.name })
}

// readChunk ships a file's next lines, and reports whether there were any.
func (f *Follower) readChunk(ctx context.Context, file *file, superseded bool, now time.Time) (bool, error) {
	quiet := now.Sub(file.changedAt)
	if file.latest == file.drained && !superseded && !file.abandoned(quiet) {
		return false, nil
	}
	for size := int64(chunkBytes); ; size *= 4 {
		size = min(size, charset.MaxLineBytes)
		want := size
		if !file.gzip {
			want = min(size, max(file.latest.size-file.offset, 0))
		}
		raw, withWindow, err := file.peek(ctx, &f.buf, want)
		if err != nil {
			return false, err
		}
		set := file.family.target.Charset.Marked(file.bom)
		n := set.Cut(raw)
		if n == 0 && int64(len(raw)) == size {
			continue
		}
		if n == 0 && (file.complete() || superseded && !file.written() || file.abandoned(quiet) && (set.Whole(raw) == len(raw) || quiet >= unknownPatience)) {
			n = len(raw)
		}
		if n == 0 {
			return false, f.reachEnd(file, len(raw) > 0)
		}
		return true, f.ship(ctx, file, set, raw[:n], withWindow)
	}
}

// complete reports whether a gzip stream has been inflated to its proper end.
func (f *file) complete() bool { return f.inflated != nil && errors.Is(f.inflated.end, io.EOF) }

// written reports whether a process is known to have the file open for writing.
// A later file may be another writer's, as worker.log is beside worker.1.log.
func (f *file) written() bool {
	handle, err := f.descriptor()
	if err != nil {
		return false
	}
	has, _ := hasWriter(handle)
	return has
}

// abandoned reports whether nobody is going to finish the file's last line. A
// buffered writer can leave half a line for hours, so time alone does not say.
func (f *file) abandoned(quiet time.Duration) bool {
	if !f.unfinished || f.gzip || quiet < closedPatience {
		return false
	}
	handle, err := f.descriptor()
	if err != nil {
		return false
	}
	has, known := hasWriter(handle)
	return !has && (known || quiet >= unknownPatience)
}

// reachEnd notes that a file has no more whole lines for now.
func (f *Follower) reachEnd(file *file, unfinished bool) error {
	file.drained, file.unfinished = file.latest, unfinished
	if !file.gzip {
		return nil
	}
	defer file.close()
	if !file.complete() {
		file.unfinished = false
		return fmt.Errorf("decompress %s past byte %d: %w", file.path, file.offset, file.inflated.end)
	}
	file.finishedSize = file.latest.size
	f.dirty[file.family] = true
	return nil
}

// ship puts whole lines through the pipeline, and moves the position with them.
func (f *Follower) ship(ctx context.Context, file *file, set charset.Charset, raw, withWindow []byte) error {
	text := raw
	if file.offset == 0 {
		text = raw[min(len(file.bom), len(raw)):]
	}
	decoded := set.Decode(text)
	return f.out.Write(ctx, func(tx *spool.Tx) {
		file.family.flow(file.name).PushText(tx, decoded)
		file.advance(withWindow, len(raw))
		file.drained, file.unfinished = stat{}, false
		f.bytesRead.Add(int64(len(raw)))
		f.dirty[file.family] = true
		f.save(tx)
	})
}

// expire ships the records that have waited long enough for their remaining
// parts. Only a family that is read to its end gets here, so neither a restart
// nor a full buffer can make a record seem over.
func (f *Follower) expire(ctx context.Context, fam *family, now time.Time) {
	for name := range fam.savedFlows {
		fam.flow(name)
	}
	for _, flow := range fam.flows {
		if !flow.Holding() {
			continue
		}
		f.wake(fam, now)
		if flow.Due(now) {
			// If ctx has ended, the records stay in the saved position.
			_ = f.out.Write(ctx, func(tx *spool.Tx) {
				flow.Expire(tx, now)
				f.dirty[fam] = true
				f.save(tx)
			})
		}
	}
}
