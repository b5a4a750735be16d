package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/agent/internal/deliver"
	"github.com/kerflog/kerf/services/agent/internal/httpauth"
	"github.com/kerflog/kerf/services/agent/internal/promtail"
)

// The defaults of what a configuration file can set too.
const (
	defaultAddr       = "http://127.0.0.1:3100"
	defaultBatchWait  = 500 * time.Millisecond
	defaultBatchBytes = 4 << 20
	defaultTimeout    = 30 * time.Second
	// maxBatchBytes keeps a batch, with its last lines, under the server's limit on a request.
	maxBatchBytes = 16 << 20
)

// Config is the agent's flags. Where one overlaps the configuration file, it wins.
type Config struct {
	Globs     []string          `arg:"" optional:"" name:"glob" sep:"none" help:"Files to follow. Quote patterns, so that new files are found. - is standard input."`
	App       string            `name:"app" placeholder:"NAME" help:"The app that the lines belong to."`
	Labels    map[string]string `name:"label" placeholder:"NAME=VALUE" mapsep:"none" help:"A further label of every line. Repeatable."`
	Exclude   string            `name:"exclude" placeholder:"GLOB" help:"Files to leave out."`
	Encoding  string            `name:"encoding" placeholder:"NAME" help:"The encoding of files without a byte order mark, if it is not UTF-8."`
	Stdin     bool              `name:"stdin" help:"Read standard input and nothing else, and exit once it is delivered."`
	StateDir  string            `name:"state-dir" placeholder:"DIR" help:"Where positions and the buffer are kept. One for each agent."`
	BufferMiB int64             `name:"buffer-mib" default:"1024" help:"Disk for lines that the server has not taken. When it is full, reading stops."`
	Listen    string            `name:"listen" placeholder:"ADDR" help:"Serve /metrics and /ready on this host:port."`

	File      string `name:"config" group:"Configuration file" placeholder:"FILE" help:"A configuration file, in Promtail's format."`
	ExpandEnv bool   `name:"expand-env" group:"Configuration file" help:"Replace references to environment variables in it."`
	Node      string `name:"node" group:"Configuration file" env:"NODE_NAME" placeholder:"NAME" help:"Discover only the pods of this Kubernetes node."`
	Job       string `name:"job" group:"Configuration file" placeholder:"NAME" help:"The job whose pipeline --stdin and --dry-run use. Unset means the first."`
	DryRun    bool   `name:"dry-run" group:"Configuration file" help:"Show what each stage does to the lines of the given files, or of standard input. Sends and saves nothing."`

	Addr   string `name:"addr" group:"Server" env:"KERF_ADDR" placeholder:"URL" help:"The server's URL. Unset means http://127.0.0.1:3100."`
	Tenant string `name:"tenant" group:"Server" env:"KERF_TENANT" placeholder:"NAME" help:"The tenant."`
	Token  string `name:"token" group:"Server" env:"KERF_TOKEN" help:"A bearer token. Prefer the variable: other users can see flags."`

	Kafka deliver.KafkaConfig `embed:"" prefix:"kafka-" group:"Kafka"`
}

// Validate reports the first flag that cannot work.
func (c Config) Validate() error {
	switch {
	case c.BufferMiB < 1 || c.BufferMiB > 1<<30:
		return errors.New("--buffer-mib must be from 1 to 2^30")
	case c.readsStdin() && slices.ContainsFunc(c.Globs, func(glob string) bool { return glob != "-" }):
		return errors.New("standard input cannot be read along with files")
	case c.File != "" && len(c.Globs) > 0 && !c.DryRun && !c.readsStdin():
		return errors.New("with --config, the file says what to read: give no globs")
	case c.File != "" && (c.Exclude != "" || c.Encoding != ""):
		return errors.New("with --config, use __path_exclude__ and encoding in the file")
	case c.File != "" || c.DryRun:
		return nil
	case c.App == "" || c.StateDir == "" || len(c.Globs) == 0 && !c.Stdin:
		return errors.New("give either --app NAME --state-dir DIR GLOB..., or --config FILE")
	}
	return nil
}

func (c Config) readsStdin() bool { return c.Stdin || slices.Contains(c.Globs, "-") }

// settings returns the configuration file, or the one that the flags stand for,
// with the flags and the defaults applied.
func (c Config) settings() (file *promtail.File, err error) {
	if c.File == "" {
		file = &promtail.File{Jobs: []promtail.Job{c.job()}}
	} else if file, err = promtail.Load(c.File, c.ExpandEnv); err != nil {
		return nil, err
	} else {
		file.Positions.Filename = cmp.Or(file.Positions.Filename, promtail.DefaultPositions)
	}
	client := &file.Client
	client.URL, client.TenantID = cmp.Or(c.Addr, client.URL, defaultAddr), cmp.Or(c.Tenant, client.TenantID)
	client.BatchWait, client.Timeout = cmp.Or(client.BatchWait, defaultBatchWait), cmp.Or(client.Timeout, defaultTimeout)
	client.BatchSize = cmp.Or(client.BatchSize, defaultBatchBytes)
	if client.BatchWait < 0 || client.Timeout < 0 || client.BatchSize < 0 || client.BatchSize > maxBatchBytes {
		return nil, fmt.Errorf("a client's batchwait and timeout must be positive, and its batchsize from 1 to %d", maxBatchBytes)
	}
	if c.Token != "" {
		client.Config = httpauth.Config{BearerToken: c.Token, TLS: client.TLS}
	}
	external := map[string]string{}
	maps.Copy(external, client.ExternalLabels)
	if maps.Copy(external, c.Labels); c.App != "" {
		external[labels.App] = c.App
	}
	client.ExternalLabels = external
	return file, nil
}

// job returns the job that the flags describe.
func (c Config) job() promtail.Job {
	job := promtail.Job{Encoding: c.Encoding}
	for _, glob := range c.Globs {
		job.Static = append(job.Static, promtail.Static{Labels: map[string]string{pathLabel: glob, excludeLabel: c.Exclude}})
	}
	return job
}

// listenAddr returns where to serve metrics, or "". Unlike Promtail's, the default is loopback.
func (c Config) listenAddr(file *promtail.File) string {
	if server := file.Server; c.Listen == "" && !server.Disable && server.Port != 0 {
		return net.JoinHostPort(cmp.Or(server.Address, "127.0.0.1"), strconv.Itoa(server.Port))
	}
	return c.Listen
}
