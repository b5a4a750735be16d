// Package budget limits the memory that queries hold, so that one which needs
// too much fails alone.
//
// Code that builds something whose size depends on the data (series, samples,
// buffered rows) charges the Account in its context. Fixed scratch space is
// bounded by the number of workers and is not charged.
package budget

import (
	"context"
	"sync/atomic"

	"github.com/kerflog/kerf/internal/fault"
)

// A Pool is the memory that all queries of a process share.
type Pool struct {
	totalBytes, queryBytes int64
	used                   atomic.Int64
}

// NewPool returns a pool of totalBytes, of which one query may hold queryBytes.
func NewPool(totalBytes, queryBytes int64) *Pool {
	return &Pool{totalBytes: totalBytes, queryBytes: queryBytes}
}

// An Account is one query's share of a pool. It is safe for concurrent use, and
// a nil Account has no limit.
type Account struct {
	pool *Pool
	used atomic.Int64
}

type contextKey struct{}

// Open returns a context that carries a new account, and a function that gives
// its memory back. A context that has an account keeps it.
func (p *Pool) Open(ctx context.Context) (context.Context, func()) {
	if p == nil || From(ctx) != nil {
		return ctx, func() {}
	}
	a := &Account{pool: p}
	return context.WithValue(ctx, contextKey{}, a), func() { p.used.Add(-a.used.Swap(0)) }
}

// From returns the context's account, or nil.
func From(ctx context.Context) *Account {
	a, _ := ctx.Value(contextKey{}).(*Account)
	return a
}

// Grow charges n bytes. After an error the query must stop.
func (a *Account) Grow(n int64) error {
	if a == nil {
		return nil
	}
	mine, all := a.used.Add(n), a.pool.used.Add(n)
	if mine > a.pool.queryBytes {
		return fault.TooLarge.Errorf("the query needs more than the query memory limit of %d MiB: narrow its range, or group by fewer labels", a.pool.queryBytes>>20)
	}
	if all > a.pool.totalBytes {
		return fault.Unavailable.Errorf("running queries hold all of the total query memory limit of %d MiB: try again", a.pool.totalBytes>>20)
	}
	return nil
}

// Shrink gives back n bytes.
func (a *Account) Shrink(n int64) {
	if a != nil {
		a.used.Add(-n)
		a.pool.used.Add(-n)
	}
}
