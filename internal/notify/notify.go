// Package notify wakes goroutines that wait for some state to change. Unlike
// sync.Cond, its wait ends with a context.
package notify

import (
	"context"
	"sync"
)

// A Signal announces changes. The zero value is ready for use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits, so that a broadcast is cheap
}

// Broadcast wakes every waiter. Call it after the change.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Next returns a channel that the next broadcast closes. Take it before looking
// at the state, or a change may be missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Until calls done now and after each broadcast, until it reports true or ctx ends.
func (s *Signal) Until(ctx context.Context, done func() bool) error {
	if done() {
		return nil
	}
	for {
		next := s.Next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
