package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"
)

// report prints every figure, and for each later server how many times better the
// first one is. It returns whether all servers answered every query, and alike.
func report(out io.Writer, w *Workload, d *Dataset, results []*Result) (agreed bool) {
	fmt.Fprintf(out, "%d lines, %.0f MB\n", d.Lines, float64(d.Bytes)/1e6)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, r := range results {
		fmt.Fprintf(table, "\t%s", r.Name)
	}
	fmt.Fprintln(table, "\t")
	row := func(title, note string, figure func(*Result) float64) {
		fmt.Fprint(table, title)
		for i, r := range results {
			fmt.Fprintf(table, "\t%.1f", figure(r))
			if i > 0 {
				fmt.Fprintf(table, " (%.2fx)", figure(r)/figure(results[0]))
			}
		}
		fmt.Fprintf(table, "\t%s\n", note)
	}
	row("ingest, s", "", func(r *Result) float64 { return r.IngestSeconds })
	row("ingest, CPU s", "", func(r *Result) float64 { return r.IngestCPU })
	row("ingest, peak MB", "", func(r *Result) float64 { return r.IngestMB })
	row("disk, MB", "", func(r *Result) float64 { return r.DiskMB })
	row("query, peak MB", "", func(r *Result) float64 { return r.QueryMB })
	agreed = true
	for i, q := range w.Queries {
		note := disagreement(q, i, results)
		agreed = agreed && note == ""
		row(q.Name+", ms", note, func(r *Result) float64 { return r.Queries[i].Millis })
	}
	row("geometric mean, ms", "", func(r *Result) float64 {
		sum := 0.0
		for _, q := range r.Queries {
			sum += math.Log(q.Millis)
		}
		return math.Exp(sum / float64(len(r.Queries)))
	})
	return agreed
}

func disagreement(q Query, i int, results []*Result) string {
	tolerance := 1e-9
	if q.Approximate {
		tolerance = 0.15 // servers interpolate quantiles differently
	}
	want := results[0].Queries[i].Digests
	for _, r := range results {
		got := r.Queries[i]
		if got.Err != "" {
			return fmt.Sprintf("FAILED on %s: %.120s", r.Name, got.Err)
		}
		for run := range min(len(want), len(got.Digests)) {
			if math.Abs(got.Digests[run]-want[run]) > tolerance*math.Abs(want[run]) {
				return fmt.Sprintf("ANSWERS DIFFER: %v on %s, %v on %s", want[run], results[0].Name, got.Digests[run], r.Name)
			}
		}
	}
	return ""
}
