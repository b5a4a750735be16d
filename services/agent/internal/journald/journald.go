// Package journald reads the systemd journal through journalctl.
//
// The journal's files have no stable format, and its library needs cgo. Its
// export format is stable, and gives each entry a cursor to resume after.
package journald

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/kerflog/kerf/gen/kerf/agent/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/agent/internal/pipeline"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

const (
	restartDelay = 5 * time.Second
	idleInterval = 250 * time.Millisecond
	// groupBytes bounds the entries that go to the spool in one step.
	groupBytes = 256 << 10
)

// Config is a job's journal section.
type Config struct {
	Path    string            `yaml:"path"`
	MaxAge  time.Duration     `yaml:"max_age"`
	Matches string            `yaml:"matches"`
	JSON    bool              `yaml:"json"`
	Labels  map[string]string `yaml:"labels"`
}

// Validate reports a setting that cannot work.
func (c Config) Validate() error {
	for match := range strings.FieldsSeq(c.Matches) {
		if match != "+" && strings.Index(match, "=") < 1 {
			return fmt.Errorf("matches takes FIELD=value, not %q", match)
		}
	}
	_, err := exec.LookPath("journalctl")
	return err
}

// A Reader ships one job's journal entries.
type Reader struct {
	Config
	Job      string // names the position
	Pipeline *pipeline.Pipeline
	// Stream returns the stream of an entry with these labels, which it may change, or false to drop it.
	Stream func(map[string]string) (labels.Set, bool)
	Out    *spool.Writer
	Log    *slog.Logger

	flow   *pipeline.Flow
	cursor string
}

// Run reads until ctx ends, starting journalctl again if it stops.
func (r *Reader) Run(ctx context.Context, positions map[string][]byte) {
	// The position is a Position of its own: the cursor, and the flow's state.
	var saved agentv1.Position
	if err := proto.Unmarshal(positions[r.key()], &saved); err != nil {
		r.Log.Warn("the journal's saved position is damaged: reading again", "job", r.Job, "error", err)
	}
	r.cursor, r.flow = string(saved.GetKey()), r.Pipeline.NewFlow("", saved.GetValue())
	for {
		err := r.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		r.Log.Warn("journalctl has stopped; starting it again", "job", r.Job, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartDelay):
		}
	}
}

func (r *Reader) key() string { return "journal:" + r.Job }

func (r *Reader) arguments() []string {
	args := []string{"--output=export", "--follow", "--no-tail", "--all", "--quiet", "--no-pager"}
	if r.Path != "" {
		args = append(args, "--directory="+r.Path)
	}
	if r.cursor != "" {
		args = append(args, "--after-cursor="+r.cursor)
	} else {
		args = append(args, fmt.Sprint("--since=@", max(time.Now().Add(-cmp.Or(r.MaxAge, 7*time.Hour)).Unix(), 1)))
	}
	return append(append(args, "--"), strings.Fields(r.Matches)...)
}

// follow runs journalctl once.
func (r *Reader) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "journalctl", r.arguments()...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	groups := make(chan []fields)
	var readErr error
	go func() {
		defer close(groups)
		readErr = readGroups(bufio.NewReaderSize(stdout, groupBytes), groups)
	}()
	r.ship(ctx, groups)
	cancel()
	waitErr := cmd.Wait()
	return fmt.Errorf("%w (%w): %.500s", readErr, cmp.Or(waitErr, errExited), stderr.String())
}

// ship passes entries to the spool until there are no more. Once ctx has ended it discards them.
func (r *Reader) ship(ctx context.Context, groups <-chan []fields) {
	for {
		select {
		case group, ok := <-groups:
			if !ok {
				return
			}
			r.write(ctx, func(tx *spool.Tx) {
				for _, e := range group {
					r.push(tx, e)
				}
			})
		case now := <-time.After(idleInterval):
			if r.flow.Due(now) {
				r.write(ctx, func(tx *spool.Tx) { r.flow.Expire(tx, now) })
			}
		}
	}
}

// write saves the position with what fill adds. If ctx has ended, neither happens.
func (r *Reader) write(ctx context.Context, fill func(*spool.Tx)) {
	_ = r.Out.Write(ctx, func(tx *spool.Tx) {
		fill(tx)
		position, _ := proto.Marshal(&agentv1.Position{Key: []byte(r.cursor), Value: r.flow.State()}) // bytes cannot fail
		tx.SetPosition(r.key(), position)
	})
}

var priorityKeywords = map[string]string{
	"0": "emerg", "1": "alert", "2": "crit", "3": "error", "4": "warning", "5": "notice", "6": "info", "7": "debug",
}

func (r *Reader) push(tx *spool.Tx, e fields) {
	r.cursor = cmp.Or(e["__CURSOR"], r.cursor)
	when := tx.Now()
	if micros, err := strconv.ParseInt(e["__REALTIME_TIMESTAMP"], 10, 54); err == nil {
		when = micros * 1e3
	}
	set := map[string]string{"__journal_priority_keyword": priorityKeywords[e["PRIORITY"]]}
	for name, value := range e {
		if strings.HasPrefix(name, "__") {
			delete(e, name) // where the entry lies in the journal, not part of it
		} else {
			set["__journal_"+strings.ToLower(name)] = value
		}
	}
	for name, value := range r.Labels {
		set[name] = value
	}
	stream, keep := r.Stream(set)
	if !keep {
		return
	}
	line := e["MESSAGE"]
	if r.JSON {
		text, _ := json.Marshal(e) // a map of strings cannot fail
		line = string(text)
	}
	r.flow.Push(tx, stream, when, line)
}
