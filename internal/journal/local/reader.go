package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/vfs"
)

// fetchBytes ends a fetch. Small fetches let waiting appends in at an even pace.
const fetchBytes = 256 << 10

// A reader implements journal.Reader.
type reader struct {
	partition   *partition
	start, next int64
	loaded      []journal.Message // read from a segment file and not yet returned
	loadedEnd   int64             // the offset that follows them
}

func (r *reader) Start() journal.Position { return r.partition.journal.position(r.start) }

func (r *reader) Close() error { return nil }

func (r *reader) Next(ctx context.Context) (journal.Fetch, error) {
	p := r.partition
	if err := p.journal.appended.Until(ctx, func() bool { return p.end.Load() > r.next }); err != nil {
		return journal.Fetch{}, err
	}
	if len(r.loaded) == 0 {
		if messages := p.takeUnread(r.next); len(messages) > 0 {
			return r.fetch(messages), nil
		}
		if err := r.load(); err != nil {
			return journal.Fetch{}, err
		}
	}
	n := fetchLength(r.loaded)
	fetch := r.fetch(r.loaded[:n])
	if r.loaded = r.loaded[n:]; len(r.loaded) == 0 {
		r.loaded, r.next, fetch.Next.Offset = nil, r.loadedEnd, r.loadedEnd
	}
	return fetch, nil
}

// fetch moves the reader past messages.
func (r *reader) fetch(messages []journal.Message) journal.Fetch {
	fetch := journal.Fetch{Messages: messages}
	if len(messages) > 0 {
		last := messages[len(messages)-1]
		r.next, fetch.Complete = last.Offset+1, last.Time
	}
	fetch.Next = r.partition.journal.position(r.next)
	return fetch
}

// load reads the rest of the segment that holds the next offset.
func (r *reader) load() error {
	p := r.partition
	end := p.end.Load() // the file may also hold records that are not durable yet
	bases := p.segments()
	i, found := slices.BinarySearch(bases, r.next)
	if !found {
		i--
	}
	if i < 0 {
		return fmt.Errorf("read the journal in %s: offset %d has been trimmed", p.dir, r.next)
	}
	if i+1 < len(bases) {
		end = min(end, bases[i+1])
	}
	data, err := vfs.ReadFile(p.fs, p.path(bases[i]))
	if err != nil {
		return fmt.Errorf("read the journal: %w", err)
	}
	messages, _ := p.codec.parse(data, bases[i])
	r.loaded, r.loadedEnd = messages[search(messages, r.next):search(messages, end)], end
	if lost := end - r.next - int64(len(r.loaded)); lost > 0 {
		p.journal.opts.Logger.Error("skipped damaged records in the journal", "file", p.path(bases[i]), "records", lost)
	}
	p.dropUnread(end)
	return nil
}

// takeUnread returns the records from an offset on, if they are still in memory.
func (p *partition) takeUnread(offset int64) []journal.Message {
	p.mu.Lock()
	var messages []journal.Message
	if len(p.unread) > 0 && p.unread[0].Offset <= offset {
		rest := p.unread[search(p.unread, offset):]
		messages = slices.Clone(rest[:fetchLength(rest)])
	}
	p.mu.Unlock()
	if len(messages) > 0 {
		p.dropUnread(messages[len(messages)-1].Offset + 1)
	}
	return messages
}

// dropUnread frees the records before an offset, which a reader has taken.
func (p *partition) dropUnread(before int64) {
	p.mu.Lock()
	n := search(p.unread, before)
	for _, m := range p.unread[:n] {
		p.unreadBytes -= weight(m)
	}
	clear(p.unread[:n])
	p.unread = p.unread[n:]
	p.mu.Unlock()
	p.drained.Broadcast()
}

// search returns how many messages lie before an offset.
func search(messages []journal.Message, offset int64) int {
	i, _ := slices.BinarySearchFunc(messages, offset, func(m journal.Message, offset int64) int { return cmp.Compare(m.Offset, offset) })
	return i
}

// fetchLength returns how many of the messages make one fetch.
func fetchLength(messages []journal.Message) (n int) {
	for bytes := int64(0); n < len(messages) && bytes < fetchBytes; n++ {
		bytes += weight(messages[n])
	}
	return n
}
