// Package cli is the kerf command line: one file for each command.
//
// A command is a struct whose tagged fields are its flags, with a method
// Run(context.Context, *Console) error. The error's [fault.Kind] picks the exit code.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/kerflog/kerf/cmd/internal/config"
	"github.com/kerflog/kerf/internal/fault"
)

type commands struct {
	Serve       serveCmd       `cmd:"" help:"Run the server."`
	Push        pushCmd        `cmd:"" help:"Send files, or standard input, to a server."`
	Demo        demoCmd        `cmd:"" help:"Send sample logs, with an incident to find, to a server."`
	Query       queryCmd       `cmd:"" help:"Run a LogQL query."`
	Tail        tailCmd        `cmd:"" help:"Print a log query's lines as they arrive."`
	Labels      labelsCmd      `cmd:"" help:"List label names, or one label's values."`
	Series      seriesCmd      `cmd:"" help:"List streams."`
	Explain     explainCmd     `cmd:"" help:"Run a query and show how it was answered."`
	Export      exportCmd      `cmd:"" set:"format=jsonl" help:"Print all of a log query's lines, oldest first."`
	Rules       rulesCmd       `cmd:"" help:"Check, apply and test alerting and recording rules."`
	Status      statusCmd      `cmd:"" help:"Show the nodes, the partitions and their lag."`
	Token       tokenCmd       `cmd:"" help:"Make, list and revoke tokens."`
	Settings    settingsCmd    `cmd:"" help:"Show or change quotas and limits."`
	Usage       usageCmd       `cmd:"" help:"Show what tenants and apps use."`
	Edit        editCmd        `cmd:"" help:"Delete or change stored lines."`
	Retention   retentionCmd   `cmd:"" help:"Show or set how long logs are kept."`
	Backup      backupCmd      `cmd:"" help:"Copy the logs and the catalog, also while the server runs."`
	Restore     restoreCmd     `cmd:"" help:"Fill empty storage from a backup."`
	Verify      verifyCmd      `cmd:"" help:"Check every stored byte."`
	Rebuild     rebuildCmd     `cmd:"" help:"Make a lost catalog again from the stripes."`
	Completions completionsCmd `cmd:"" help:"Print a shell's completion script."`
	Complete    completeCmd    `cmd:"" hidden:""`
	Version     versionCmd     `cmd:"" help:"Print the version."`
}

// A Console is a command's standard streams.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
}

// The exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitBadRequest  = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitEmpty       = 5
	exitInterrupted = 130
)

// Main runs the process's command line and exits.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	paceCollector(ctx)
	os.Exit(run(ctx, os.Args[1:], &Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func run(ctx context.Context, args []string, console *Console) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	helped := false
	parsed, err := newParser(console, kong.Exit(func(int) { helped = true })).Parse(args)
	switch {
	case helped:
		return exitOK
	case err != nil:
		err = fault.Invalid.Wrap(err)
	default:
		parsed.BindTo(ctx, (*context.Context)(nil))
		err = parsed.Run(console)
	}
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, errEmpty):
		return exitEmpty
	}
	console.notef("%v", err)
	return exitCode(err)
}

func newParser(console *Console, options ...kong.Option) *kong.Kong {
	return kong.Must(new(commands), append(options,
		kong.Name("kerf"),
		config.Environment("serve"),
		kong.Description("Kerf stores logs as columns and answers LogQL."),
		kong.Writers(console.Out, console.Err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)...)
}

func exitCode(err error) int {
	switch fault.KindOf(err) {
	case fault.Invalid, fault.TooLarge:
		return exitBadRequest
	case fault.Unavailable, fault.Throttled, fault.Deadline:
		return exitUnavailable
	case fault.Unauthenticated, fault.Forbidden:
		return exitDenied
	default:
		return exitFailed
	}
}
