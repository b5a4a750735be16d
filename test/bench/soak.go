package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"
)

// A series collects timings, and the first failure, from many goroutines.
type series struct {
	mu     sync.Mutex
	millis []float64
	err    error
}

func (s *series) record(began time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.millis = append(s.millis, millisSince(began)); s.err == nil {
		s.err = err
	}
}

func (s *series) print(name string) {
	if len(s.millis) > 0 {
		fmt.Printf("%s: %d, median %.1f ms, P99 %.1f ms, worst %.1f ms\n", name, len(s.millis), quantile(s.millis, 0.5), quantile(s.millis, 0.99), quantile(s.millis, 1))
	}
}

// soak stores the data set, then pushes new lines at a steady rate while the
// workload's queries run in turn over everything, with caches off. Each timing
// counts from when its request was due, so that a stall cannot hide.
func soak(s *server, w *Workload, d *Dataset) error {
	if err := s.load(d.Requests); err != nil {
		return err
	}
	d.Requests = nil
	live, err := newGenerator(w, *randomSeed+1)
	if err != nil {
		return err
	}
	log.Printf("loaded; soaking for %s", *soakTime)
	peak, start, cpu := s.watchMemory(), time.Now(), s.cpuTicks()
	end := start.Add(*soakTime)
	var pushes, queries, sightings series
	var wg sync.WaitGroup
	every := func(period time.Duration, into *series, do func(n int, due time.Time) error) {
		for n, due := 0, start; due.Before(end); n, due = n+1, due.Add(period) {
			time.Sleep(time.Until(due))
			wg.Go(func() { into.record(due, do(n, due)) })
		}
	}
	wg.Go(func() {
		every(time.Second/time.Duration(*soakQueries), &queries, func(n int, due time.Time) error {
			q := w.Queries[n%len(w.Queries)].forRun(d, n/len(w.Queries))
			_, err := s.call(http.MethodGet, s.request(q, q.start(d.Start, due), due), noCache, nil)
			return err
		})
	})
	wg.Go(func() { every(time.Second, &sightings, s.pushAndSee) })
	live.requests(start, end, int(soakTime.Seconds())**soakLines, func(request []byte, due time.Time) {
		time.Sleep(time.Until(due))
		wg.Go(func() { pushes.record(due, s.push(request)) })
	})
	wg.Wait()

	fmt.Printf("%.0f MB stored, then %d lines a second for %s: %.2f cores, peak %.0f MB\n",
		float64(d.Bytes)/1e6, *soakLines, *soakTime, float64(s.cpuTicks()-cpu)/100/time.Since(start).Seconds(), peak())
	pushes.print("pushes")
	queries.print("queries")
	sightings.print("lines from push to visible")
	return errors.Join(pushes.err, queries.err, sightings.err)
}

// pushAndSee pushes one line, and fails unless a query soon finds it.
func (s *server) pushAndSee(n int, at time.Time) error {
	line := fmt.Sprintf("probe %d.", n)
	if err := s.pushLine("probe", at, line); err != nil {
		return err
	}
	for range 1000 {
		body, err := s.call(http.MethodGet, s.request(Query{LogQL: `{app="probe"}`}, at, at.Add(1)), nil, nil)
		if err != nil || bytes.Contains(body, []byte(line)) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("%q never became visible", line)
}

func (s *server) pushLine(app string, at time.Time, line string) error {
	body := lokiJSON([]stream{{map[string]string{"app": app, "env": "prod"}, []record{{at: at, line: line}}}})
	_, err := s.call(http.MethodPost, s.pushPath, http.Header{"Content-Type": {"application/json"}}, body)
	return err
}
