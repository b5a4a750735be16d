package node

import (
	"errors"

	"github.com/alecthomas/kong"

	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/server"
	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/gateway"
	"github.com/kerflog/kerf/services/realtime"
)

// Config is every setting of a node. Its tags make the flags of `kerf serve`.
type Config struct {
	DataDir  string               `name:"data-dir" default:"data" placeholder:"DIR" help:"The folder for the journal, the catalog and the stripes. It is created if it is missing."`
	Server   server.Config        `embed:"" group:"Network"`
	Memory   Memory               `embed:"" group:"Memory"`
	Gateway  gateway.Config       `embed:"" group:"Ingest"`
	Realtime realtime.Config      `embed:"" group:"Storage"`
	Engine   engine.Config        `embed:"" group:"Queries"`
	Scan     federator.ScanConfig `embed:"" group:"Queries"`
	Read     federator.Config     `embed:"" group:"Queries"`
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
	return errors.Join(c.Server.Validate(), c.Memory.Validate(), c.Gateway.Validate(), c.Realtime.Validate(),
		c.Engine.Validate(), c.Scan.Validate(), c.Read.Validate())
}
