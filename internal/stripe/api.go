// Package stripe packs chunks into immutable objects. Signatures only: the bodies land next.
package stripe

import (
	"context"
	"io"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/labels"
)

type Cache struct{}
type Writer struct{}
type Needle struct{}
type Source interface {
	Key() string
	ReadAt(ctx context.Context, p []byte, off int64) error
}
type SectionInfo struct {
	Tenant, App                                                              string
	IndexOffset, IndexLength, MinTime, MaxTime, Rows, LineBytes, StoredBytes int64
}
type Section struct {
	Info    SectionInfo
	ID      string
	Streams []labels.Set
	Chunks  []ChunkInfo
}
type ChunkInfo struct {
	MinTime, MaxTime, Rows, LineBytes, MinOffset, MaxOffset int64
	Streams                                                 []int32
}

func NewCache(maxBytes int64) *Cache                             { return &Cache{} }
func NewWriter(w io.Writer, src Source, cache *Cache) *Writer    { panic("not landed yet") }
func (w *Writer) Add(tenant, app string, c *chunk.Encoded) error { panic("not landed yet") }
func (w *Writer) Size() int64                                    { panic("not landed yet") }
func (w *Writer) Sections(tenant string) []*Section              { panic("not landed yet") }
func (w *Writer) Finish() ([]SectionInfo, error)                 { panic("not landed yet") }
func OpenSection(ctx context.Context, cache *Cache, src Source, info SectionInfo) (*Section, error) {
	panic("not landed yet")
}
func ReadFooter(ctx context.Context, src Source, size int64) ([]SectionInfo, error) {
	panic("not landed yet")
}
func (s *Section) Chunk(ctx context.Context, i int) (*chunk.Chunk, error)   { panic("not landed yet") }
func (s *Section) Counts(ctx context.Context, i int) ([]chunk.Count, error) { panic("not landed yet") }
func NewNeedle(text string, whole bool) *Needle                             { panic("not landed yet") }
func (s *Section) MayHold(ctx context.Context, i int, n *Needle) (bool, error) {
	panic("not landed yet")
}
