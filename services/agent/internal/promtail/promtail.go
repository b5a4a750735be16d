// Package promtail reads Promtail's configuration and positions files, as its
// documentation describes them.
//
// No setting is ignored in silence. One that would change what is shipped, and
// that the agent lacks, fails the load. One that only tunes Promtail is named in a note.
package promtail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kerflog/kerf/services/agent/internal/follow"
	"github.com/kerflog/kerf/services/agent/internal/httpauth"
	"github.com/kerflog/kerf/services/agent/internal/journald"
	"github.com/kerflog/kerf/services/agent/internal/kube"
	"github.com/kerflog/kerf/services/agent/internal/pipeline"
	"github.com/kerflog/kerf/services/agent/internal/relabel"
)

// DefaultPositions is where Promtail keeps its positions unless told otherwise.
const DefaultPositions = "/var/log/positions.yaml"

// A File is a configuration file.
type File struct {
	Server struct {
		Disable bool   `yaml:"disable"`
		Address string `yaml:"http_listen_address"`
		Port    int    `yaml:"http_listen_port"`
	} `yaml:"server"`
	Positions struct {
		Filename string `yaml:"filename"`
	} `yaml:"positions"`
	Client  Client   `yaml:"client"` // the older spelling; Parse moves Clients here
	Clients []Client `yaml:"clients"`
	Jobs    []Job    `yaml:"scrape_configs"`

	// Notes names the settings that have no effect.
	Notes []string `yaml:"-"`
}

// A Client is where the lines go.
type Client struct {
	URL             string            `yaml:"url"`
	TenantID        string            `yaml:"tenant_id"`
	Headers         map[string]string `yaml:"headers"`
	ExternalLabels  map[string]string `yaml:"external_labels"`
	BatchWait       time.Duration     `yaml:"batchwait"`
	BatchSize       int               `yaml:"batchsize"`
	Timeout         time.Duration     `yaml:"timeout"`
	httpauth.Config `yaml:",inline"`
}

// A Job is some sources and their pipeline.
type Job struct {
	Name       string           `yaml:"job_name"`
	Encoding   string           `yaml:"encoding"`
	Static     []Static         `yaml:"static_configs"`
	Kubernetes []kube.Config    `yaml:"kubernetes_sd_configs"`
	Journal    *journald.Config `yaml:"journal"`
	Relabel    []relabel.Config `yaml:"relabel_configs"`
	Stages     []pipeline.Stage `yaml:"pipeline_stages"`
}

// A Static is a target that is written out. Its label __path__ names the files.
type Static struct {
	Targets []string          `yaml:"targets"`
	Labels  map[string]string `yaml:"labels"`
}

// Load reads a configuration file. With expandEnv it first replaces ${NAME} and ${NAME:-default}.
func Load(path string, expandEnv bool) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if expandEnv {
		text = expand(text)
	}
	file, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return file, nil
}

// Promtail's expansion also halves double backslashes, and files written for it count on that.
var expansion = regexp.MustCompile(`\\\\|\$\{([A-Za-z_]\w*)(?::?-([^}]*))?\}`)

func expand(text []byte) []byte {
	return expansion.ReplaceAllFunc(text, func(match []byte) []byte {
		m := expansion.FindSubmatch(match)
		if m[1] == nil {
			return []byte{'\\'}
		}
		return []byte(cmp.Or(os.Getenv(string(m[1])), string(m[2])))
	})
}

// Parse reads a configuration.
func Parse(text []byte) (*File, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 {
		return nil, errors.New("it is empty")
	}
	a := audit{seen: map[*yaml.Node]bool{}}
	a.walk(root.Content[0], reflect.TypeFor[File](), "")
	if len(a.unsupported) > 0 {
		return nil, errors.New("these settings are not supported:\n  " + strings.Join(a.unsupported, "\n  "))
	}
	file := &File{Notes: a.notes}
	if err := root.Decode(file); err != nil {
		return nil, err
	}
	if len(file.Clients) > 1 || len(file.Clients) == 1 && file.Client.URL != "" {
		return nil, errors.New("more than one client is not supported: run an agent for each")
	} else if len(file.Clients) == 1 {
		file.Client = file.Clients[0]
	}
	return file, nil
}

// Positions reads a positions file, so that the agent can start where Promtail stopped.
func Positions(path string) (follow.Imported, error) {
	info, err := os.Stat(path)
	if err != nil {
		return follow.Imported{}, err
	}
	text, err := os.ReadFile(path)
	var file struct{ Positions map[string]string }
	if err == nil {
		err = yaml.Unmarshal(text, &file)
	}
	imported := follow.Imported{Offsets: map[string]int64{}, SavedAt: info.ModTime()}
	for name, position := range file.Positions {
		if offset, err := strconv.ParseInt(position, 10, 64); err == nil { // else it is a journal's cursor
			imported.Offsets[name] = offset
		}
	}
	return imported, err
}
