// Package sample generates the logs of an imaginary web shop, for trying Kerf.
//
// Each request passes through several apps, which log in different formats and
// share its trace id. The shop has one incident with one cause: a release of
// payments shrinks its database pool, so charges time out, checkout fails, and
// the edge answers 504. Background noise, errors included, surrounds it.
package sample

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
)

const (
	// Span is how far back the history goes: twice the default range of a query,
	// so that the last hour has a calm one to be compared with.
	Span = 2 * time.Hour
	// IncidentAge is how long before the end of the history the bad release went out.
	IncidentAge = 17 * time.Minute

	historyParts = 12
	podsPerApp   = 3
)

// A Shop generates logs, in order of time. It is not safe for concurrent use.
type Shop struct {
	rng      *rand.Rand
	now      time.Time // everything before this has been generated
	release  time.Time
	released bool
	orders   int64
	push     *ingestv1.PushRequest
	streams  map[pod]*ingestv1.Stream
}

type pod struct {
	app    string
	number int
}

// NewShop returns a shop whose history ends at end. Equal ends give equal logs.
func NewShop(end time.Time) *Shop {
	return &Shop{
		rng:     rand.New(rand.NewPCG(uint64(end.UnixNano()), 1)),
		now:     end.Add(-Span).UTC(),
		release: end.Add(-IncidentAge).UTC(),
		orders:  9_100_000_000_000_001, // as with many real ids, a float64 would round it
	}
}

// History yields the first Span of logs in parts, each with the share done so far.
func (s *Shop) History() iter.Seq2[*ingestv1.PushRequest, float64] {
	return func(yield func(*ingestv1.PushRequest, float64) bool) {
		start := s.now
		for i := 1; i <= historyParts; i++ {
			if !yield(s.Until(start.Add(Span/historyParts*time.Duration(i))), float64(i)/historyParts) {
				return
			}
		}
	}
}

// Until returns the logs of what begins between the last call and end.
func (s *Shop) Until(end time.Time) *ingestv1.PushRequest {
	s.push, s.streams = new(ingestv1.PushRequest), map[pod]*ingestv1.Stream{}
	for s.now.Before(end) {
		if !s.released && !s.now.Before(s.release) {
			s.released = true
			s.deploy()
		}
		s.request()
		s.background()
		perSecond := 1.6 + 0.25*math.Sin(float64(s.now.Unix())/400) + 0.1*math.Sin(float64(s.now.Unix())/70)
		s.now = s.now.Add(time.Duration(s.rng.ExpFloat64() / perSecond * float64(time.Second)))
	}
	return s.push
}

// log adds a line, ms milliseconds after now, from one of the app's pods.
func (s *Shop) log(app string, ms int, level, line string) {
	p := pod{app, s.rng.IntN(podsPerApp)}
	stream := s.streams[p]
	if stream == nil {
		stream = &ingestv1.Stream{Labels: map[string]string{
			"service_name": app, "env": "demo", "pod": fmt.Sprintf("%s-%d", app, p.number),
		}}
		s.streams[p] = stream
		s.push.Streams = append(s.push.Streams, stream)
	}
	stream.Entries = append(stream.Entries, &ingestv1.Entry{
		Time: timestamppb.New(s.at(ms)), Line: line, Metadata: map[string]string{"detected_level": level},
	})
}

func (s *Shop) at(ms int) time.Time { return s.now.Add(time.Duration(ms) * time.Millisecond) }

func (s *Shop) chance(p float64) bool { return s.rng.Float64() < p }

func (s *Shop) pick(choices ...string) string { return choices[s.rng.IntN(len(choices))] }

// latency returns milliseconds with a long tail.
func (s *Shop) latency(median float64) int { return 1 + int(median*math.Exp(s.rng.NormFloat64()/2)) }
