package agent

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/agent/internal/charset"
	"github.com/kerflog/kerf/services/agent/internal/follow"
	"github.com/kerflog/kerf/services/agent/internal/pipeline"
	"github.com/kerflog/kerf/services/agent/internal/promtail"
	"github.com/kerflog/kerf/services/agent/internal/relabel"
)

// The labels by which a target says what to read, and on which node.
const (
	pathLabel    = "__path__"
	excludeLabel = "__path_exclude__"
	hostLabel    = "__host__"
)

// A job is a compiled item of scrape_configs.
type job struct {
	promtail.Job
	pipeline *pipeline.Pipeline
	rules    relabel.Rules
	charset  charset.Charset
	external labels.Set
	static   []follow.Target
}

func compileJobs(file *promtail.File, log *slog.Logger) ([]*job, error) {
	if len(file.Jobs) == 0 {
		return nil, errors.New("there are no scrape_configs, and so nothing to read")
	}
	for name := range file.Client.ExternalLabels {
		if err := pipeline.CheckLabelName(name); err != nil {
			return nil, err
		}
	}
	var jobs []*job
	for _, config := range file.Jobs {
		// The name is the key of a journal's position.
		if slices.ContainsFunc(jobs, func(j *job) bool { return j.Name == config.Name }) {
			return nil, fmt.Errorf("two jobs are named %q", config.Name)
		}
		j := &job{Job: config, external: labels.FromMap(file.Client.ExternalLabels)}
		if err := j.compile(log); err != nil {
			return nil, j.blame(err)
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

func (j *job) compile(log *slog.Logger) (err error) {
	if j.charset, err = charset.Named(j.Encoding); err != nil {
		return err
	}
	if j.rules, err = relabel.Compile(j.Relabel); err != nil {
		return err
	}
	if j.pipeline, err = pipeline.Compile(j.Stages, log); err != nil {
		return err
	}
	for _, static := range j.Static {
		target, ok, err := j.target(staticLabels(static))
		if err != nil {
			return err
		} else if ok {
			j.static = append(j.static, target)
		}
	}
	return nil
}

// blame names the job in an error, unless it stands for the flags.
func (j *job) blame(err error) error {
	if j.Name == "" {
		return err
	}
	return fmt.Errorf("job %s: %w", j.Name, err)
}

func staticLabels(static promtail.Static) map[string]string {
	set := map[string]string{"__address__": cmp.Or(static.Targets...)}
	maps.Copy(set, static.Labels)
	return set
}

// stream relabels set in place, and returns the labels to ship and whether to ship at all.
func (j *job) stream(set map[string]string) (labels.Set, bool) {
	keep := j.rules.Apply(set)
	return j.external.Merge(relabel.Public(set)), keep
}

// target relabels a discovered target, and reports whether it has files to follow.
func (j *job) target(discovered map[string]string) (t follow.Target, ok bool, err error) {
	set := maps.Clone(discovered)
	t = follow.Target{Charset: j.charset, Pipeline: j.pipeline}
	if t.Labels, ok = j.stream(set); !ok || set[pathLabel] == "" {
		return t, false, nil
	}
	if t.Pattern, err = follow.Pattern(set[pathLabel]); err == nil && set[excludeLabel] != "" {
		t.Exclude, err = follow.Pattern(set[excludeLabel])
	}
	return t, err == nil, err
}

// ownStream returns the labels of lines that come from no target: those of the first static one.
func (j *job) ownStream() labels.Set {
	if len(j.Static) == 0 {
		return j.external
	}
	stream, _ := j.stream(staticLabels(j.Static[0]))
	return stream
}

// node returns the Kubernetes node to restrict discovery to. A Promtail job
// asks for that by setting __host__, which is compared with $HOSTNAME.
func (j *job) node(flag string) string {
	if flag != "" || !slices.ContainsFunc(j.Relabel, func(c relabel.Config) bool { return c.TargetLabel == hostLabel }) {
		return flag
	}
	hostname, _ := os.Hostname() // without one, all nodes are watched
	return cmp.Or(os.Getenv("HOSTNAME"), hostname)
}
