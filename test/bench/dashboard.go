package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"text/tabwriter"
	"time"
)

// timeDashboard asks each range query, with caches on, as a dashboard does:
// once, again, slid by a step, and after a late line has come. Each answer must
// equal the one with caches off.
func timeDashboard(s *server, w *Workload, d *Dataset) error {
	if err := s.load(d.Requests); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "ms (lines read)\tfirst\tagain\tslid by a step\tafter a late line")
	for _, q := range w.Queries {
		step := time.Duration(q.StepSeconds) * time.Second
		if step == 0 || step > time.Hour {
			continue
		}
		fmt.Fprint(table, q.Name)
		for round, slide := range []time.Duration{0, 0, step, step} {
			if round == 3 {
				if err := s.pushLine("edge", d.End.Add(-2*time.Hour), `late: "failed" 500 timed out ?city=x `+q.Name); err != nil {
					return err
				}
			}
			millis, lines, err := s.askCached(q, d.Start.Add(slide), d.End.Add(slide-step))
			if err != nil {
				return fmt.Errorf("%s: %w", q.Name, err)
			}
			fmt.Fprintf(table, "\t%.1f (%d)", millis, lines)
		}
		fmt.Fprintln(table)
	}
	return nil
}

func (s *server) askCached(q Query, start, end time.Time) (millis float64, lines int64, err error) {
	var answers [2]struct {
		Data struct {
			Result json.RawMessage
			Stats  struct {
				Summary struct{ TotalLinesProcessed int64 }
			}
		}
	}
	for i, header := range []http.Header{nil, noCache} {
		began := time.Now()
		body, err := s.call(http.MethodGet, s.request(q, start, end), header, nil)
		if i == 0 {
			millis = millisSince(began)
		}
		if err := errors.Join(err, json.Unmarshal(body, &answers[i])); err != nil {
			return 0, 0, err
		}
	}
	if string(answers[0].Data.Result) != string(answers[1].Data.Result) {
		err = errors.New("the answer with caches on differs from the one without")
	}
	return millis, answers[0].Data.Stats.Summary.TotalLinesProcessed, err
}
