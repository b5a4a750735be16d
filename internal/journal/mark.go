package journal

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/fault"
)

// A Mark is the offsets that follow a push's records, by partition. Clients know
// it as a position, spelled "0:15,3:7".
type Mark map[uint32]int64

// MarkOf returns the mark of records that were appended at the given offsets.
func MarkOf(records []Record, offsets []int64) Mark {
	m := Mark{}
	for i, r := range records {
		m[r.Partition] = max(m[r.Partition], offsets[i]+1)
	}
	return m
}

func (m Mark) String() string {
	var text []byte
	for _, partition := range slices.Sorted(maps.Keys(m)) {
		text = strconv.AppendInt(append(strconv.AppendUint(text, uint64(partition), 10), ':'), m[partition], 10)
		text = append(text, ',')
	}
	return strings.TrimSuffix(string(text), ",")
}

// ParseMark reads one mark, or several joined by commas. It returns nil for "".
func ParseMark(text string) (Mark, error) {
	if text == "" {
		return nil, nil
	}
	m := Mark{}
	for item := range strings.SplitSeq(text, ",") {
		left, right, _ := strings.Cut(strings.TrimSpace(item), ":")
		partition, partitionErr := strconv.ParseUint(left, 10, 32)
		offset, offsetErr := strconv.ParseUint(right, 10, 63)
		if partitionErr != nil || offsetErr != nil {
			return nil, fault.Invalid.Errorf("%.40q is not a position that a push returned, such as 0:15,3:7", item)
		}
		m[uint32(partition)] = max(m[uint32(partition)], int64(offset))
	}
	return m, nil
}
