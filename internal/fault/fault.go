// Package fault classifies errors, so that each protocol can map them to its
// own status codes in one place.
package fault

import (
	"context"
	"errors"
	"fmt"
)

// A Kind says whose fault an error is and whether a retry can help.
type Kind int

// The kinds. An error without one is Internal.
const (
	Internal        Kind = iota
	Invalid              // the request is wrong and will stay so
	TooLarge             // the request passes a limit of size or memory, which the message names
	Throttled            // a rate or quota is used up; retry later
	Unavailable          // the server cannot do it now; retry later
	NotFound             // the named thing does not exist
	Unauthenticated      // no valid credentials
	Forbidden            // the credentials do not allow it
	Corrupt              // stored bytes are damaged; the message says where
	Canceled             // the caller gave up
	Deadline             // the request ran out of time
)

type kinded struct {
	kind Kind
	error
}

func (e kinded) Unwrap() error { return e.error }

// Errorf is fmt.Errorf with a kind.
func (k Kind) Errorf(format string, args ...any) error { return k.Wrap(fmt.Errorf(format, args...)) }

// Wrap gives err a kind, keeping its text. Nil stays nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return kinded{k, err}
}

// KindOf returns the outermost kind in err's chain.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[kinded](err); ok {
		return e.kind
	}
	switch {
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return Deadline
	}
	return Internal
}
