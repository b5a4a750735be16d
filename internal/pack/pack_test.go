package pack

import (
	"bytes"
	"errors"
	"testing"
)

func TestSealFindsEveryFlippedBit(t *testing.T) {
	sealed := Seal([]byte("123456789"), 0)
	if got := sealed[9:]; !bytes.Equal(got, []byte{0x83, 0x92, 0x06, 0xe3}) {
		t.Errorf("checksum % x is not the CRC32C check value", got)
	}
	for bit := range 8 * len(sealed) {
		sealed[bit/8] ^= 1 << (bit % 8)
		if _, err := Unseal(sealed); !errors.Is(err, ErrChecksum) {
			t.Errorf("bit %d: got %v", bit, err)
		}
		sealed[bit/8] ^= 1 << (bit % 8)
	}
}

func TestCursorKeepsItsFirstError(t *testing.T) {
	c := NewCursor([]byte{9, 1, 2})
	if c.Bytes() != nil || c.Byte() != 0 || c.Finish().Error() != "bad size or index before byte 1" {
		t.Errorf("got error %v", c.Err())
	}
}

func FuzzFrame(f *testing.F) {
	var c Compressor
	for _, raw := range [][]byte{nil, []byte("short"), make([]byte, 1<<20), bytes.Repeat([]byte("abc "), 100)} {
		f.Add(raw)
		f.Add(c.Append(nil, raw, Zstd))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, codec := range []Codec{Raw, LZ4, Zstd} {
			if got, err := Expand(c.Append(nil, b, codec)); err != nil || !bytes.Equal(got, b) {
				t.Fatalf("codec %d: %d bytes came back as %d, %v", codec, len(b), len(got), err)
			}
		}
		if raw, err := Expand(b); err == nil && len(raw)/maxZstdRatio > len(b) {
			t.Fatalf("%d bytes grew to %d", len(b), len(raw))
		}
	})
}
