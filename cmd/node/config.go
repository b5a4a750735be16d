package node

import (
	"errors"
	"time"

	"github.com/alecthomas/kong"

	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/server"
	"github.com/kerflog/kerf/internal/telemetry"
	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/gateway"
	"github.com/kerflog/kerf/services/realtime"
	"github.com/kerflog/kerf/services/rollup"
	"github.com/kerflog/kerf/services/ruler"
)

// Config is every setting of a node. Its tags make the flags of `kerf serve`.
type Config struct {
	DataDir  string               `name:"data-dir" default:"data" placeholder:"DIR" help:"The folder for the journal, the catalog and the stripes. It is created if it is missing."`
	Server   server.Config        `embed:"" group:"Network"`
	Access   access.Config        `embed:"" group:"Network"`
	Backends Backends             `embed:"" group:"Backends"`
	Memory   Memory               `embed:"" group:"Memory"`
	Gateway  gateway.Config       `embed:"" group:"Ingest"`
	Realtime realtime.Config      `embed:"" group:"Storage"`
	Rollup   rollup.Config        `embed:"" group:"Storage"`
	Engine   engine.Config        `embed:"" group:"Queries"`
	Scan     federator.ScanConfig `embed:"" group:"Queries"`
	Read     federator.Config     `embed:"" group:"Queries"`
	Ruler    ruler.Config         `embed:"" group:"Alerts"`

	Roles      []string                `name:"roles" group:"Cluster" placeholder:"ROLE" help:"The services that this process runs, such as gateway, realtime, backup, historical and federator. Unset means all but backup."`
	Name       string                  `name:"node-name" group:"Cluster" placeholder:"NAME" help:"This node's name, unique in its datacenter. A historical that keeps its name keeps its sections. Unset means its peer address."`
	DrainDelay time.Duration           `name:"drain-delay" group:"Cluster" default:"0s" help:"How long /ready fails before the server begins to stop, so that a load balancer can take it out first."`
	Peer       peer.Config             `embed:"" group:"Cluster"`
	Cluster    federator.ClusterConfig `embed:"" group:"Cluster"`
	Trace      telemetry.TraceConfig   `embed:"" group:"Cluster"`
}

// DefaultConfig returns what `kerf serve` uses when nothing is set.
func DefaultConfig() Config {
	var cfg Config
	if err := kong.ApplyDefaults(&cfg); err != nil {
		panic(err) // a mistake in a struct tag
	}
	return cfg
}

// Validate reports every part's first mistake.
func (c Config) Validate() error {
	if c.DataDir == "" {
		return errors.New("--data-dir must name a folder")
	}
	if len(c.Cluster.Remotes) > 0 && !c.Peer.HasCredentials() {
		return errors.New("--remote needs --peer-secret, or --peer-cert, --peer-key and --peer-ca")
	}
	if err := errors.Join(c.validateRoles(), c.Peer.Validate(), c.Cluster.Validate(), c.Trace.Validate()); err != nil {
		return err
	}
	return errors.Join(c.Server.Validate(), c.Backends.Validate(), c.Memory.Validate(), c.Gateway.Validate(), c.Realtime.Validate(),
		c.Rollup.Validate(), c.Engine.Validate(), c.Scan.Validate(), c.Read.Validate(), c.Ruler.Validate())
}
