package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/tenant"
)

const (
	largeRequestParts = 5 // of the generator's 1 MB requests
	largeRequests     = 20
	smallRequests     = 300
	headRequests      = 20
)

var grpcClient = func() *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &http.Client{Timeout: time.Minute, Transport: transport}
}()

// timeInterfaces times every way in with small and large requests, and every way out on a head and on stripes.
func timeInterfaces(s *server, w *Workload, d *Dataset) error {
	if len(d.Requests) < largeRequests*largeRequestParts {
		return fmt.Errorf("the interfaces scenario needs at least %d MB of lines", largeRequests*largeRequestParts)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	if err := s.timePushes(table, d); err != nil {
		return err
	}
	fmt.Fprintln(table, "\nquery, geometric mean in ms\tLoki HTTP\tConnect protobuf\tConnect JSON\tgRPC\tkerf query")
	// An idle head is soon sealed, so each query gets a head of its own.
	err := s.timeQueries(table, fmt.Sprintf("head of %d MB", headRequests), w, d, func(n int) (string, error) {
		name := fmt.Sprint("head", n)
		for _, request := range d.Requests[len(d.Requests)-headRequests:] {
			if err := s.post(name, protocols[0].path, protocols[0].contentType, request); err != nil {
				return "", err
			}
		}
		return name, nil
	})
	if err := errors.Join(err, s.load(d.Requests)); err != nil {
		return err
	}
	return s.timeQueries(table, "stripes", w, d, func(int) (string, error) { return tenant.Default, nil })
}

func (s *server) timePushes(table io.Writer, d *Dataset) error {
	var large [][]stream
	for parts := range slices.Chunk(d.Requests[:largeRequests*largeRequestParts], largeRequestParts) {
		var streams []stream
		for _, part := range parts {
			decoded, err := decodeRequest(part)
			if err != nil {
				return err
			}
			streams = append(streams, decoded...)
		}
		large = append(large, streams)
	}
	var small [][]stream
	for i := range smallRequests {
		from := large[i%len(large)][i/len(large)]
		small = append(small, []stream{{from.labels, from.records[:1]}})
	}

	fmt.Fprintln(table, "push, median in ms\t1 line\t5 MB of lines")
	for n, p := range protocols {
		fmt.Fprint(table, p.name)
		for _, requests := range [][][]stream{small, large} {
			var millis []float64
			for _, streams := range requests {
				body := p.encode(streams)
				began := time.Now()
				if err := s.post(fmt.Sprint("push", n), p.path, p.contentType, body); err != nil {
					return fmt.Errorf("%s: %w", p.name, err)
				}
				millis = append(millis, millisSince(began))
			}
			fmt.Fprintf(table, "\t%.2f", quantile(millis, 0.5))
		}
		fmt.Fprintln(table)
	}
	return s.flush()
}

// post sends one request of any protocol, and reads its answer without decoding it.
func (s *server) post(tenantName, path, contentType string, body []byte) error {
	request, err := http.NewRequest(http.MethodPost, s.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {contentType}, tenant.Header: {tenantName}}
	via := client
	if contentType == grpcType {
		via = grpcClient
	}
	response, err := via.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	if status := cmp.Or(response.Header.Get("Grpc-Status"), response.Trailer.Get("Grpc-Status"), "0"); response.StatusCode/100 != 2 || status != "0" {
		return fmt.Errorf("%s, gRPC status %s", response.Status, status)
	}
	return err
}

// timeQueries prints one row. Query number n runs for the tenant that prepare returns.
func (s *server) timeQueries(table io.Writer, title string, w *Workload, d *Dataset, prepare func(n int) (string, error)) error {
	var logSums [5]float64
	for n, q := range w.Queries {
		tenantName, err := prepare(n)
		if err != nil {
			return err
		}
		var millis [len(logSums)][]float64
		for run := range *queryRuns {
			for way, ask := range s.waysToAsk(tenantName, q.forRun(d, run), q.start(d.Start, d.End), d.End) {
				began := time.Now()
				if err := ask(); err != nil {
					return fmt.Errorf("%s: %w", q.Name, err)
				}
				millis[way] = append(millis[way], millisSince(began))
			}
		}
		for way := range logSums {
			logSums[way] += math.Log(quantile(millis[way], 0.5))
		}
	}
	fmt.Fprint(table, title)
	for _, sum := range logSums {
		fmt.Fprintf(table, "\t%.2f", math.Exp(sum/float64(len(w.Queries))))
	}
	fmt.Fprintln(table)
	return nil
}

func (s *server) waysToAsk(tenantName string, q Query, start, end time.Time) [5]func() error {
	step := time.Duration(q.StepSeconds) * time.Second
	m := &queryv1.QueryRequest{Query: q.LogQL, Start: timestamppb.New(start.Add(step)), End: timestamppb.New(end), Limit: 1000, NoCache: true}
	args := []string{"query", "--addr", s.url, "--tenant", tenantName, "--no-cache", "--limit", lineLimit,
		"--from", start.Add(step).Format(time.RFC3339Nano), "--to", end.Format(time.RFC3339Nano), q.LogQL}
	if m.Instant = step == end.Sub(start); m.GetInstant() {
		args = append(args, "--instant")
	} else if step > 0 {
		m.Step = fmt.Sprint(q.StepSeconds, "s")
		args = append(args, "--step", m.GetStep())
	}
	rpc := func(contentType string, body []byte) func() error {
		return func() error { return s.post(tenantName, queryv1connect.QueryServiceQueryProcedure, contentType, body) }
	}
	return [...]func() error{
		func() error {
			_, err := s.call(http.MethodGet, s.request(q, start, end), http.Header{"Cache-Control": noCache["Cache-Control"], tenant.Header: {tenantName}}, nil)
			return err
		},
		rpc("application/proto", must(proto.Marshal(m))),
		rpc("application/json", must(protojson.Marshal(m))),
		rpc(grpcType, grpcFrame(m)),
		func() error {
			var complaint strings.Builder
			cmd := exec.Command(fmt.Sprintf("/proc/%d/exe", s.cmd.Process.Pid), args...)
			if cmd.Stderr = &complaint; cmd.Run() != nil {
				return fmt.Errorf("kerf query: %s", &complaint)
			}
			return nil
		},
	}
}
