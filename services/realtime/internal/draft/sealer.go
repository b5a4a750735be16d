package draft

import (
	"sync"

	"github.com/kerflog/kerf/internal/chunk"
)

// A Sealer encodes the heads of all of a node's drafts on a bounded number of
// goroutines. They exist only while there is work, for which each draft waits.
// The queue is bounded by the partitions' memory budgets.
type Sealer struct {
	encoders sync.Pool // a pool, so that an idle node gives their scratch space back

	mu    sync.Mutex
	queue []func(*chunk.Encoder)
	idle  int // how many more workers may start
}

// NewSealer returns a sealer that encodes up to workers heads at once.
func NewSealer(workers int) *Sealer {
	return &Sealer{idle: workers, encoders: sync.Pool{New: func() any { return &chunk.Encoder{} }}}
}

func (s *Sealer) submit(job func(*chunk.Encoder)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, job)
	if s.idle > 0 {
		s.idle--
		go s.work()
	}
}

func (s *Sealer) work() {
	encoder := s.encoders.Get().(*chunk.Encoder)
	defer s.encoders.Put(encoder)
	for job := s.next(); job != nil; job = s.next() {
		job(encoder)
	}
}

// next returns a job, or nil once it has counted the worker as gone.
func (s *Sealer) next() func(*chunk.Encoder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		s.idle++
		return nil
	}
	job := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	return job
}
