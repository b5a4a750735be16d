package syslog

import (
	"context"
	"log/slog"
	"time"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

var protocol = pipeline.NewProtocol("syslog")

// A writer takes messages through the pipeline. It belongs to one goroutine.
type writer struct {
	pipeline *pipeline.Pipeline
	tenant   string
	parser   *parser
	logger   *slog.Logger
}

// store tries until the messages are durable. All attempts have one key, so
// that one that only seemed to fail leaves no copy.
func (w *writer) store(ctx context.Context, messages []string) {
	key := batch.RandomKey()
	for {
		err := w.attempt(ctx, messages, key)
		if err == nil {
			return
		}
		if !wire.Retryable(err) || ctx.Err() != nil {
			w.logger.Error("syslog messages were lost", "count", len(messages), "error", err)
			return
		}
		select {
		case <-time.After(retryDelay):
		case <-ctx.Done():
		}
	}
}

func (w *writer) attempt(ctx context.Context, messages []string, key batch.Key) error {
	push := w.pipeline.Begin(ctx, w.tenant, protocol)
	defer push.Close()
	for _, text := range messages {
		if err := push.Decoder.Message(w.parser.parse(text)); err != nil {
			return err
		}
	}
	report, err := push.Commit(ctx, key)
	if refusal := report.Err(); refusal != nil {
		w.logger.Warn("syslog messages were refused", "error", refusal)
	}
	return err
}
