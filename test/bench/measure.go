package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const connections = 4

// A Result is everything measured of one server. Smaller is better throughout.
type Result struct {
	Name          string
	IngestSeconds float64 // first push until the flush returns
	IngestCPU     float64 // seconds, background work and shutdown included
	IngestMB      float64
	DiskMB        float64
	QueryMB       float64
	Queries       []QueryResult
}

// A QueryResult holds one query's median time and the digest of each run's answer.
type QueryResult struct {
	Millis  float64
	Digests []float64
	Err     string
}

// measure loads a fresh server, restarts it so that nothing is left in its memory, and queries it.
func measure(name, command, dir string, w *Workload, d *Dataset, runs int) (*Result, error) {
	kind := dialectOf(name)
	r := &Result{Name: name}
	s, err := startServer(kind, command, dir)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	bodies, err := kind.bodies(d)
	if err != nil {
		return nil, err
	}
	peak, began := s.watchMemory(), time.Now()
	if err := s.load(bodies); err != nil {
		return nil, fmt.Errorf("loading: %w", err)
	}
	r.IngestSeconds = time.Since(began).Seconds()
	s.settle()
	r.IngestMB, r.IngestCPU = peak(), s.stop().Seconds()
	if r.DiskMB, err = diskMB(dir); err != nil {
		return nil, err
	}
	log.Printf("%s: loaded in %.1f s, %.1f CPU s, %.0f MB on disk", name, r.IngestSeconds, r.IngestCPU, r.DiskMB)

	if s, err = startServer(kind, command, dir); err != nil {
		return nil, err
	}
	defer s.stop()
	s.settle()
	peak = s.watchMemory()
	for _, q := range w.Queries {
		result := s.time(q, d, runs)
		log.Printf("%s: %s: %.1f ms %s", name, q.Name, result.Millis, result.Err)
		r.Queries = append(r.Queries, result)
	}
	r.QueryMB = peak()
	return r, nil
}

func (kind dialect) bodies(d *Dataset) (bodies [][]byte, err error) {
	if bodies = slices.Clone(d.Requests); kind.convert != nil {
		for i := 0; i < len(bodies) && err == nil; i++ {
			bodies[i], err = kind.convert(bodies[i])
		}
	}
	return bodies, err
}

func (s *server) push(body []byte) error {
	_, err := s.call(http.MethodPost, s.pushPath, http.Header{"Content-Type": {"application/x-protobuf"}}, body)
	return err
}

func (s *server) flush() error {
	_, err := s.call(http.MethodPost, s.flushPath, nil, nil)
	return err
}

func (s *server) load(bodies [][]byte) error {
	var next atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, connections)
	for c := range connections {
		wg.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(bodies)) && errs[c] == nil; i = next.Add(1) - 1 {
				errs[c] = s.push(bodies[i])
			}
		})
	}
	wg.Wait()
	return errors.Join(append(errs, s.flush())...)
}

// time runs a query with result caches off, and with other needles on every run.
func (s *server) time(q Query, d *Dataset, runs int) (result QueryResult) {
	const slowMillis = 5000 // a run this slow is not repeated
	var millis []float64
	for run := 0; run < runs && (run == 0 || millis[run-1] < slowMillis); run++ {
		path, began := s.request(q.forRun(d, run), q.start(d.Start, d.End), d.End), time.Now()
		body, err := s.call(http.MethodGet, path, noCache, nil)
		millis = append(millis, millisSince(began))
		var digest float64
		if err == nil {
			digest, err = s.digest(q, body)
		}
		if err != nil {
			return QueryResult{Err: err.Error()}
		}
		result.Digests = append(result.Digests, digest)
	}
	result.Millis = quantile(millis, 0.5)
	return result
}

var noCache = http.Header{"Cache-Control": {"no-cache"}}

func millisSince(began time.Time) float64 { return time.Since(began).Seconds() * 1000 }

// quantile sorts values.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}

// forRun returns the query with one run's needles.
func (q Query) forRun(d *Dataset, run int) Query {
	q.LogQL, q.LogsQL, q.ClickHouse = fillNeedles(q.LogQL, d, run), fillNeedles(q.LogsQL, d, run), fillNeedles(q.ClickHouse, d, run)
	return q
}

// start returns where the query begins in data that covers the given range.
func (q Query) start(start, end time.Time) time.Time {
	if q.LastMinutes > 0 {
		return end.Add(-time.Duration(q.LastMinutes) * time.Minute)
	}
	return start
}

func fillNeedles(query string, d *Dataset, run int) string {
	return placeholder.ReplaceAllStringFunc(query, func(match string) string {
		m := placeholder.FindStringSubmatch(match)
		samples := d.Samples[m[1]]
		if len(samples) == 0 { // too few lines for any to hold it
			return m[1]
		}
		needle := samples[run%len(samples)]
		if m[2] != "" {
			return needle[len(needle)/4 : len(needle)*3/4]
		}
		return needle
	})
}
