package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/kerflog/kerf/internal/tenant"
)

const (
	noisyTenant  = "noisy"
	floodPushers = 4
	floodReaders = 16
	// The phases alternate, so that a change in the machine's load falls on all alike.
	neighbourRounds = 5
)

// neighbour times one tenant's small queries while another floods ingest and
// queries: first without limits, then with those of -neighbour-limits. Both
// tenants hold the whole data set. The flood sends its next request as soon as
// the last is answered, or after the wait that a refusal asks for, as shippers do.
func neighbour(s *server, w *Workload, d *Dataset) error {
	f := &flood{server: s, workload: w, data: d, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: floodPushers + floodReaders}}}
	for i := range d.Requests {
		if err := f.push(i); err != nil {
			return err
		}
	}
	if err := s.load(d.Requests); err != nil {
		return err
	}
	const noLimits = `{"bytesPerSecond":0,"queriesPerSecond":0,"concurrentQueries":0}`
	phases := []struct {
		name, limits string
		times        series
		served       int64
	}{{name: "alone"}, {name: "beside a flood", limits: noLimits}, {name: "beside a flood with limits", limits: *neighbourLimits}}
	for range neighbourRounds {
		for i := range phases {
			p := &phases[i]
			s.settle()
			before, end := f.served.Load(), time.Now().Add(*neighbourTime/neighbourRounds)
			wait, err := f.start(p.limits, end)
			if err != nil {
				return err
			}
			s.askSmall(w.Queries[0], d, end, &p.times)
			if err := errors.Join(wait(), p.times.err); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			p.served += f.served.Load() - before
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "%s\tqueries\tmedian, ms\tP99, ms\tP99 against alone\tflood's requests served\n", w.Queries[0].Name)
	for i := range phases {
		ms := phases[i].times.millis
		fmt.Fprintf(table, "%s\t%d\t%.1f\t%.1f\t%.2fx\t%d\n", phases[i].name, len(ms), quantile(ms, 0.5), quantile(ms, 0.99),
			quantile(ms, 0.99)/quantile(phases[0].times.millis, 0.99), phases[i].served)
	}
	return nil
}

// askSmall asks a query at a steady rate, with caches off. Each timing counts
// from when its request was due, so that a stall cannot hide.
func (s *server) askSmall(q Query, d *Dataset, end time.Time, into *series) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for due := time.Now(); due.Before(end); due = due.Add(time.Second / time.Duration(*neighbourQueries)) {
		time.Sleep(time.Until(due))
		wg.Go(func() {
			_, err := s.call(http.MethodGet, s.request(q, q.start(d.Start, d.End), d.End), noCache, nil)
			into.record(due, err)
		})
	}
}

// A flood is the noisy tenant.
type flood struct {
	*server
	workload     *Workload
	data         *Dataset
	client       *http.Client
	next, served atomic.Int64
}

// start sets the tenant's limits and floods until end. Without limits given, it does nothing.
func (f *flood) start(limits string, end time.Time) (wait func() error, err error) {
	var wg sync.WaitGroup
	errs := make([]error, floodPushers+floodReaders)
	wait = func() error {
		wg.Wait()
		return errors.Join(errs...)
	}
	if limits == "" {
		return wait, nil
	}
	if err := f.send(http.MethodPost, "/kerf.admin.v1.SettingsService/UpdateLimits", "application/json", `{"limits":`+limits+`}`); err != nil {
		return nil, err
	}
	for worker := range errs {
		do := f.ask
		if worker < floodPushers {
			do = f.push
		}
		wg.Go(func() {
			for errs[worker] == nil && time.Now().Before(end) {
				errs[worker] = do(int(f.next.Add(1)))
			}
		})
	}
	return wait, nil
}

func (f *flood) push(n int) error {
	return f.send(http.MethodPost, f.pushPath, "application/x-protobuf", string(f.data.Requests[n%len(f.data.Requests)]))
}

func (f *flood) ask(n int) error {
	d, queries := f.data, f.workload.Queries
	q := queries[n%len(queries)].forRun(d, n/len(queries))
	return f.send(http.MethodGet, f.request(q, q.start(d.Start, d.End), d.End), "", "")
}

// send makes one attempt, and sits out the wait if it is told to come back.
func (f *flood) send(method, path, contentType, body string) error {
	request, err := http.NewRequest(method, f.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = noCache.Clone()
	request.Header.Set(tenant.Header, noisyTenant)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Idempotency-Key", rand.Text()) // or a push sent again would be dropped as a retry
	response, err := f.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
		time.Sleep(time.Duration(seconds) * time.Second)
		return err
	}
	if f.served.Add(1); response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %.300s", response.Status, answer)
	}
	return err
}
