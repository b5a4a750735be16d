// Kerf-agent ships files, pod logs, the journal or standard input to Kerf.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/kerflog/kerf/internal/build"
	"github.com/kerflog/kerf/internal/telemetry"
	"github.com/kerflog/kerf/services/agent"
)

const (
	exitFailed, exitBadUsage = 1, 2
	gcPercent                = 40
)

type flags struct {
	Agent   agent.Config     `embed:""`
	Log     telemetry.Config `embed:"" group:"Own log"`
	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	// The hot path makes no garbage, so a tighter heap costs next to nothing.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	var f flags
	parser := kong.Must(&f, kong.Name("kerf-agent"), kong.Vars{"version": "kerf-agent " + build.Version},
		kong.Description("Ships each log line to Kerf once.\n\n"+
			"\tkerf-agent --app NAME --state-dir DIR GLOB...\n\tkerf-agent --config FILE"))
	if _, err := parser.Parse(os.Args[1:]); err != nil {
		exit(exitBadUsage, err)
	}
	meter, metrics, err := telemetry.NewMetrics()
	if err != nil {
		exit(exitFailed, err)
	}
	a, err := agent.New(f.Agent, agent.Deps{Logger: f.Log.Logger(os.Stderr), Meter: meter, Stdin: os.Stdin, Stdout: os.Stdout})
	if err != nil {
		exit(exitBadUsage, err)
	}
	if err := run(a, metrics); err != nil {
		exit(exitFailed, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "kerf-agent:", err)
	os.Exit(code)
}

func run(a *agent.Agent, metrics http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if a.ListenAddr() == "" {
		return a.Run(ctx)
	}
	listener, err := net.Listen("tcp", a.ListenAddr())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ready") })
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // until Close; shipping does not depend on it
	err = a.Run(ctx)
	return errors.Join(err, server.Close())
}
