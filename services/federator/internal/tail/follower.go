package tail

import (
	"context"
	"errors"
	"math"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

const (
	// A page is what one scan reads, and is sent as several messages.
	pageRows     = 5000
	pageBytes    = 4 << 20
	messageBytes = 256 << 10
	// roundGap keeps a busy journal from making a tail scan without pause.
	roundGap = 50 * time.Millisecond
	// idleBeat is the longest silence. Proxies cut streams that stay quiet.
	idleBeat          = 10 * time.Second
	maxDroppedStreams = 1000
)

var errPageFull = errors.New("page full")

// A follower is one running tail.
type follower struct {
	*Tailer
	req  Request
	send func(context.Context, Batch) error

	// at is never changed in place, since batches hold it. A round is under way if at.Sending is set.
	at       *queryv1.Cursor
	lastSend time.Time
	// lag is how long the reader has kept lines waiting since it last caught up.
	lag time.Duration
}

func (f *follower) run(ctx context.Context) error {
	if err := f.begin(ctx); err != nil {
		return err
	}
	if err := f.deliver(ctx, Batch{}); err != nil {
		return err
	}
	for {
		if err := f.finishRound(ctx); err != nil {
			return err
		}
		if err := f.awaitRound(ctx); err != nil {
			return err
		}
	}
}

// begin sets the first cursor.
func (f *follower) begin(ctx context.Context) error {
	now, err := f.feed.Positions(ctx)
	if err != nil {
		return err
	}
	if f.at = f.req.Cursor; f.at != nil {
		return checkCursor(f.at, now)
	}
	f.at = &queryv1.Cursor{Sent: now}
	if f.req.Limit == 0 {
		return nil
	}
	// The recent entries are a round like any other, over all arrivals so far. It
	// starts after the newest entry that is too old to be one of them.
	recent := &queryv1.Cursor{Sent: make([]int64, len(now)), Sending: now, Range: &queryv1.CursorRange{Start: f.req.Start, End: read.AllTime.End}}
	var oldest *planv1.Place
	found := 0
	err = f.scanRound(ctx, recent, &planv1.Rows{Limit: min(int64(f.req.Limit), math.MaxInt64-1) + 1, LinesOnly: true}, func(row *scanv1.Row) error {
		oldest = row.GetPlace()
		found++
		return nil
	})
	if found > 0 {
		f.at, recent.Range.Start = recent, oldest.GetTime()
	}
	if found > f.req.Limit {
		recent.After = oldest
	}
	return err
}

// checkCursor refuses a cursor that is not a tail's, or is ahead of the journal
// and would hide the lines to come.
func checkCursor(c *queryv1.Cursor, now []int64) error {
	if len(c.GetSent()) == 0 {
		return read.ErrCursor
	}
	for _, offsets := range [][]int64{c.GetSent(), c.GetSending()} {
		for partition, offset := range offsets {
			if partition >= len(now) || offset < 0 || offset > now[partition] {
				return fault.Invalid.Errorf("the cursor is not from this server's journal: start the tail without it")
			}
		}
	}
	return nil
}

// awaitRound waits for arrivals and begins a round with them.
func (f *follower) awaitRound(ctx context.Context) error {
	gapEnd := time.Now().Add(roundGap)
	for moved := false; !moved; {
		if time.Since(f.lastSend) >= idleBeat {
			if err := f.deliver(ctx, Batch{}); err != nil {
				return err
			}
		}
		wait, cancel := context.WithDeadline(ctx, f.lastSend.Add(idleBeat))
		_, err := f.feed.Wait(wait, f.at.GetSent())
		idle := wait.Err() != nil && ctx.Err() == nil
		cancel()
		if moved = err == nil; !moved && !idle {
			return err
		}
	}
	select {
	case <-time.After(max(f.req.Delay, time.Until(gapEnd))):
	case <-ctx.Done():
		return ctx.Err()
	}
	now, err := f.feed.Positions(ctx)
	f.at = &queryv1.Cursor{Sent: f.at.GetSent(), Sending: now}
	return err
}

// finishRound sends the rest of the round that is under way, if any.
func (f *follower) finishRound(ctx context.Context) error {
	for pages := 0; len(f.at.GetSending()) > 0; pages++ {
		rows, more, err := f.readPage(ctx)
		switch {
		case err != nil:
			return err
		case !more && pages == 0:
			f.lag = 0
		case more && f.lag > f.maxLag:
			return f.skipRound(ctx)
		}
		if err := f.sendPage(ctx, rows, more); err != nil {
			return err
		}
	}
	return nil
}

// readPage returns the round's next rows, and whether others follow them.
func (f *follower) readPage(ctx context.Context) (rows []*scanv1.Row, more bool, err error) {
	size := 0
	err = f.scanRound(ctx, f.at, &planv1.Rows{Limit: pageRows + 1, Forward: true, LinesOnly: f.req.LinesOnly}, func(row *scanv1.Row) error {
		if more = len(rows) == pageRows || size > pageBytes; more {
			return errPageFull
		}
		rows, size = append(rows, row), size+read.RowBytes(row)
		return nil
	})
	if more {
		err = nil
	}
	return rows, more, err
}

func (f *follower) sendPage(ctx context.Context, rows []*scanv1.Row, more bool) error {
	round := f.at
	if len(rows) == 0 {
		f.at = finished(round)
	}
	for len(rows) > 0 {
		var batch Batch
		if batch.Rows, rows = read.CutRows(rows, messageBytes); len(rows) > 0 || more {
			last := batch.Rows[len(batch.Rows)-1].GetPlace()
			f.at = &queryv1.Cursor{Sent: round.GetSent(), Sending: round.GetSending(), Range: round.GetRange(), After: last}
		} else {
			f.at = finished(round)
		}
		if err := f.deliver(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// skipRound counts the rest of the round instead of sending it.
func (f *follower) skipRound(ctx context.Context) error {
	var dropped []Dropped
	index := map[labels.Set]int{}
	err := f.scanRound(ctx, f.at, &planv1.Rows{Forward: true, LinesOnly: true}, func(row *scanv1.Row) error {
		stream := labels.View(row.GetPlace().GetStream())
		if _, known := index[stream]; !known && len(dropped) >= maxDroppedStreams {
			stream = ""
		}
		if _, known := index[stream]; !known {
			stream = stream.Clone()
			index[stream] = len(dropped)
			dropped = append(dropped, Dropped{Stream: stream, Oldest: row.GetPlace().GetTime()})
		}
		dropped[index[stream]].Entries++
		return nil
	})
	if err != nil {
		return err
	}
	f.at, f.lag = finished(f.at), 0
	return f.deliver(ctx, Batch{Dropped: dropped})
}

func (f *follower) deliver(ctx context.Context, batch Batch) error {
	batch.Cursor = f.at
	began := time.Now()
	err := f.send(ctx, batch)
	f.lastSend = time.Now()
	f.lag += f.lastSend.Sub(began)
	return err
}

// scanRound visits the rows of a round that its cursor has not yet passed.
func (f *follower) scanRound(ctx context.Context, round *queryv1.Cursor, rows *planv1.Rows, visit func(*scanv1.Row) error) error {
	rows.After = round.GetAfter()
	plan := &planv1.Plan{
		Selector: f.req.Query.Selector, Stages: f.req.Query.Stages,
		Start: read.AllTime.Start, End: read.AllTime.End, Output: &planv1.Plan_Rows{Rows: rows},
	}
	if r := round.GetRange(); r != nil {
		plan.Start, plan.End = r.GetStart(), r.GetEnd()
	}
	for partition, end := range round.GetSending() {
		if start := offsetOf(round.GetSent(), partition); start < end {
			plan.Arrivals = append(plan.Arrivals, &planv1.ArrivalRange{Partition: uint32(partition), Start: start, End: end})
		}
	}
	if len(plan.Arrivals) == 0 {
		return nil // a plan without ranges would see every row
	}
	return f.scan(ctx, plan, visit)
}

// finished returns the cursor at the end of a round. It never steps back, even
// if a lagging node reported an older position.
func finished(round *queryv1.Cursor) *queryv1.Cursor {
	sent := make([]int64, max(len(round.GetSent()), len(round.GetSending())))
	for partition := range sent {
		sent[partition] = max(offsetOf(round.GetSent(), partition), offsetOf(round.GetSending(), partition))
	}
	return &queryv1.Cursor{Sent: sent}
}

// offsetOf gives 0 for a partition that was added after the offsets were taken.
func offsetOf(offsets []int64, partition int) int64 {
	if partition < len(offsets) {
		return offsets[partition]
	}
	return 0
}
