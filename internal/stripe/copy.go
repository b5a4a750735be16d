package stripe

import (
	"context"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/labels"
)

// Encoded returns chunk i as it was given to a Writer, so that it can move to
// another stripe without being decoded. Its data is not verified here: the
// checksums travel with it, in the header.
func (s *Section) Encoded(ctx context.Context, i int) (_ *chunk.Encoded, err error) {
	info, p := &s.Chunks[i], &s.places[i]
	c := &chunk.Encoded{
		MinTime: info.MinTime, MaxTime: info.MaxTime, Rows: info.Rows, LineBytes: info.LineBytes,
		MinOffset: info.MinOffset, MaxOffset: info.MaxOffset, Reach: p.reach,
		Streams: make([]labels.Set, len(info.Streams)), Data: make([]byte, p.dataLength),
	}
	for code, stream := range info.Streams {
		c.Streams[code] = s.Streams[stream]
	}
	if c.Header, err = s.read(ctx, i, headerPart, 0, p.parts[headerPart].length); err != nil {
		return nil, err
	}
	if length := p.parts[countsPart].length; length > 0 {
		if c.Counts, err = s.read(ctx, i, countsPart, 0, length); err != nil {
			return nil, err
		}
	}
	for from, length := int64(0), p.parts[filterPart].length; from < length && !p.reach.Opaque; from += sealedPageBytes {
		page, err := s.read(ctx, i, filterPart, from, min(sealedPageBytes, length-from))
		if err != nil {
			return nil, err
		}
		c.IDs = append(c.IDs, page...)
	}
	return c, readAt(ctx, s.src, "chunk data", c.Data, p.dataOffset)
}
