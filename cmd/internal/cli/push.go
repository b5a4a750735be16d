package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/kerflog/kerf/cmd/internal/upload"
	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/internal/wire"
)

const eraseLine = "\r\x1b[K"

type pushCmd struct {
	Files     []string          `arg:"" optional:"" name:"file" help:"Files of text or JSON lines, plain or gzipped. None, or -, means standard input."`
	App       string            `required:"" placeholder:"NAME" help:"The app, which becomes the labels app and service_name."`
	Label     map[string]string `short:"l" mapsep:"none" placeholder:"NAME=VALUE" help:"One more label. May be repeated."`
	TimeField []string          `placeholder:"NAME" help:"The JSON field that holds a line's time, or none to stamp all lines as they are read. Unset means the usual names, such as time and @timestamp."`
	DateOrder string            `placeholder:"dmy|mdy" help:"How to read a date such as 03/04/2024."`
	TimeZone  string            `default:"UTC" help:"The zone of times that name none: a name such as Europe/Oslo, an offset, or Local."`
	KeepBlank bool              `help:"Store blank lines too."`
	RetryFor  time.Duration     `default:"2m" help:"How long to keep trying while the server is away or busy."`
	remote
}

func (c *pushCmd) Run(ctx context.Context, console *Console) error {
	uploader, err := c.uploader()
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	sources, size, err := c.sources(console)
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	progress := pushProgress{console: console, terminal: isTerminal(console.Err), size: size}
	uploader.Notef, uploader.Progress = progress.notef, progress.show
	totals, err := uploader.Run(ctx, sources)
	switch {
	case err != nil && totals.Accepted == 0:
		progress.erase()
		return err
	case err != nil:
		progress.notef("stopped after pushing %d lines, up to line %d of %s", totals.Accepted, totals.Line, totals.Source)
		return err
	}
	progress.notef("%s", c.summary(totals))
	if totals.Refused > 0 {
		return fault.Invalid.Errorf("the server refused %d lines: %s", totals.Refused, strings.Join(totals.Reasons, "; "))
	}
	return nil
}

func (c *pushCmd) uploader() (*upload.Uploader, error) {
	if c.App == "" {
		return nil, errors.New("--app must not be empty")
	}
	dates, err := stamp.NewParser(c.DateOrder, c.TimeZone)
	if err != nil {
		return nil, err
	}
	client := ingestv1connect.NewIngestServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
	u := &upload.Uploader{
		Push: func(ctx context.Context, request *ingestv1.PushRequest) (*ingestv1.PushResponse, error) {
			response, err := client.Push(ctx, request)
			return response, c.callError(err)
		},
		Labels: map[string]string{}, KeepBlank: c.KeepBlank, RetryFor: c.RetryFor,
	}
	maps.Copy(u.Labels, c.Label)
	u.Labels["app"], u.Labels[labels.App] = c.App, c.App
	if len(c.TimeField) != 1 || c.TimeField[0] != "none" {
		u.Format = &intake.Format{TimeFields: c.TimeField, Dates: dates}
	}
	return u, nil
}

// sources checks every file before any is sent. Their size is 0 if it is not known.
func (c *pushCmd) sources(console *Console) (sources []upload.Source, size int64, err error) {
	names, sized := c.Files, true
	if len(names) == 0 {
		names = []string{"-"}
	}
	for _, name := range names {
		if name == "-" {
			open := func() (io.ReadCloser, error) { return io.NopCloser(console.In), nil }
			sources, sized = append(sources, upload.Source{Name: "standard input", Open: open}), false
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, 0, err
		}
		if info.IsDir() {
			return nil, 0, fmt.Errorf("%s is a folder: name the files in it", name)
		}
		size, sized = size+info.Size(), sized && info.Mode().IsRegular()
		sources = append(sources, upload.Source{Name: name, Open: func() (io.ReadCloser, error) { return os.Open(name) }})
	}
	if !sized {
		size = 0
	}
	return sources, size, nil
}

func (c *pushCmd) summary(t upload.Totals) string {
	text := fmt.Sprintf("pushed %d lines to {app=%q}", t.Accepted, c.App)
	if t.Blank > 0 {
		text += fmt.Sprintf(", and left out %d blank ones", t.Blank)
	}
	// A query looks at the last hour unless it is told otherwise.
	if age := time.Since(time.Unix(0, t.Oldest)); t.Accepted > 0 && age > time.Hour {
		text += fmt.Sprintf("; they go back to %s, so query with --since %dd",
			time.Unix(0, t.Oldest).Format(time.DateTime), int(age.Hours()/24)+1)
	}
	return text
}

// pushProgress keeps one line up to date on a terminal.
type pushProgress struct {
	console  *Console
	terminal bool
	size     int64
	shown    time.Time
}

func (p *pushProgress) show(t upload.Totals) {
	if !p.terminal || time.Since(p.shown) < 100*time.Millisecond {
		return
	}
	p.shown = time.Now()
	text := fmt.Sprintf("%d lines, %.1f MB", t.Accepted, float64(t.ReadBytes)/1e6)
	if p.size > 0 {
		text += fmt.Sprintf(", %d%%", min(100, 100*t.ReadBytes/p.size))
	}
	fmt.Fprint(p.console.Err, eraseLine, text)
}

func (p *pushProgress) erase() {
	if p.terminal {
		fmt.Fprint(p.console.Err, eraseLine)
	}
}

func (p *pushProgress) notef(format string, args ...any) {
	p.erase()
	p.console.notef(format, args...)
}
