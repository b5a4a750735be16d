package agent

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kerflog/kerf/services/agent/internal/charset"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// idleInterval is how long input must pause before held records start to time out.
const idleInterval = 100 * time.Millisecond

// A textStream is a reader's text, delivered so that waiting for it can be given up.
type textStream struct {
	texts chan string // closed at the end
	err   error       // set before that
}

// readText starts reading. A blocked read cannot be interrupted, so its goroutine may outlive ctx.
func readText(ctx context.Context, src io.Reader, set charset.Charset) *textStream {
	s := &textStream{texts: make(chan string)}
	go func() {
		defer close(s.texts)
		s.err = set.Stream(src, func(text string) error {
			select {
			case s.texts <- strings.Clone(text):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return s
}

// shipStdin ships standard input until it or ctx ends.
func (a *Agent) shipStdin(ctx context.Context, out *spool.Writer) error {
	j, err := a.chosenJob()
	if err != nil {
		return err
	}
	flow, input := j.pipeline.NewFlow(j.ownStream(), nil), readText(ctx, a.deps.Stdin, j.charset)
	// What was taken from a pipe cannot be read again, so it goes in whether or not there is room.
	defer out.Force(func(tx *spool.Tx) { flow.Flush(tx) })
	for {
		select {
		case text, ok := <-input.texts:
			if !ok {
				if ctx.Err() == nil && input.err != nil {
					return fmt.Errorf("read standard input: %w", input.err)
				}
				return nil
			}
			push := func(tx *spool.Tx) { flow.PushText(tx, text) }
			if out.Write(ctx, push) != nil {
				out.Force(push)
			}
		case now := <-time.After(idleInterval):
			if flow.Due(now) {
				out.Force(func(tx *spool.Tx) { flow.Expire(tx, now) })
			}
		case <-ctx.Done():
			return nil
		}
	}
}
