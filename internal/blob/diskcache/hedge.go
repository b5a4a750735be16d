package diskcache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A request is repeated once it has taken hedgeFactor times the usual time.
	hedgeFactor   = 3
	minHedgeDelay = 50 * time.Millisecond
	// firstGuess is the usual time until one has been measured.
	firstGuess = 100 * time.Millisecond
	// maxHedges keeps a store that is slow for everyone from getting twice the load.
	maxHedges = 8
)

// A hedger cuts the long tail of a store's latency: a query waits for the
// slowest of its many requests, and a second try is rarely slow as well.
type hedger struct {
	drift  atomic.Int64 // of the moving average from firstGuess
	active atomic.Int32
}

func (h *hedger) usual() time.Duration { return firstGuess + time.Duration(h.drift.Load()) }

// do returns the first success of at most two attempts, once both have ended.
func (h *hedger) do(ctx context.Context, attempt func(ctx context.Context, hedge bool) ([]byte, error)) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var second struct {
		sync.WaitGroup
		data []byte
		won  bool
	}
	second.Add(1)
	timer := time.AfterFunc(max(hedgeFactor*h.usual(), minHedgeDelay), func() {
		defer second.Done()
		defer h.active.Add(-1)
		if h.active.Add(1) > maxHedges {
			return
		}
		if data, err := attempt(ctx, true); err == nil {
			second.data, second.won = data, true
			cancel()
		}
	})
	began := time.Now()
	data, err := attempt(ctx, false)
	if timer.Stop() {
		second.Done()
	}
	if err == nil {
		cancel()
	}
	if second.Wait(); second.won {
		data, err = second.data, nil
	}
	if err == nil {
		h.learn(time.Since(began))
	}
	return data, err
}

// learn moves the average a sixteenth of the way to a request's time.
func (h *hedger) learn(took time.Duration) {
	for {
		drift := h.drift.Load()
		if h.drift.CompareAndSwap(drift, drift+(int64(took-firstGuess)-drift)/16) {
			return
		}
	}
}
