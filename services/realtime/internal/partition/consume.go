package partition

import (
	"context"
	"fmt"
	"time"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/journal"
)

// idleSealRows is the size from which a head that has gone quiet is worth a
// chunk. Smaller ones scan quickly as they are, and would compress badly.
const idleSealRows = 4096

// bytesPerApp is how much each app adds to the memory that heads may use.
const bytesPerApp = 64 << 10

// consume reads the journal into the open stretch.
func (p *Partition) consume(ctx context.Context) error {
	var decoder batch.Decoder
	for ctx.Err() == nil {
		fetch, err := p.reader.Next(ctx)
		if err != nil {
			return fmt.Errorf("read the journal: %w", err)
		}
		for i, m := range fetch.Messages {
			if err := p.makeRoom(ctx); err != nil {
				return err
			}
			next := fetch.Next
			if i+1 < len(fetch.Messages) {
				next.Offset = m.Offset + 1
			}
			p.take(ctx, &decoder, m, next)
		}
		p.mu.Lock()
		p.complete = fetch.Complete
		p.advance(fetch.Next)
		p.mu.Unlock()
		p.changed.Broadcast()
	}
	return context.Cause(ctx)
}

// take adds one record and moves past it, in one step as far as commits and scans can tell.
func (p *Partition) take(ctx context.Context, decoder *batch.Decoder, m journal.Message, next journal.Position) {
	b, err := decoder.Decode(m.Value)
	if err != nil {
		p.Metrics.undecodable.Add(ctx, 1)
		p.Logger.Error("skipped a record that cannot be decoded", "offset", m.Offset, "error", err)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if id := (catalog.BatchID{ID: b.ID, Time: m.Time.UnixNano()}); !b.HasID() || p.window.Admit(id) {
		if b.HasID() {
			p.open.ids = append(p.open.ids, id)
		}
		p.open.Append(b, entry.Arrival{Offset: m.Offset, Partition: p.id}, m.Time)
		p.Metrics.rows.Add(ctx, int64(b.Len()))
	} else {
		p.Metrics.repeats.Add(ctx, 1)
	}
	p.open.journalBytes += int64(len(m.Value))
	p.advance(next)
}

// advance extends the open stretch. The caller holds mu.
func (p *Partition) advance(to journal.Position) {
	if p.open.to = to; p.open.began.IsZero() && !p.open.empty() {
		p.open.began = time.Now()
	}
	p.wakeIfDue()
}

// makeRoom keeps the partition within its memory. When heads fill most of the
// budget it seals the largest; the rest of the budget lets it read on meanwhile.
// It waits while sealing or committing is behind, and the journal then pushes back.
func (p *Partition) makeRoom(ctx context.Context) error {
	most := p.HeadBytes()
	return p.await(ctx, func() bool {
		// A few busy apps fill their chunks in little memory. Thousands need more, or their chunks are tiny.
		budget := min(most, most/3+int64(p.open.Apps())*bytesPerApp)
		if p.open.OpenBytes() > budget*3/4 {
			p.open.SealLargest(budget * 5 / 8)
		}
		return p.held.Load() <= budget && p.fullness(p.open) < 2
	})
}

// tend does what depends on time alone.
func (p *Partition) tend(ctx context.Context) error {
	ticker := time.NewTicker(max(min(p.IdleSeal, p.CommitAge)/4, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case now := <-ticker.C:
			p.mu.Lock()
			p.open.SealIdle(now.Add(-p.IdleSeal), idleSealRows)
			p.wakeIfDue()
			p.mu.Unlock()
		}
	}
}
