// Package upload sends files of lines to a server, each line once and in order.
//
// One goroutine reads and encodes while another sends, one request at a time.
// A request takes whatever has been read since the last, so a file travels in
// large requests and a slow pipe's lines show at once. Requests are named by
// the run and their number, never by their content: a retry is dropped, and a
// stretch of a file that repeats an earlier one is not.
package upload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/wire"
)

const (
	requestBytes   = 2 << 20
	queuedChunks   = 1024
	attemptTimeout = time.Minute
	firstDelay     = 100 * time.Millisecond
	longestDelay   = 5 * time.Second
	maxReasons     = 10
)

// A Source is a file or a pipe, plain or gzipped.
type Source struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// An Uploader holds the choices for one run.
type Uploader struct {
	// Push makes the call. Its errors carry a fault kind.
	Push   func(context.Context, *ingestv1.PushRequest) (*ingestv1.PushResponse, error)
	Labels map[string]string
	// Format finds the time in lines of JSON. With nil, all lines get the time at which they are read.
	Format    *intake.Format
	KeepBlank bool
	// RetryFor is how long one request is tried again. It must be shorter than the server's dedupe window.
	RetryFor time.Duration
	// Notef tells the user something, and Progress is called after each request. Both run on Run's goroutine.
	Notef    func(format string, args ...any)
	Progress func(Totals)
}

// Totals describe what the server has acknowledged.
type Totals struct {
	Accepted, Refused, Blank int64
	Reasons                  []string
	ReadBytes                int64 // of the sources, before decompression
	Oldest, Newest           int64 // times, if there was a line
	// Source and Line name the last line that was sent.
	Source string
	Line   int
}

// A chunk is consecutive lines of one source, encoded as the entries of a Stream message.
type chunk struct {
	entries        []byte
	blank          int64
	oldest, newest int64
	source         string
	lastLine       int
	note           string
}

// Run sends the sources in order. If one cannot be read, the lines before the fault are still sent.
func (u *Uploader) Run(ctx context.Context, sources []Source) (Totals, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks := make(chan chunk, queuedChunks)
	r := newReader(ctx, u, chunks)
	var readErr error
	// Nothing can interrupt a read of a terminal or a pipe, so a failed run does not wait for this goroutine.
	go func() {
		defer close(chunks)
		for i := 0; readErr == nil && i < len(sources); i++ {
			readErr = r.read(sources[i])
		}
	}()

	totals := Totals{Oldest: math.MaxInt64, Newest: math.MinInt64}
	s := sender{Uploader: u, run: rand.Text(), totals: &totals, readBytes: &r.readBytes}
	for {
		select {
		case <-ctx.Done():
			return totals, ctx.Err()
		case first, ok := <-chunks:
			if !ok {
				return totals, readErr
			}
			size, err := s.send(ctx, first, chunks)
			if err != nil {
				return totals, err
			}
			r.room.Release(size)
		}
	}
}

type sender struct {
	*Uploader
	run       string
	requests  int
	entries   []byte
	totals    *Totals
	readBytes *atomic.Int64
}

// send makes one request of a chunk and those that wait behind it, and returns their size.
func (s *sender) send(ctx context.Context, c chunk, waiting <-chan chunk) (int64, error) {
	after := *s.totals
	for s.entries = s.entries[:0]; ; c = <-waiting {
		s.entries = append(s.entries, c.entries...)
		after.Blank += c.blank
		after.Oldest, after.Newest = min(after.Oldest, c.oldest), max(after.Newest, c.newest)
		after.Source, after.Line = c.source, c.lastLine
		if c.note != "" {
			s.Notef("%s: %s", c.source, c.note)
		}
		if len(s.entries) >= requestBytes || len(waiting) == 0 {
			break
		}
	}
	stream := &ingestv1.Stream{Labels: s.Labels}
	stream.ProtoReflect().SetUnknown(s.entries) // marshalled as they are, which spares a message for each line
	s.requests++
	response, err := s.push(ctx, &ingestv1.PushRequest{Streams: []*ingestv1.Stream{stream}, IdempotencyKey: s.run + "-" + strconv.Itoa(s.requests)})
	if err != nil {
		return 0, err
	}
	after.Accepted += response.GetAccepted()
	after.Refused += response.GetRefused()
	for _, reason := range response.GetReasons() {
		if len(after.Reasons) < maxReasons {
			after.Reasons = append(after.Reasons, fmt.Sprintf("among the lines up to %s:%d, %s", after.Source, after.Line, reason))
		}
	}
	after.ReadBytes = s.readBytes.Load()
	*s.totals = after
	s.Progress(after)
	return int64(len(s.entries)), nil
}

func (s *sender) push(ctx context.Context, request *ingestv1.PushRequest) (*ingestv1.PushResponse, error) {
	giveUp := time.Now().Add(s.RetryFor)
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		response, err := s.Push(attempt, request)
		cancel()
		if !wire.Retryable(err) && fault.KindOf(err) != fault.Deadline || time.Now().After(giveUp) || s.neverAnswered(err, delay) {
			return response, err
		}
		if delay == firstDelay {
			s.Notef("%v; trying again for up to %s", err, s.RetryFor)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// neverAnswered spots a wrong address, which waiting does not cure: the very first attempt could not connect.
func (s *sender) neverAnswered(err error, delay time.Duration) bool {
	return s.requests == 1 && delay == firstDelay && errors.Is(err, syscall.ECONNREFUSED)
}
