// Bench loads the same generated logs into several log servers, one after
// another, and compares ingest cost, disk use, query times and query answers.
//
// A workload (workloads/*.json) describes the logs and the queries. Each server
// is started from a command line, loaded, flushed, left until idle, restarted so
// that nothing remains in its memory, and queried with result caches off and
// other needles on each run. The run fails if the servers' answers differ.
// It reads /proc, so it measures only on Linux.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	workloadName = flag.String("workload", "mixed", "the logs and queries to use: a built-in workload's name, or a JSON file")
	corpusDir    = flag.String("corpus", "", "a folder of Loghub's *_2k.log samples to mix in; without it, generated lines stand in")
	lineCount    = flag.Int("lines", 10_000_000, "how many lines to generate")
	randomSeed   = flag.Uint64("seed", 1, "seed of the generator")
	queryRuns    = flag.Int("runs", 5, "runs of each query; the median is reported")
	jsonPath     = flag.String("json", "", "also write the figures to this file")
	chartPath    = flag.String("chart", "", "also draw the query times in this SVG file")
	appCount     = flag.Int("apps", 0, "deal the lines out to this many apps")
	streamCount  = flag.Int("streams", 200_000, "with -apps: about how many streams there are in all")
	scenarioName = flag.String("scenario", "", "instead of comparing servers, put one Kerf through interfaces, dashboard, soak or neighbour")
	soakTime     = flag.Duration("soak-time", 10*time.Minute, "how long the soak lasts")
	soakLines    = flag.Int("soak-lines", 150_000, "lines a second in the soak")
	soakQueries  = flag.Int("soak-queries", 10, "queries a second in the soak")
	dumpDir      = flag.String("dump", "", "also write the push requests to this folder, for profiling")

	neighbourTime    = flag.Duration("neighbour-time", 20*time.Second, "how long each of the neighbour scenario's three phases lasts in all")
	neighbourLimits  = flag.String("neighbour-limits", `{"bytesPerSecond":10485760,"queriesPerSecond":20,"concurrentQueries":1}`, "the flooding tenant's limits, as UpdateLimits takes them")
	neighbourQueries = flag.Int("neighbour-queries", 100, "small queries a second in the neighbour scenario")
)

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] 'NAME=COMMAND with {dir} and {port}'...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(servers []string) error {
	if *lineCount < 1 || *queryRuns < 1 || *neighbourQueries < 1 {
		return errors.New("-lines, -runs and -neighbour-queries must be above zero")
	}
	w, err := readWorkload(*workloadName, *corpusDir)
	if err != nil {
		return err
	}
	if *appCount > 0 {
		w.spread(*appCount, *streamCount)
	}
	d, err := generate(w, *lineCount, *randomSeed)
	if err != nil {
		return err
	}
	log.Printf("generated %d lines, %.0f MB, in %d requests", d.Lines, float64(d.Bytes)/1e6, len(d.Requests))
	if *dumpDir != "" {
		if err := dump(d, *dumpDir); err != nil {
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "kerf-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if *scenarioName != "" {
		return runScenario(*scenarioName, servers, scratch, w, d)
	}
	results, err := measureAll(servers, scratch, w, d)
	if err != nil || len(results) == 0 {
		return err
	}
	if !report(os.Stdout, w, d, results) {
		err = errors.New("a query failed, or the servers' answers differ")
	}
	if *chartPath != "" {
		err = errors.Join(err, os.WriteFile(*chartPath, chart(w, results), 0o644))
	}
	if *jsonPath != "" {
		err = errors.Join(err, save(results, *jsonPath))
	}
	return err
}

// runScenario puts the first server through a scenario.
func runScenario(name string, servers []string, scratch string, w *Workload, d *Dataset) error {
	scenario := map[string]func(*server, *Workload, *Dataset) error{"interfaces": timeInterfaces, "dashboard": timeDashboard, "soak": soak, "neighbour": neighbour}[name]
	if scenario == nil || len(servers) == 0 {
		return errors.New("-scenario takes interfaces, dashboard, soak or neighbour, and a server")
	}
	_, command, _ := strings.Cut(servers[0], "=")
	s, err := startServer(lokiDialect, command, filepath.Join(scratch, name))
	if err != nil {
		return err
	}
	defer s.stop()
	return scenario(s, w, d)
}

func measureAll(servers []string, scratch string, w *Workload, d *Dataset) ([]*Result, error) {
	var results []*Result
	for i, server := range servers {
		name, command, _ := strings.Cut(server, "=")
		result, err := measure(name, command, filepath.Join(scratch, fmt.Sprint(i)), w, d, *queryRuns)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		results = append(results, result)
	}
	return results, nil
}

func dump(d *Dataset, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for i, request := range d.Requests {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%06d.push", i)), request, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func save(results []*Result, path string) error {
	text, err := json.MarshalIndent(results, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
