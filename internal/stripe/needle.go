package stripe

import (
	"context"
	"slices"

	"github.com/kerflog/kerf/internal/idfilter"
	"github.com/kerflog/kerf/internal/pack"
)

// An id filter is stored in pages with a checksum each, so that a probe reads
// little of a large one.
const (
	filterPageBytes = 32 << 10
	sealedPageBytes = filterPageBytes + pack.ChecksumBytes
)

func sealFilter(filter []byte) []byte {
	sealed := make([]byte, 0, len(filter)+(len(filter)/filterPageBytes+1)*pack.ChecksumBytes)
	for page := range slices.Chunk(filter, filterPageBytes) {
		sealed = pack.Seal(append(sealed, page...), len(sealed))
	}
	return sealed
}

// filterBytes returns the size of a filter from its size when sealed.
func filterBytes(sealed int64) int64 {
	return sealed - (sealed+sealedPageBytes-1)/sealedPageBytes*pack.ChecksumBytes
}

// A Needle is text that holds an id, prepared for MayHold. It is immutable.
type Needle struct{ probes []idfilter.Probe }

// NewNeedle returns nil if text holds nothing that looks like an id. Whole says
// that text is a complete value, so that no letter or digit adjoins it.
func NewNeedle(text string, whole bool) *Needle {
	probes := idfilter.Probes(text, whole)
	if len(probes) == 0 {
		return nil
	}
	return &Needle{probes}
}

// MayHold returns false only if no line or metadata value of chunk i holds the
// needle, either as it is or once JSON escapes are decoded. A nil needle may be anywhere.
func (s *Section) MayHold(ctx context.Context, i int, n *Needle) (bool, error) {
	if n == nil {
		return true, nil
	}
	reach := &s.places[i].reach
	for k := range n.probes {
		probe := &n.probes[k]
		if probe.Excluded(reach) {
			return false, nil
		}
		if probe.Decisive(reach) {
			if found, err := s.hasKey(ctx, i, probe.Key); !found {
				return false, err
			}
		}
	}
	return true, nil
}

func (s *Section) hasKey(ctx context.Context, i int, key idfilter.Key) (bool, error) {
	length := s.places[i].parts[filterPart].length
	if length == 0 {
		return false, nil
	}
	at := int64(key.Offset(int(filterBytes(length))))
	from := at / filterPageBytes * sealedPageBytes
	pageKey := s.key(i, filterEntry, from)
	page, ok := s.cache.get(pageKey).([]byte)
	if !ok {
		var err error
		if page, err = s.read(ctx, i, filterPart, from, min(sealedPageBytes, length-from)); err != nil {
			return false, err
		}
		if s.ID != "" { // else the writer holds it
			s.cache.put(pageKey, page, cap(page))
		}
	}
	return key.In(page[at%filterPageBytes:]), nil
}
