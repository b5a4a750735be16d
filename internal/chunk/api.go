package chunk

import (
	"context"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// Signatures only: the bodies land next.

type Store interface{}
type Encoder struct{}
type Encoded struct {
	Streams                                                 []labels.Set
	MinTime, MaxTime, Rows, LineBytes, MinOffset, MaxOffset int64
	Data, Header, Counts, IDs                               []byte
}
type Reader struct{}
type Values struct{}

func (e *Encoder) Encode(rows *Rows) *Encoded                           { panic("not landed yet") }
func (r *Reader) Reset(ctx context.Context, c *Chunk)                   { panic("not landed yet") }
func (r *Reader) Ints(p *Page, run *Run, dst []int64) ([]int64, error)  { panic("not landed yet") }
func (r *Reader) Small(p *Page, run *Run, dst []uint8) ([]uint8, error) { panic("not landed yet") }
func (r *Reader) Gather(p *Page, run *Run, rows []uint16, dst []int64) ([]int64, error) {
	panic("not landed yet")
}
func (r *Reader) Search(p *Page, times []int64, dst []int) ([]int, error) { panic("not landed yet") }
func (r *Reader) Arrivals(p *Page, dst []entry.Arrival) ([]entry.Arrival, error) {
	panic("not landed yet")
}
func (r *Reader) Values(col int) (*Values, error) { panic("not landed yet") }
func (r *Reader) Entries(p *Page, rows []uint16, yield func(row uint16, e entry.Entry) error) error {
	panic("not landed yet")
}
func (r *Reader) Stats() (runs, bytesRead int64)              { panic("not landed yet") }
func (v *Values) Append(dst []byte, code int) ([]byte, error) { panic("not landed yet") }
func (v *Values) Len(code int) (int, error)                   { panic("not landed yet") }
func (v *Values) Ints() []int64                               { panic("not landed yet") }
func (v *Values) Containing(needle string, fold bool, dst []uint32) ([]uint32, error) {
	panic("not landed yet")
}
