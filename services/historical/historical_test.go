package historical

import (
	"context"
	"slices"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/scan/scantest"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newNode() *Node {
	return New(Deps{Store: must(blob.OpenDir(memfs.New(), "/store")), Cache: stripe.NewCache(8 << 20), Engine: engine.New(engine.Config{})})
}

// write stores the batches as one stripe.
func write(t *testing.T, n *Node, batches []scantest.Batch) (sections []*scanv1.Section) {
	heads := map[[2]string]*chunk.Buffer{}
	for _, b := range batches {
		for _, row := range b.Rows {
			name := [2]string{b.Tenant, row.Stream.Get(labels.App)}
			if heads[name] == nil {
				heads[name] = &chunk.Buffer{}
			}
			heads[name].Append(row.Stream, entry.Entry{Time: row.Time, Line: row.Line}, row.Arrival)
		}
	}
	key := catalog.NewKey()
	upload := must(n.deps.Store.Create(t.Context(), key))
	defer upload.Close()
	w := stripe.NewWriter(upload, blob.At(n.deps.Store, key), n.deps.Cache)
	var encoder chunk.Encoder
	for name, head := range heads {
		if err := w.Add(name[0], name[1], encoder.Encode(head.Snapshot())); err != nil {
			t.Fatal(err)
		}
	}
	for _, info := range must(w.Finish()) {
		sections = append(sections, catalog.NewSection(info, 0, 0))
		sections[len(sections)-1].Key = key
	}
	if err := upload.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	return sections
}

func TestScanSuite(t *testing.T) {
	for name, batchesPerStripe := range map[string]int{"few sections": 70, "in waves": 1} {
		t.Run(name, func(t *testing.T) {
			scantest.Run(t, func(t *testing.T, batches []scantest.Batch) scan.Scanner {
				n, byTenant := newNode(), map[string][]*scanv1.Section{}
				for part := range slices.Chunk(batches, batchesPerStripe) {
					for _, s := range write(t, n, part) {
						byTenant[s.GetTenant()] = append(byTenant[s.GetTenant()], s)
					}
				}
				return scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
					req = scan.Forward(req)
					req.Sections = byTenant[req.GetTenant()]
					return n.Scan(ctx, req, emit)
				})
			})
		})
	}
}

func TestWhatCannotBeReadFailsTheScan(t *testing.T) {
	n := newNode()
	req := &scanv1.ScanRequest{
		Tenant: "blue", Plan: &planv1.Plan{End: 1, Output: &planv1.Plan_Rows{Rows: &planv1.Rows{}}},
		Sections: write(t, n, []scantest.Batch{{Tenant: "red", Rows: []scantest.Row{{Line: "red's line"}}}}),
	}
	if rows, err := scantest.Rows(t.Context(), n, req); fault.KindOf(err) != fault.Invalid {
		t.Errorf("another tenant's section gave %v and %v", rows, err)
	}
	req.Tenant = "red"
	if rows, err := scantest.Rows(t.Context(), newNode(), req); fault.KindOf(err) != fault.NotFound {
		t.Errorf("a missing stripe gave %v and %v", rows, err)
	}
}
