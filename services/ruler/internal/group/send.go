package group

import (
	"cmp"
	"context"
	"sync"
	"time"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/ruler/internal/deliver"
)

const maxBackoff = 30 * time.Second

// send empties a destination's outbox, trying again for as long as it takes.
func (w *worker) send(ctx context.Context, d deliver.Destination) error {
	var backoff time.Duration
	for ctx.Err() == nil {
		saved := w.saved.Next()
		message, wake, err := w.next(d)
		if err != nil {
			return err
		}
		if message == nil {
			waitFor(ctx, saved, wake)
			continue
		}
		if err = message.Send(ctx); err != nil && backoff == 0 && ctx.Err() == nil {
			w.logger.Warn("a notification was not delivered, and will be sent again", "error", err)
		}
		if !message.Taken(err) {
			w.Metrics.notifications.Add(ctx, 1, outcome("failed"))
			backoff = min(max(2*backoff, retryAfter/4), maxBackoff)
			sleep(ctx, backoff)
			continue
		}
		backoff = 0
		w.Metrics.notifications.Add(ctx, 1, outcome("sent"))
		// Stopping between the answer and its record would repeat the notification.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		err = w.update(last, func(rec *rulerv1.Record) bool {
			message.Sent(rec.GetOutboxes()[d.Key()])
			return true
		})
		if cancel(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *worker) next(d deliver.Destination) (*deliver.Message, time.Time, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	byLabels := sync.OnceValue(func() map[labels.Set]*rulerv1.Alert {
		index := map[labels.Set]*rulerv1.Alert{}
		for _, a := range firing(w.doc.Body) {
			index[labels.FromMap(a.GetLabels())] = a
		}
		return index
	})
	message, wake := d.Next(w.doc.Body.GetOutboxes()[d.Key()], time.Now(), func(a *rulerv1.Alert) *rulerv1.Alert {
		return cmp.Or(byLabels()[labels.FromMap(a.GetLabels())], a)
	})
	return message, wake, w.broken
}

// waitFor waits for a signal or, unless it is zero, a time.
func waitFor(ctx context.Context, signal <-chan struct{}, wake time.Time) {
	var timer <-chan time.Time
	if !wake.IsZero() {
		timer = time.After(time.Until(wake))
	}
	select {
	case <-signal:
	case <-timer:
	case <-ctx.Done():
	}
}
