package follow

import (
	"bytes"
	"context"
	"hash/crc32"
)

const (
	// windowBytes is how much content each checksum covers.
	windowBytes = 1024
	// firstMark is the offset of the first mark. Each next one is at twice the last.
	firstMark = 64
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// A fingerprint is a place in some content, wherever that content now lies.
// The head alone would confuse files that start with the same banner. The tail
// tells those apart, and the marks identify a copy that ends before the tail.
type fingerprint struct {
	offset     int64 // bytes consumed
	head       uint32
	headLength int
	marks      []uint32
	tail       uint32
}

// A likeness is how a content compares with a fingerprint.
type likeness int

const (
	different likeness = iota
	shorter            // it agrees as far as it goes
	same
)

// advance moves past n bytes. data holds them, after the window before the offset.
func (p *fingerprint) advance(data []byte, n int) {
	start := p.offset - windowBefore(p.offset)
	window := func(end int64) []byte { return data[end-windowBefore(end)-start : end-start] }
	p.offset += int64(n)
	for mark := int64(firstMark) << len(p.marks); mark <= p.offset; mark *= 2 {
		p.marks = append(p.marks, checksum(window(mark)))
	}
	p.tail = checksum(window(p.offset))
}

func windowBefore(end int64) int64 { return min(end, windowBytes) }

// A probe is the checksum of the window that ends at an offset.
type probe struct {
	end int64
	sum uint32
}

// compare checks every part of the fingerprint.
func (p *fingerprint) compare(ctx context.Context, c *content) (likeness, error) {
	probes := []probe{{int64(p.headLength), p.head}}
	for i, sum := range p.marks {
		probes = append(probes, probe{firstMark << i, sum})
	}
	return c.check(ctx, append(probes, probe{p.offset, p.tail})...)
}

// continues is the quick check of every read: the furthest window that is known.
func (p *fingerprint) continues(ctx context.Context, c *content) (bool, error) {
	furthest := probe{p.offset, p.tail}
	if p.offset < int64(p.headLength) {
		furthest = probe{int64(p.headLength), p.head}
	}
	like, err := c.check(ctx, furthest)
	return like == same, err
}

func (c *content) check(ctx context.Context, probes ...probe) (likeness, error) {
	var buf [windowBytes]byte
	agreed, beyond := false, false
	for _, p := range probes {
		window, whole, err := c.window(ctx, buf[:], p.end)
		switch {
		case err != nil:
			return different, err
		case !whole:
			beyond = true
		case checksum(window) != p.sum:
			return different, nil
		case p.end > 0:
			agreed = true
		}
	}
	switch {
	case !beyond:
		return same, nil
	case agreed:
		return shorter, nil
	}
	return different, nil
}

// window returns the window that ends at an offset, and whether the content reaches that far.
func (c *content) window(ctx context.Context, buf []byte, end int64) (window []byte, whole bool, err error) {
	n := windowBefore(end)
	window, err = c.readAt(ctx, buf[:n], end-n)
	return window, int64(len(window)) == n, err
}

// sharePrefix reports whether two contents have their first n bytes in common,
// judging by the first and the last window.
func sharePrefix(ctx context.Context, a, b *content, n int64) (bool, error) {
	var bufA, bufB [windowBytes]byte
	for _, end := range []int64{windowBefore(n), n} {
		windowA, whole, err := a.window(ctx, bufA[:], end)
		if err != nil || !whole {
			return false, err
		}
		windowB, _, err := b.window(ctx, bufB[:], end)
		if err != nil || !bytes.Equal(windowA, windowB) {
			return false, err
		}
	}
	return true, nil
}
