// Package pack holds the small pieces that every stored structure is made of:
// varints and strings, checksums, and compressed frames.
package pack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ChecksumBytes is what Seal adds.
const ChecksumBytes = 4

// ErrChecksum reports bytes that differ from those written.
var ErrChecksum = errors.New("checksum mismatch")

// Checksum returns the CRC32C of b.
func Checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Seal appends the checksum of b[from:] to b.
func Seal(b []byte, from int) []byte { return binary.LittleEndian.AppendUint32(b, Checksum(b[from:])) }

// Unseal verifies what Seal made and returns it without the checksum.
func Unseal(b []byte) ([]byte, error) {
	n := len(b) - ChecksumBytes
	if n < 0 || Checksum(b[:n]) != binary.LittleEndian.Uint32(b[n:]) {
		return nil, ErrChecksum
	}
	return b[:n], nil
}

// AppendInt appends a count, size or index as a uvarint.
func AppendInt(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendString appends the length of s and then s.
func AppendString(dst []byte, s string) []byte { return append(AppendInt(dst, len(s)), s...) }

// A Cursor reads fields from bytes that may be damaged. After the first error
// every read returns zero, so a decoder checks Err once, before it uses them.
type Cursor struct {
	rest []byte
	size int
	err  error
}

// NewCursor returns a cursor at the start of b.
func NewCursor(b []byte) Cursor { return Cursor{rest: b, size: len(b)} }

// Err returns the first error.
func (c *Cursor) Err() error { return c.err }

// Require records an error about the named thing unless ok.
func (c *Cursor) Require(ok bool, what string) {
	if !ok {
		c.fail(what)
	}
}

func (c *Cursor) fail(what string) {
	if c.err == nil {
		c.err = fmt.Errorf("bad %s before byte %d", what, c.size-len(c.rest))
	}
	c.rest = nil
}

// Finish returns the first error, which bytes left over also are.
func (c *Cursor) Finish() error {
	c.Require(len(c.rest) == 0, "end")
	return c.err
}

// Uvarint reads an unsigned varint.
func (c *Cursor) Uvarint() uint64 {
	v, n := binary.Uvarint(c.rest)
	if n <= 0 {
		c.fail("varint")
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

// Varint reads a zigzag varint.
func (c *Cursor) Varint() int64 {
	u := c.Uvarint()
	return int64(u>>1) ^ -int64(u&1)
}

// Int reads a uvarint that may be at most limit.
func (c *Cursor) Int(limit int) int {
	v := c.Uvarint()
	if limit < 0 || v > uint64(limit) {
		c.fail("size or index")
		return 0
	}
	return int(v)
}

// Count reads the number of items that follow, each of a byte or more. So a
// damaged count cannot ask for much more memory than the input takes.
func (c *Cursor) Count() int { return c.Int(len(c.rest)) }

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if b := c.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Uint32 reads four bytes, little-endian.
func (c *Cursor) Uint32() uint32 {
	if b := c.Take(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Take reads n bytes, sharing the input's memory. It returns nil if there are fewer.
func (c *Cursor) Take(n int) []byte {
	if n > len(c.rest) {
		c.fail("length")
		return nil
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

// Bytes reads what AppendString wrote, sharing the input's memory.
func (c *Cursor) Bytes() []byte { return c.Take(c.Count()) }

// Rest reads all that is left.
func (c *Cursor) Rest() []byte { return c.Take(len(c.rest)) }

// Resize returns a slice of length n, in s's memory if that is large enough. It
// is for scratch space: the contents are arbitrary.
func Resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]T, n, n+n/8)
}
