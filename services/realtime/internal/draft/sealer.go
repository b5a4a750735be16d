package draft

import (
	"sync"
	"time"

	"github.com/kerflog/kerf/internal/chunk"
)

// keepEncoders is how long encoders outlive the last seal. Their scratch space
// is large: a sync.Pool would lose it between two seals of a busy node, and an
// idle node should give it back.
const keepEncoders = 10 * time.Second

// A Sealer encodes the heads of all of a node's drafts on a bounded number of
// goroutines. They exist only while there is work, for which each draft waits.
// The queue is bounded by the partitions' memory budgets.
type Sealer struct {
	mu     sync.Mutex
	queue  []func(*chunk.Encoder)
	idle   int              // how many more workers may start
	spare  []*chunk.Encoder // of the workers that have stopped
	expiry *time.Timer      // drops them
}

// NewSealer returns a sealer that encodes up to workers heads at once.
func NewSealer(workers int) *Sealer {
	s := &Sealer{idle: workers}
	s.expiry = time.AfterFunc(keepEncoders, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.spare = nil
	})
	return s
}

func (s *Sealer) submit(job func(*chunk.Encoder)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue = append(s.queue, job); s.idle == 0 {
		return
	}
	s.idle--
	if last := len(s.spare) - 1; last >= 0 {
		go s.work(s.spare[last])
		s.spare[last], s.spare = nil, s.spare[:last]
	} else {
		go s.work(new(chunk.Encoder))
	}
}

func (s *Sealer) work(encoder *chunk.Encoder) {
	for job := s.next(encoder); job != nil; job = s.next(encoder) {
		job(encoder)
	}
}

// next returns a job, or nil once it has counted the worker as gone and taken its encoder.
func (s *Sealer) next(encoder *chunk.Encoder) func(*chunk.Encoder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		s.idle, s.spare = s.idle+1, append(s.spare, encoder)
		s.expiry.Reset(keepEncoders)
		return nil
	}
	job := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	return job
}
