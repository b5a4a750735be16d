package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// certificateAge is how long a certificate is served before its files are read again.
const certificateAge = 10 * time.Second

// A certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

// newTLS returns the listeners' TLS settings, or nil if there is no certificate.
func newTLS(cfg Config, logger *slog.Logger) (settings *tls.Config, err error) {
	if cfg.TLSCert != "" {
		c := &certificate{certFile: cfg.TLSCert, keyFile: cfg.TLSKey, logger: logger}
		settings, err = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, c.read()
	}
	return settings, err
}

func (c *certificate) read() error {
	c.readAt = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	c.pair = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > certificateAge {
		// A renewal writes two files, and may be half done.
		if err := c.read(); err != nil {
			c.logger.Warn("the last good certificate stays in use", "error", err)
		}
	}
	return c.pair, nil
}

// TLS returns the settings for another protocol's listener, or nil if the server has no certificate.
func (s *Server) TLS() *tls.Config { return s.tls.Clone() }
