package column

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/huff0"

	"github.com/kerflog/kerf/internal/pack"
)

var (
	errBounds = errors.New("a value lies outside its run's bounds")
	errLength = errors.New("a run's bytes do not match its length")
)

// A Decoder reads runs. The zero value is ready. It is reusable scratch space and
// not safe for concurrent use.
type Decoder struct {
	huff    *huff0.Scratch
	symbols []byte
	padded  []byte
	all     []int64
	index   blockIndex
}

// open returns a run's scheme and a cursor at its residuals, which have slack.
func (d *Decoder) open(r *Run) (scheme, pack.Cursor) {
	data := r.Data
	if cap(data)-len(data) < Slack {
		d.padded = pack.Resize(d.padded, len(data)+Slack)
		data = d.padded[:copy(d.padded, data)]
	}
	c := pack.NewCursor(data)
	return readScheme(&c), c
}

func withSlack(b []byte) []byte { return b[:len(b)+Slack] }

// readPacked returns the width and bytes of n packed fields.
func readPacked(c *pack.Cursor, n int) (uint, []byte, error) {
	width := uint(c.Int(64))
	fields := c.Take(packedBytes(n, width))
	if err := c.Finish(); err != nil {
		return 0, nil, err
	}
	return width, withSlack(fields), nil
}

func fill[T any](dst []T, v T) {
	if len(dst) == 0 {
		return
	}
	dst[0] = v
	for n := 1; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// Ints fills dst, of the run's length, with its values. Times are those of the
// rows, and are read only if the run NeedsTimes.
func (d *Decoder) Ints(dst []int64, r *Run, times []int64) error {
	if r.Min == r.Max {
		fill(dst, r.Min)
		return nil
	}
	s, c := d.open(r)
	if err := c.Err(); err != nil {
		return err
	}
	if s.coding == blocks {
		return d.allBlocks(dst, r, &s, &c)
	}
	if s.predictor == fromMin {
		s.base += r.Min
	}
	if err := d.residuals(dst, &s, &c); err != nil {
		return err
	}
	switch s.predictor {
	case fromPrevious:
		accumulate(dst, r.Min+s.first, int64(s.step))
	case fromTime:
		if len(times) != len(dst) {
			return errLength
		}
		addTimes(dst, dst, times, s.unit, 1)
	}
	return r.check(dst)
}

func accumulate(values []int64, sum, step int64) {
	for i, v := range values {
		sum += v * step
		values[i] = sum
	}
}

func (r *Run) check(values []int64) error {
	lo, span := r.Min, r.span()
	for ; len(values) >= 4; values = values[4:] {
		if uint64(values[0]-lo) > span || uint64(values[1]-lo) > span || uint64(values[2]-lo) > span || uint64(values[3]-lo) > span {
			return errBounds
		}
	}
	for _, v := range values {
		if uint64(v-lo) > span {
			return errBounds
		}
	}
	return nil
}

// residuals fills dst with the base plus each residual.
func (d *Decoder) residuals(dst []int64, s *scheme, c *pack.Cursor) error {
	switch s.coding {
	case packed:
		width, fields, err := readPacked(c, len(dst))
		if err == nil {
			unpack(dst, fields, s.base, width)
		}
		return err
	case sparse:
		fill(dst, s.base)
		return readSparse(dst, c.Rest())
	}
	d.symbols = pack.Resize(d.symbols, len(dst))
	if err := d.readHuffman(d.symbols, c); err != nil {
		return err
	}
	if s.coding != huffBytes {
		return readBins(dst, d.symbols, c.Rest(), s)
	}
	for i, symbol := range d.symbols {
		dst[i] = s.base + int64(symbol)
	}
	return c.Finish()
}

func readSparse(dst []int64, src []byte) error {
	for len(src) > 0 {
		skip, n := binary.Uvarint(src)
		if n <= 0 || skip >= uint64(len(dst)) {
			return errLength
		}
		residual, m := binary.Varint(src[n:])
		if m <= 0 {
			return errLength
		}
		dst[skip] += residual
		dst, src = dst[skip+1:], src[n+m:]
	}
	return nil
}

func (d *Decoder) readHuffman(dst []byte, c *pack.Cursor) error {
	table, streams, err := huff0.ReadTable(c.Bytes(), d.huff)
	if err != nil {
		return fmt.Errorf("read Huffman table: %w", err)
	}
	d.huff = table
	out, err := table.Decoder().Decompress4X(dst[:0:len(dst)], streams)
	if err != nil {
		return fmt.Errorf("read Huffman streams: %w", err)
	}
	if len(out) != len(dst) {
		return errLength
	}
	return nil
}

func readBins(dst []int64, bins, raw []byte, s *scheme) error {
	base := s.base
	if s.coding == signedBins {
		base = 0
	}
	// With slack after raw, running past its end is found by the total.
	if used := addExtraBits(dst, bins, withSlack(raw), base); (used+7)/8 != uint(len(raw)) {
		return errLength
	}
	if s.coding == signedBins {
		base = s.base
		for i, u := range dst {
			dst[i] = base + unzigzag(uint64(u))
		}
	}
	return nil
}

// addExtraBits fills dst with base plus each residual, and returns how many bits
// of src that took. It stops early if src has too few.
func addExtraBits(dst []int64, bins, src []byte, base int64) (at uint) {
	dst, table := dst[:len(bins)], &binTable
	for i, bin := range bins {
		if at>>3+12 > uint(len(src)) {
			break
		}
		extra := uint(table.extra[bin])
		u := binary.LittleEndian.Uint64(src[at>>3:at>>3+8]) >> (at & 7)
		if extra > maxField {
			u |= uint64(src[at>>3+8]) << (63 - at&7) << 1
		}
		dst[i] = base + int64(table.low[bin]|u&table.mask[bin])
		at += extra
	}
	return at
}

// Small is Ints for a run whose bounds are under 256 apart. It gives each value
// less the minimum.
func (d *Decoder) Small(dst []uint8, r *Run, times []int64) error {
	if r.Min == r.Max {
		clear(dst)
		return nil
	}
	s, c := d.open(r)
	switch direct := c.Err() == nil && s.predictor == fromMin && s.base == 0; {
	case direct && s.coding == huffBytes:
		if err := d.readHuffman(dst, &c); err != nil {
			return err
		}
		return errors.Join(c.Finish(), checkBytes(dst, r.span()))
	case direct && s.coding == packed:
		width, fields, err := readPacked(&c, len(dst))
		if err != nil || width > 8 {
			return errors.Join(err, errBounds)
		}
		unpackBytes(dst, fields, width)
		return checkBytes(dst, r.span())
	}
	all, err := d.whole(r, times)
	for i, v := range all {
		dst[i] = uint8(v - r.Min)
	}
	return err
}

func checkBytes(values []byte, limit uint64) error {
	// A byte is over the limit if adding 255-limit to it carries out of its top bit.
	var over uint64
	lift := (0xff - limit) * lowBits
	for ; len(values) >= 8; values = values[8:] {
		w := binary.LittleEndian.Uint64(values)
		carry := w&^highBits + lift&^highBits
		over |= w&lift | carry&(w|lift)
	}
	if over&highBits != 0 || len(values) > 0 && uint64(slices.Max(values)) > limit {
		return errBounds
	}
	return nil
}

// whole returns all values of a run, in the decoder's memory.
func (d *Decoder) whole(r *Run, times []int64) ([]int64, error) {
	d.all = pack.Resize(d.all, r.Len)
	return d.all, d.Ints(d.all, r, times)
}

// Gather fills dst with the values of the given rising rows. Times are those of
// the same rows, and are read only if the run NeedsTimes.
func (d *Decoder) Gather(dst []int64, r *Run, rows []uint16, times []int64) error {
	if r.Min == r.Max || len(rows) == 0 {
		fill(dst, r.Min)
		return nil
	}
	s, c := d.open(r)
	if err := c.Err(); err != nil {
		return err
	}
	switch {
	case s.coding == blocks:
		return d.gatherBlocks(dst, r, rows, &s, &c)
	case s.predictor == fromMin:
		s.base += r.Min
	case s.predictor == fromTime && len(times) != len(dst):
		return errLength
	}
	if err := d.gatherResiduals(dst, r, rows, &s, &c); err != nil {
		return err
	}
	if s.predictor == fromTime {
		addTimes(dst, dst, times, s.unit, 1)
	}
	return r.check(dst)
}

// gatherResiduals is residuals for some rows, summed up if they are differences.
func (d *Decoder) gatherResiduals(dst []int64, r *Run, rows []uint16, s *scheme, c *pack.Cursor) error {
	independent := s.predictor != fromPrevious
	switch {
	case independent && s.coding == packed:
		width, fields, err := readPacked(c, r.Len)
		if err != nil {
			return err
		}
		for i, row := range rows {
			dst[i] = s.base + int64(field(fields, uint(row)*width, width))
		}
		return nil
	case independent && s.coding == huffBytes:
		d.symbols = pack.Resize(d.symbols, r.Len)
		err := d.readHuffman(d.symbols, c)
		for i, row := range rows {
			dst[i] = s.base + int64(d.symbols[row])
		}
		return err
	}
	d.all = pack.Resize(d.all, r.Len)
	if err := d.residuals(d.all, s, c); err != nil {
		return err
	}
	if !independent {
		accumulate(d.all[:rows[len(rows)-1]+1], r.Min+s.first, int64(s.step))
	}
	for i, row := range rows {
		dst[i] = d.all[row]
	}
	return nil
}
