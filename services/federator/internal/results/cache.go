// Package results keeps the results of recent scans, and runs equal scans that
// are in flight together only once.
//
// A key names the very rows that a result was made from, so an entry is never
// stale and nothing is ever invalidated: new data gives a new key.
package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/maypok86/otter/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"google.golang.org/protobuf/proto"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
)

const (
	// maxResultBytes also bounds what a running scan holds back, whatever the cache's size.
	maxResultBytes = 8 << 20
	entryOverhead  = 256
)

// The outcomes of a lookup.
var (
	hit    = metric.WithAttributeSet(attribute.NewSet(attribute.String("outcome", "hit")))
	shared = metric.WithAttributeSet(attribute.NewSet(attribute.String("outcome", "shared")))
	miss   = metric.WithAttributeSet(attribute.NewSet(attribute.String("outcome", "miss")))
)

// A result is a scan's responses, encoded, since each receiver owns its own.
type result struct {
	responses [][]byte
	bytes     int64
}

// A flight is a running scan that others may wait for.
type flight struct {
	done   chan struct{} // closed once the fields below are set
	result *result       // nil if it failed or grew too large
	err    error
}

// A Cache is safe for concurrent use.
type Cache struct {
	kept      *otter.Cache[Key, *result]
	maxResult int64
	lookups   metric.Int64Counter

	mu      sync.Mutex
	flights map[Key]*flight
}

// New returns a cache of at most maxBytes.
func New(maxBytes int64, meter metric.Meter) (*Cache, error) {
	kept, cacheErr := otter.New(&otter.Options[Key, *result]{
		MaximumWeight: uint64(max(maxBytes, 1)),
		Weigher:       func(_ Key, r *result) uint32 { return uint32(r.bytes + entryOverhead) },
	})
	lookups, meterErr := meter.Int64Counter("kerf.result_cache.lookups", metric.WithDescription("Scans that could use the result cache, by outcome."))
	return &Cache{kept: kept, maxResult: min(maxBytes/4, maxResultBytes), lookups: lookups, flights: map[Key]*flight{}},
		errors.Join(cacheErr, meterErr)
}

// Do emits the result of a cacheable request on the named data: a kept one, that
// of an equal scan in flight, or else that of run. Only a run reports statistics.
func (c *Cache) Do(ctx context.Context, req *scanv1.ScanRequest, data []byte, run scan.Source, emit scan.Emit) error {
	if c.maxResult == 0 {
		return run(ctx, emit)
	}
	key, err := keyOf(req, data)
	if err != nil {
		return err
	}
	for {
		kept, f, leads := c.join(key)
		switch {
		case kept != nil:
			c.lookups.Add(ctx, 1, hit)
			return kept.replay(emit)
		case leads:
			c.lookups.Add(ctx, 1, miss)
			return c.lead(ctx, key, f, run, emit)
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		switch kind := fault.KindOf(f.err); {
		case f.result != nil:
			c.lookups.Add(ctx, 1, shared)
			return f.result.replay(emit)
		case f.err == nil: // too large to share
			c.lookups.Add(ctx, 1, miss)
			return run(ctx, emit)
		case kind != fault.Canceled && kind != fault.Deadline:
			return f.err
		}
		// The leader's caller gave up, so one of the followers takes over.
	}
}

// join returns the kept result, or else the key's flight and whether the caller must lead it.
func (c *Cache) join(key Key) (kept *result, f *flight, leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, ok := c.kept.GetIfPresent(key); ok {
		return kept, nil, false
	}
	if f := c.flights[key]; f != nil {
		return nil, f, false
	}
	f = &flight{done: make(chan struct{})}
	c.flights[key] = f
	return nil, f, true
}

// land ends a flight.
func (c *Cache) land(key Key, f *flight, r *result, err error) {
	if r != nil {
		c.kept.Set(key, r)
	}
	c.mu.Lock()
	delete(c.flights, key)
	c.mu.Unlock()
	f.result, f.err = r, err
	close(f.done)
}

// lead runs a flight's scan. It holds the responses back until the flight has
// landed, so that followers never wait for the leader's client. A result that
// grows too large lands the flight empty, and streams from then on.
func (c *Cache) lead(ctx context.Context, key Key, f *flight, run scan.Source, emit scan.Emit) error {
	var held []*scanv1.ScanResponse
	recorded, landed := &result{}, false
	land := func(r *result, err error) {
		if !landed {
			landed = true
			c.land(key, f, r, err)
		}
	}
	defer land(nil, context.Canceled) // in case of a panic
	release := func() error {
		for ; len(held) > 0; held = held[1:] {
			if err := emit(held[0]); err != nil {
				return err
			}
		}
		held = nil
		return nil
	}
	err := run(ctx, func(r *scanv1.ScanResponse) error {
		held = append(held, r)
		if !landed && recorded.add(r, c.maxResult) {
			return nil
		}
		land(nil, nil)
		recorded = nil
		return release()
	})
	if err != nil {
		land(nil, cmp.Or(ctx.Err(), err))
		return err
	}
	land(recorded, nil)
	return release()
}

// add records a response without its statistics, and reports whether the result still fits.
func (r *result) add(response *scanv1.ScanResponse, maxBytes int64) bool {
	stats := response.GetStats()
	response.Stats = nil
	encoded, err := proto.Marshal(response)
	response.Stats = stats
	if len(encoded) > 0 {
		r.responses, r.bytes = append(r.responses, encoded), r.bytes+int64(cap(encoded))
	}
	return err == nil && r.bytes <= maxBytes
}

func (r *result) replay(emit scan.Emit) error {
	for _, encoded := range r.responses {
		response := &scanv1.ScanResponse{}
		if err := proto.Unmarshal(encoded, response); err != nil {
			return fmt.Errorf("read a cached result: %w", err)
		}
		if err := emit(response); err != nil {
			return err
		}
	}
	return nil
}

// Clear drops every result, for the sake of the text in them.
func (c *Cache) Clear() { c.kept.InvalidateAll() }
