package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Config says where the journal is. Every process of a cluster has the same.
type Config struct {
	Brokers      []string      `name:"kafka-brokers" placeholder:"HOST:PORT" help:"Keep the journal in the Kafka cluster of these brokers, not in the data folder."`
	Topic        string        `name:"kafka-topic" default:"kerf" help:"The journal's topic. It is created at start if it is missing."`
	Group        string        `name:"kafka-group" default:"kerf" help:"The consumer group through which realtime nodes share partitions."`
	Partitions   int32         `name:"kafka-partitions" default:"8" help:"Partitions of a topic that Kerf creates."`
	Replicas     int16         `name:"kafka-replicas" default:"3" help:"Replicas of a topic that Kerf creates. With two or more, a push needs two."`
	Retention    time.Duration `name:"kafka-retention" default:"168h" help:"Retention of a topic that Kerf creates. It must outlast any outage of realtime."`
	RoutingDelay time.Duration `name:"kafka-routing-delay" default:"15m" help:"Added partitions take the entries dated from this long after they are noticed."`

	TLS      bool   `name:"kafka-tls" help:"Reach the brokers over TLS. A CA or a certificate implies it."`
	CAFile   string `name:"kafka-tls-ca" placeholder:"FILE" help:"PEM file of the authorities to trust for the brokers, in place of the system's."`
	CertFile string `name:"kafka-tls-cert" placeholder:"FILE" help:"PEM file of a client certificate for the brokers."`
	KeyFile  string `name:"kafka-tls-key" placeholder:"FILE" help:"PEM file of that certificate's key."`
	SASL     string `name:"kafka-sasl" default:"scram-sha-512" enum:"plain,scram-sha-256,scram-sha-512" help:"How --kafka-user signs in: plain, scram-sha-256 or scram-sha-512."`
	User     string `name:"kafka-user" placeholder:"NAME" help:"The SASL user."`
	Password string `name:"kafka-password" placeholder:"SECRET" help:"The SASL password. Set it in the environment or the configuration file, where other users cannot see it."`
}

// Validate checks the settings.
func (c Config) Validate() error {
	switch {
	case c.Topic == "" || c.Group == "":
		return errors.New("--kafka-topic and --kafka-group must not be empty")
	case c.Partitions < 1 || c.Replicas < 1:
		return errors.New("--kafka-partitions and --kafka-replicas must be positive")
	case c.Retention < time.Hour:
		return errors.New("--kafka-retention must be at least 1h")
	case c.RoutingDelay <= 0:
		return errors.New("--kafka-routing-delay must be positive")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("--kafka-tls-cert and --kafka-tls-key go together")
	case (c.User == "") != (c.Password == ""):
		return errors.New("--kafka-user and --kafka-password go together")
	}
	return nil
}

// clientOptions returns what every client of the brokers needs.
func (c Config) clientOptions() ([]kgo.Opt, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("kerf"), kgo.DisableClientMetrics(),
		// The defaults take seconds to find a new leader or a broker that is back.
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(min(tries, 10)) * 50 * time.Millisecond }),
	}
	if c.User != "" {
		opts = append(opts, kgo.SASL(c.mechanism()))
	}
	if c.TLS || c.CAFile != "" || c.CertFile != "" {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	return opts, nil
}

func (c Config) mechanism() sasl.Mechanism {
	switch auth := (scram.Auth{User: c.User, Pass: c.Password}); c.SASL {
	case "plain":
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
	case "scram-sha-256":
		return auth.AsSha256Mechanism()
	default:
		return auth.AsSha512Mechanism()
	}
}

func (c Config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--kafka-tls-ca: %s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
