package engine

import (
	"context"
	"slices"
	"sync"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

const (
	streamsPerResponse = 4096
	setEntryBytes      = 48 // a map's cost per stream; the labels stay in their source
)

// A streamSet collects the streams that have a row in the range.
type streamSet struct {
	account *budget.Account

	mu    sync.Mutex
	found map[*source][]bool
	all   map[labels.Set]struct{}
}

func (j *job) streams(ctx context.Context, emit scan.Emit) error {
	set := &streamSet{account: budget.From(ctx), found: map[*source][]bool{}, all: map[labels.Set]struct{}{}}
	defer func() { set.account.Shrink(int64(len(set.all)) * setEntryBytes) }()
	pieces := j.pieces()
	// A chunk that lies wholly in the range costs no read, and may leave nothing to find in the others.
	slices.SortStableFunc(pieces, func(a, b piece) int { return j.costOf(&a) - j.costOf(&b) })
	err := j.each(ctx, len(pieces), func(ctx context.Context, w *worker, i int) error {
		present, err := w.streamsOf(ctx, &pieces[i], set)
		if err != nil {
			return err
		}
		return set.add(pieces[i].source, present)
	})
	if err != nil {
		return err
	}
	list := make([][]byte, 0, len(set.all))
	for stream := range set.all {
		list = append(list, stream.Bytes())
	}
	for part := range slices.Chunk(list, streamsPerResponse) {
		if err := emit(&scanv1.ScanResponse{Streams: part}); err != nil {
			return err
		}
	}
	return nil
}

// costOf is 0 for a piece whose streams are known without reading its rows, and else 1.
func (j *job) costOf(p *piece) int {
	if p.head == nil && j.covers(p.minTime, p.maxTime) && len(j.plan.GetArrivals()) == 0 {
		return 0
	}
	return 1
}

// streamsOf returns, perhaps with repeats, the piece's streams that have a row in the range.
func (w *worker) streamsOf(ctx context.Context, p *piece, set *streamSet) (present []int32, err error) {
	if p.head != nil {
		rows, err := w.survivors(p, w.headCandidates(p))
		for _, row := range rows {
			present = append(present, int32(p.head.Stream(p.lo+int(row))))
		}
		return present, err
	}
	if admitted, err := w.admit(ctx, p); !admitted {
		return nil, err
	}
	streams := p.info().Streams
	if w.costOf(p) == 0 && !p.edited() || !set.lacksAny(p.source, streams) {
		return streams, nil
	}
	if err := w.enter(ctx, p); err != nil {
		return nil, err
	}
	seen := make([]bool, len(streams))
	for i := range w.header.Pages {
		page := &w.header.Pages[i]
		lo, hi, err := w.clip(&piece{page: page, hi: page.Rows}, w.first, w.last)
		if err != nil {
			return nil, err
		} else if lo >= hi {
			continue
		}
		rows, err := w.candidates(page, lo, hi)
		if err == nil {
			rows, err = w.survivors(&piece{source: p.source, chunk: p.chunk, page: page}, rows)
		}
		if err != nil {
			return nil, err
		}
		if w.codes, err = w.reader.Gather(page, &page.Streams, rows, w.codes[:0]); err != nil {
			return nil, err
		}
		for _, code := range w.codes {
			if !seen[code] {
				seen[code], present = true, append(present, streams[code])
			}
		}
	}
	return present, nil
}

func (set *streamSet) lacksAny(s *source, streams []int32) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	found := set.found[s]
	return found == nil || slices.ContainsFunc(streams, func(i int32) bool { return s.selected[i] && !found[i] })
}

func (set *streamSet) add(s *source, streams []int32) error {
	if len(streams) == 0 {
		return nil
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.found[s] == nil {
		set.found[s] = make([]bool, len(s.stored))
	}
	found, before := set.found[s], len(set.all)
	for _, i := range streams {
		if s.selected[i] && !found[i] {
			found[i], set.all[s.shown[i]] = true, struct{}{}
		}
	}
	return set.account.Grow(int64(len(set.all)-before) * setEntryBytes)
}
