package fault

import (
	"context"
	"errors"
	"time"
)

type delayed struct {
	wait time.Duration
	error
}

func (e delayed) Unwrap() error { return e.error }

// RetryIn adds to err how long its caller should wait before it tries again.
func RetryIn(wait time.Duration, err error) error { return delayed{wait, err} }

// WaitOf returns the wait that RetryIn gave err, or 0.
func WaitOf(err error) time.Duration {
	e, _ := errors.AsType[delayed](err)
	return e.wait
}

// WithCause returns the reason for which ctx was cancelled, if err only says that it was.
func WithCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && KindOf(err) == Canceled {
		return context.Cause(ctx)
	}
	return err
}
