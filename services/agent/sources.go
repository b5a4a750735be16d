package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kerflog/kerf/services/agent/internal/follow"
	"github.com/kerflog/kerf/services/agent/internal/journald"
	"github.com/kerflog/kerf/services/agent/internal/kube"
	"github.com/kerflog/kerf/services/agent/internal/promtail"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// A source reads until its context ends.
type source func(context.Context)

// sources sets up everything that the jobs read.
func (a *Agent) sources(state *spool.Spool, out *spool.Writer, files *follow.Follower) ([]source, error) {
	list := []source{files.Run}
	origin := 0 // numbers the givers of targets, in the order of the file
	for _, j := range a.jobs {
		if len(j.static) == 0 && len(j.Kubernetes) == 0 && j.Journal == nil {
			a.log.Warn("a job has nothing to read: no target has a "+pathLabel, "job", j.Name)
		}
		origin++
		files.SetTargets(origin, j.static)
		for _, config := range j.Kubernetes {
			watchers, err := kube.NewWatchers(config, j.node(a.cfg.Node), a.log)
			if err != nil {
				return nil, j.blame(fmt.Errorf("kubernetes_sd_configs: %w", err))
			}
			for _, w := range watchers {
				origin++
				list = append(list, a.podSource(j, w, files, origin))
			}
		}
		if j.Journal != nil {
			if err := j.Journal.Validate(); err != nil {
				return nil, j.blame(fmt.Errorf("journal: %w", err))
			}
			r := &journald.Reader{Config: *j.Journal, Job: j.Name, Pipeline: j.pipeline, Stream: j.stream, Out: out, Log: a.log}
			list = append(list, func(ctx context.Context) { r.Run(ctx, state.Positions()) })
		}
	}
	return list, nil
}

func (a *Agent) podSource(j *job, w *kube.Watcher, files *follow.Follower, origin int) source {
	update := func(containers []map[string]string) {
		var targets []follow.Target
		for _, discovered := range containers {
			if target, ok, err := j.target(discovered); ok {
				targets = append(targets, target)
			} else if err != nil {
				a.log.Warn("a container's logs cannot be followed", "error", j.blame(err))
			}
		}
		files.SetTargets(origin, targets)
	}
	return func(ctx context.Context) { w.Run(ctx, update) }
}

// importPositions returns Promtail's positions, if this is the first start and it left any.
func (a *Agent) importPositions(state *spool.Spool) follow.Imported {
	path := a.settings.Positions.Filename
	if path == "" || !state.Fresh() {
		return follow.Imported{}
	}
	imported, err := promtail.Positions(path)
	if err == nil {
		a.log.Info("starting where Promtail stopped", "positions", path, "files", len(imported.Offsets))
	} else if !errors.Is(err, os.ErrNotExist) {
		a.log.Warn("cannot read Promtail's positions: reading files from their start", "error", err)
	}
	return imported
}

// chosenJob returns the job of --stdin and --dry-run.
func (a *Agent) chosenJob() (*job, error) {
	i := slices.IndexFunc(a.jobs, func(j *job) bool { return a.cfg.Job == "" || j.Name == a.cfg.Job })
	if i < 0 {
		return nil, fmt.Errorf("no job is named %q", a.cfg.Job)
	}
	return a.jobs[i], nil
}
