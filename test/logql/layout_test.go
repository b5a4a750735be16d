package logql

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/tenant"
)

type row struct {
	stream labels.Set
	entry.Entry
}

// layouts are the ways in which a script's lines are stored.
var layouts = map[string]func(*testing.T, []row) engine.Input{
	"head": func(_ *testing.T, rows []row) engine.Input {
		return engine.Input{Heads: deal(rows, 1)}
	},
	"stripe": func(t *testing.T, rows []row) engine.Input {
		return engine.Input{Sections: store(t, deal(rows, 1))}
	},
	"scattered": func(t *testing.T, rows []row) engine.Input {
		hands := deal(rows, 4)
		return engine.Input{Heads: hands[:1], Sections: slices.Concat(store(t, hands[1:3]), store(t, hands[3:]))}
	},
	// A script's few lines are rare forms, which are stored whole. With copies
	// a day later, out of every query's sight, they are split into columns.
	"columns": func(t *testing.T, rows []row) engine.Input {
		all := slices.Repeat(rows, 100)
		for i := len(rows); i < len(all); i++ {
			all[i].Time += int64(24*time.Hour) + int64(i)
		}
		return engine.Input{Sections: store(t, deal(all, 1))}
	},
}

// deal shares the rows out in turn, so that the hands overlap in time.
func deal(rows []row, hands int) []*chunk.Rows {
	buffers := make([]chunk.Buffer, hands)
	for i, r := range rows {
		buffers[i%hands].Append(r.stream, r.Entry, entry.Arrival{Offset: int64(i)})
	}
	snapshots := make([]*chunk.Rows, hands)
	for i := range buffers {
		snapshots[i] = buffers[i].Snapshot()
	}
	return snapshots
}

type memoryStripe struct {
	bytes.Buffer
	key string
}

func (m *memoryStripe) Key() string { return m.key }

func (m *memoryStripe) ReadAt(_ context.Context, p []byte, off int64) error {
	_, err := bytes.NewReader(m.Bytes()).ReadAt(p, off)
	return err
}

// store writes a stripe with a chunk for each hand, and opens it again.
func store(t *testing.T, hands []*chunk.Rows) (sections []*stripe.Section) {
	t.Helper()
	object, cache := &memoryStripe{key: rand.Text()}, stripe.NewCache(16<<20)
	writer := stripe.NewWriter(object, object, cache)
	for _, rows := range hands {
		if err := writer.Add(tenant.Default, "script", new(chunk.Encoder).Encode(rows)); err != nil {
			t.Fatal(err)
		}
	}
	infos, err := writer.Finish()
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range infos {
		section, err := stripe.OpenSection(t.Context(), cache, object, info)
		if err != nil {
			t.Fatal(err)
		}
		sections = append(sections, section)
	}
	return sections
}

func newRunner(in engine.Input) *query.Runner {
	e := engine.New(engine.Config{PartialCacheMiB: 1})
	return query.New(scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		return e.Run(ctx, req, in, emit)
	}))
}
