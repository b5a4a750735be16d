package backup

import (
	"context"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/realtime/internal/draft"
)

// sliceBytes is about how much a scan has decoded at a time.
const sliceBytes = 8 << 20

// A View is the records that one scan has pinned. The zero value has none.
type View struct {
	records []*record

	buf     []byte
	decoder batch.Decoder
	ranker  draft.Ranker
}

// Run runs the plan on one slice of the records after another. Rows must come in
// order, so each slice's are held, within the query's memory, and merged at the end.
func (v *View) Run(ctx context.Context, e *engine.Engine, req *scanv1.ScanRequest, emit scan.Emit) error {
	scope, err := scan.ScopeOf(req.GetPlan())
	if err != nil {
		return err
	}
	var sources []scan.Source
	account := budget.From(ctx)
	for rest := v.records; len(rest) > 0; {
		in, out := engine.Input{Datacenter: req.GetDatacenter()}, emit
		if in.Heads, rest, err = v.decode(rest, scope); err != nil {
			return fault.Unavailable.Errorf("read a backup file: %w", err)
		}
		if req.GetPlan().GetRows() != nil {
			held := &scan.Held{Account: account}
			out, sources = held.Add, append(sources, held.Replay)
		}
		if err = account.Grow(sliceBytes); err == nil {
			err = e.Run(ctx, req, in, out)
		}
		if account.Shrink(sliceBytes); err != nil {
			return err
		}
	}
	return scan.Merge(ctx, req.GetPlan(), sources, emit)
}

// decode returns a head for each app in scope of the next slice, and the records after it.
func (v *View) decode(records []*record, scope scan.Scope) (heads []*chunk.Rows, rest []*record, err error) {
	apps := map[string]*chunk.Buffer{}
	for size := 0; len(records) > 0 && size < sliceBytes; records = records[1:] {
		r := records[0]
		if v.buf, err = r.read(v.buf); err != nil {
			return nil, nil, err
		}
		b, err := v.decoder.Decode(v.buf)
		if err != nil {
			return nil, nil, err
		}
		for stream, entries := range b.Streams() {
			app := stream.Get(labels.App)
			if len(entries) == 0 || !scope.HasApp(app) {
				continue
			}
			head := apps[app]
			if head == nil {
				head = new(chunk.Buffer)
				apps[stream.Clone().Get(labels.App)] = head
			}
			size -= head.Bytes()
			for i, rank := range v.ranker.Rank(entries) {
				head.Append(stream, entries[i], entry.Arrival{Offset: r.offset, Partition: r.partition, Rank: rank})
			}
			size += head.Bytes()
		}
	}
	for _, head := range apps {
		heads = append(heads, head.Snapshot())
	}
	return heads, records, nil
}

// Close releases the records.
func (v *View) Close() {
	for _, r := range v.records {
		r.file.release()
	}
	v.records = nil
}
