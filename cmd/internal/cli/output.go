package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/kerflog/kerf/cmd/internal/render"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

// output holds the flags of the commands that print results.
type output struct {
	Format render.Format `group:"Output" name:"output" short:"o" default:"${format=text}" enum:"text,raw,jsonl" help:"text, raw (lines alone) or jsonl."`
	Color  string        `group:"Output" default:"auto" enum:"auto,always,never" help:"auto (on a terminal, unless NO_COLOR is set), always or never."`
}

func (o output) printer(console *Console) *render.Printer {
	terminal := isTerminal(console.Out)
	wanted := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &render.Printer{
		Out: console.Out, Format: o.Format, Terminal: terminal, Zone: time.Local,
		Color: o.Color == "always" || o.Color == "auto" && wanted,
	}
}

// entryOutput is output for the commands that print log entries.
type entryOutput struct {
	output
	Labels bool `group:"Output" short:"l" help:"Print every label after the line, in the text format."`
}

func (o entryOutput) printer(console *Console) *render.Printer {
	p := o.output.printer(console)
	p.Labels = o.Labels
	return p
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// notef tells the user something beside the result. The text may quote logs.
func (c *Console) notef(format string, args ...any) {
	_, _ = c.Err.Write(append(render.AppendSafe([]byte("kerf: "), fmt.Sprintf(format, args...), "\n"), '\n'))
}

// noteCoverage warns of what a result may lack.
func (c *Console) noteCoverage(coverage *queryv1.Coverage) {
	if missing := coverage.GetMissing(); len(missing) > 0 {
		c.notef("the result is partial: it lacks %s", strings.Join(missing, ", "))
	}
	if until := coverage.GetCompleteUntil(); until != nil {
		c.notef("lines that arrived after %s may be missing", until.AsTime().Local().Format(time.DateTime))
	}
}
