// Package deliver empties the spool: it sends each batch, in order, until it is acknowledged.
//
// No failure drops a batch. A wrong token or address is as curable as an
// outage, so all are retried, and the buffer's limit holds the sources back.
// Only the entries that the receiver refuses one by one are given up, and
// those are logged and counted.
package deliver

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// The wait between attempts doubles from the first of these to the second.
const minBackoff, maxBackoff = 100 * time.Millisecond, 3 * time.Second

// A Receiver takes requests.
type Receiver interface {
	// Push delivers a PushRequest in Snappy's framing format. After an error any
	// part of it may have been kept, and the same bytes must be sent again.
	Push(ctx context.Context, request []byte) (*ingestv1.PushResponse, error)
}

// A Sender moves batches from a spool to a receiver.
type Sender struct {
	Spool    *spool.Spool
	Receiver Receiver
	Timeout  time.Duration // of one attempt
	Log      *slog.Logger

	// Counts since the start.
	Accepted, Refused, Failures atomic.Int64
}

// Run sends until ctx ends, or the buffer cannot be read.
func (s *Sender) Run(ctx context.Context) error {
	for {
		batch, err := s.Spool.Next(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w; the next start recovers from this", err)
		}
		if len(batch.Request) > 0 && !s.retry(ctx, "send a batch", func() error { return s.push(ctx, batch.Request) }) {
			return nil
		}
		s.retry(ctx, "save positions", func() error { return s.Spool.Ack(batch) })
	}
}

func (s *Sender) push(ctx context.Context, request []byte) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	response, err := s.Receiver.Push(ctx, request)
	if err != nil {
		return err
	}
	s.Accepted.Add(response.GetAccepted())
	if s.Refused.Add(response.GetRefused()); response.GetRefused() > 0 {
		s.Log.Error("entries were refused for good", "count", response.GetRefused(), "reasons", response.GetReasons())
	}
	return nil
}

// retry reports whether attempt succeeded before ctx ended.
func (s *Sender) retry(ctx context.Context, action string, attempt func() error) bool {
	var warnedAt time.Time
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := attempt()
		switch {
		case err == nil:
			if !warnedAt.IsZero() {
				s.Log.Info("delivery has resumed")
			}
			return true
		case ctx.Err() != nil:
			return false
		case time.Since(warnedAt) >= time.Minute:
			warnedAt = time.Now()
			s.Log.Warn("cannot "+action+"; trying again", "error", err)
		}
		s.Failures.Add(1)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		}
	}
}
