package local

import (
	"context"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
)

// messageOverheadBytes is what an unread record costs besides its value.
const messageOverheadBytes = 96

// A write is one append on its way to the disk.
type write struct {
	frames [][]byte
	done   chan struct{} // closed once the fields below are set
	offset int64         // of the first frame
	err    error
}

// append makes values durable and returns the offset of the first. Whoever gets
// the turn writes for everyone in the queue, so they share one fsync.
func (p *partition) append(ctx context.Context, values [][]byte) (int64, error) {
	if err := p.awaitRoom(ctx); err != nil {
		return 0, err
	}
	w := &write{frames: make([][]byte, len(values)), done: make(chan struct{})}
	for i, value := range values {
		w.frames[i] = newFrame(value)
	}
	p.mu.Lock()
	p.queue = append(p.queue, w)
	p.mu.Unlock()
	select {
	case <-w.done:
	case p.turn <- struct{}{}:
		p.writeQueue()
		<-p.turn
	}
	return w.offset, w.err
}

// awaitRoom holds an append back while the consumer lags.
func (p *partition) awaitRoom(ctx context.Context) error {
	opts := &p.journal.opts
	hasRoom := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.unreadBytes < opts.MaxLagBytes
	}
	if hasRoom() {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, opts.MaxLagWait,
		fault.Unavailable.Errorf("logs are coming in faster than they can be stored: try again"))
	defer cancel()
	return p.drained.Until(ctx, hasRoom)
}

// writeQueue completes every queued write. The caller holds the turn.
func (p *partition) writeQueue() {
	p.mu.Lock()
	group := p.queue
	p.queue = nil
	p.mu.Unlock()
	if len(group) == 0 {
		return
	}
	err := p.writeGroup(group)
	if err != nil {
		err = fault.Unavailable.Errorf("write to the journal: %w", err)
	}
	for _, w := range group {
		w.err = err
		close(w.done)
	}
}

func (p *partition) writeGroup(group []*write) error {
	if err := p.prepare(p.size >= p.journal.opts.SegmentBytes); err != nil {
		return err
	}
	var messages []journal.Message
	now, next, size := time.Now(), p.end.Load(), p.size
	p.dirty = true
	for _, w := range group {
		w.offset = next
		for _, frame := range w.frames {
			messages = append(messages, p.codec.stamp(frame, next, now))
			if _, err := p.file.WriteAt(frame, size); err != nil {
				return p.rollBack(err)
			}
			next, size = next+1, size+int64(len(frame))
		}
	}
	if err := p.file.Sync(); err != nil {
		return p.rollBack(err)
	}
	p.size, p.dirty = size, false
	p.publish(messages, next)
	return nil
}

// rollBack gives back the space of a failed write at once, which matters on a
// full disk. If it cannot, the next write tries again.
func (p *partition) rollBack(cause error) error {
	_ = p.prepare(false)
	return cause
}

// publish shows durable records to readers.
func (p *partition) publish(messages []journal.Message, end int64) {
	p.mu.Lock()
	p.unread = append(p.unread, messages...)
	for _, m := range messages {
		p.unreadBytes += weight(m)
	}
	p.end.Store(end)
	p.mu.Unlock()
	p.journal.appended.Broadcast()
}

func weight(m journal.Message) int64 { return int64(len(m.Value)) + messageOverheadBytes }
