package chunk

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
	"github.com/kerflog/kerf/internal/split"
)

const (
	minute = int64(time.Minute)
	// With fewer rows to a count, a query is as fast on the pages.
	minRowsPerCount = 8
)

// A counter is the scratch space for a chunk's counts.
type counter struct {
	levels  column.Dictionary
	levelOf []int32 // each row
	latest  []int32 // cell of each stream
	cells   []cell
}

type cell struct {
	minute, rows, bytes int64
	stream, level       int32
	previous            int32 // cell of the stream
}

// minuteOf returns the number of the right-closed minute that holds t.
func minuteOf(t int64) int64 {
	if t%minute > 0 {
		return t/minute + 1
	}
	return t / minute
}

// appendCounts appends the counts, or nothing if they are not worth keeping.
func (e *Encoder) appendCounts(dst []byte, streams int, forms []split.Form) []byte {
	c := &e.counter
	c.findLevels(forms, len(e.times))
	if !e.countCells(streams) {
		return dst
	}
	dst = pack.AppendInt(dst, c.levels.Len())
	for code := range c.levels.Len() {
		dst = pack.AppendString(dst, c.levels.Value(code))
	}
	dst = pack.AppendInt(dst, len(c.cells))
	previous := int64(0)
	for _, x := range c.cells {
		dst, previous = binary.AppendVarint(dst, x.minute-previous), x.minute
		dst = pack.AppendInt(pack.AppendInt(dst, int(x.stream)), int(x.level))
		dst = pack.AppendInt(pack.AppendInt(dst, int(x.rows)), int(x.bytes))
	}
	return dst
}

func levelOf(f *split.Form) string {
	for _, item := range f.Metadata {
		if item.Name == labels.Level {
			return item.Value
		}
	}
	return ""
}

func (c *counter) findLevels(forms []split.Form, rows int) {
	c.levels.Reset()
	c.levelOf = pack.Resize(c.levelOf, rows)
	for k := range forms {
		code, _ := c.levels.Add(levelOf(&forms[k]))
		for _, row := range forms[k].Rows {
			c.levelOf[row] = int32(code)
		}
	}
}

func (e *Encoder) countCells(streams int) bool {
	const maxLevels = 64 // bounds the search among a stream's cells
	c, limit := &e.counter, len(e.times)/minRowsPerCount
	if limit == 0 || c.levels.Len() > maxLevels || e.times[len(e.times)-1] > math.MaxInt64-minute {
		return false
	}
	c.cells, c.latest = c.cells[:0], pack.Resize(c.latest, streams)
	for i := range c.latest {
		c.latest[i] = -1
	}
	current, first := minuteOf(e.times[0]), int32(0) // the minute, and its first cell
	for row, t := range e.times {
		if t > current*minute {
			current, first = minuteOf(t), int32(len(c.cells))
		}
		stream, level := e.streams[row], c.levelOf[row]
		at := c.latest[stream]
		for at >= first && c.cells[at].level != level {
			at = c.cells[at].previous
		}
		if at < first {
			if len(c.cells) == limit {
				return false
			}
			at = int32(len(c.cells))
			c.cells = append(c.cells, cell{minute: current, stream: stream, level: level, previous: c.latest[stream]})
			c.latest[stream] = at
		}
		c.cells[at].rows++
		c.cells[at].bytes += int64(e.splitter.LineLen(int32(row)))
	}
	return true
}

// ParseCounts reads the Counts of an encoded chunk with so many streams. They
// come in order of minute.
func ParseCounts(frame []byte, streams int) ([]Count, error) {
	raw, err := pack.Expand(frame)
	if err != nil {
		return nil, err
	}
	c := pack.NewCursor(raw)
	levels := make([]string, c.Count())
	for i := range levels {
		levels[i] = alias.String(c.Bytes())
	}
	counts := make([]Count, c.Count())
	current := int64(0)
	for i := range counts {
		current += c.Varint()
		stream, level := c.Int(streams-1), c.Int(len(levels)-1)
		if c.Err() != nil {
			break
		}
		counts[i] = Count{
			Minute: current * minute, Stream: int32(stream), Level: levels[level],
			Rows: int64(c.Int(math.MaxInt32)), Bytes: int64(c.Int(math.MaxInt32)),
		}
	}
	return counts, c.Finish()
}
