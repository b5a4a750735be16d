// Package agent ships log lines to Kerf, each once.
//
//	files, pods, journal, stdin -> pipeline -> spool (disk) -> gateway or Kafka
//
// Sources write their entries and their positions to the spool in one step, and
// one sender empties it in order. The promise rests on three packages under
// internal: follow knows a file again after any rotation, spool makes a crash
// repeat nothing, and deliver sends the same bytes until they are acknowledged.
package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/services/agent/internal/deliver"
	"github.com/kerflog/kerf/services/agent/internal/follow"
	"github.com/kerflog/kerf/services/agent/internal/promtail"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// stopGrace is how long a stopping agent goes on sending. The rest waits on disk for the next start.
const stopGrace = 2 * time.Second

// Deps is what an Agent needs from its process.
type Deps struct {
	Logger *slog.Logger
	Meter  metric.Meter
	Stdin  io.Reader
	Stdout io.Writer // for a dry run
}

// An Agent is a checked configuration, ready to run once.
type Agent struct {
	cfg      Config
	deps     Deps
	log      *slog.Logger
	settings *promtail.File
	jobs     []*job
}

// New reads and checks the configuration.
func New(cfg Config, deps Deps) (a *Agent, err error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	a = &Agent{cfg: cfg, deps: deps, log: deps.Logger}
	if a.settings, err = cfg.settings(); err != nil {
		return nil, err
	}
	for _, note := range a.settings.Notes {
		a.log.Warn("a setting has no effect", "setting", note)
	}
	if a.jobs, err = compileJobs(a.settings, a.log); err != nil {
		return nil, err
	}
	return a, nil
}

// ListenAddr returns where the configuration wants metrics served, or "".
func (a *Agent) ListenAddr() string {
	if a.cfg.DryRun {
		return ""
	}
	return a.cfg.listenAddr(a.settings)
}

// Run ships until ctx ends or, when reading standard input, until all of it is delivered.
func (a *Agent) Run(ctx context.Context) (err error) {
	if a.cfg.DryRun {
		return a.dryRun(ctx)
	}
	to, err := a.destination()
	if err != nil {
		return err
	}
	defer to.close()
	state, err := spool.Open(cmp.Or(a.cfg.StateDir, a.settings.Positions.Filename+".kerf"), a.cfg.BufferMiB<<20, a.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()

	client := a.settings.Client
	out := spool.NewWriter(state, client.BatchSize, to.maxLine)
	files := follow.New(state, out, a.importPositions(state), a.log)
	sender := &deliver.Sender{Spool: state, Receiver: to.Receiver, Timeout: client.Timeout, Log: a.log}
	if err := observe(a.deps.Meter, out, files, sender); err != nil {
		return err
	}
	if a.cfg.readsStdin() {
		return a.ship(ctx, out, sender, func(ctx context.Context) error { return a.shipStdin(ctx, out) })
	}
	sources, err := a.sources(state, out, files)
	if err != nil {
		return err
	}
	a.log.Info("started", "jobs", len(a.jobs), "state_dir", state.Dir())
	return a.ship(ctx, out, sender, func(ctx context.Context) error {
		var running sync.WaitGroup
		for _, run := range sources {
			running.Go(func() { run(ctx) })
		}
		running.Wait()
		return nil
	})
}

// ship sends what read gives, until it returns and the buffer is empty, or until stopGrace after ctx ends.
func (a *Agent) ship(ctx context.Context, out *spool.Writer, sender *deliver.Sender, read func(context.Context) error) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, stopSending) })()
	reading, stopReading := context.WithCancel(ctx)
	var running sync.WaitGroup
	var sendErr error
	running.Go(func() {
		defer stopReading()
		defer stopSending()
		sendErr = sender.Run(sending)
	})
	running.Go(func() { out.Run(reading, a.settings.Client.BatchWait) })

	err := read(reading)
	stopReading()
	err = errors.Join(err, out.Flush())
	if sender.Spool.Drained(sending) != nil {
		bytes, _ := sender.Spool.Size()
		a.log.Warn("stopping with batches that are not yet acknowledged; the next start sends them", "bytes", bytes)
	}
	stopSending()
	running.Wait()
	return errors.Join(err, sendErr)
}
