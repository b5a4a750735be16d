package server

import (
	"fmt"
	"net"

	"github.com/kerflog/kerf/internal/fault"
)

// DefaultAddr is Loki's usual port, on loopback.
const DefaultAddr = "127.0.0.1:3100"

// A collector on the same machine often has these, so Kerf does without them if it must.
var defaultOTLPAddrs = []string{"127.0.0.1:4317", "127.0.0.1:4318"}

func (s *Server) bindAll(required, optional []string) error {
	for _, addr := range required {
		if err := s.bind(addr); err != nil {
			return err
		}
	}
	for _, addr := range optional {
		if err := s.bind(addr); err != nil {
			s.deps.Logger.Warn("an OTLP port is not free; every other address takes OTLP too", "error", err)
		}
	}
	return nil
}

func (s *Server) bind(addr string) error {
	// Resolve once, so that the address checked is the address bound.
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return fmt.Errorf("listen on %s: %w", addr, err)
	}
	switch {
	case resolved.IP.IsLoopback():
	case !s.authenticated():
		return exposed(addr)
	case s.tls == nil && !s.cfg.BehindAuthProxy:
		s.deps.Logger.Warn("tokens and logs cross the network unencrypted, unless a proxy adds TLS: see --tls-cert", "listen", addr)
	}
	l, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return err
	}
	s.listeners = append(s.listeners, l)
	return nil
}

func exposed(addr string) error {
	return fault.Invalid.Errorf("listen on %s: anyone who reaches this address could read and write every log; use a loopback address, "+
		"require tokens with --admin-token-file FILE, or put a proxy that authenticates in front and pass --behind-auth-proxy", addr)
}

// CheckWithoutTokens returns the refusal that Listen would give a server that has no tokens, or nil.
func (c Config) CheckWithoutTokens() error {
	for _, addr := range c.Listen {
		if resolved, err := net.ResolveTCPAddr("tcp", addr); err == nil && !resolved.IP.IsLoopback() && !c.BehindAuthProxy {
			return exposed(addr)
		}
	}
	return nil
}

// authenticated reports whether something other than the network keeps strangers out.
func (s *Server) authenticated() bool {
	return s.cfg.BehindAuthProxy || s.deps.Access != nil && s.deps.Access.Required()
}

// Addrs returns the bound addresses, in the order of Config.Listen.
func (s *Server) Addrs() []string {
	addrs := make([]string, len(s.listeners))
	for i, l := range s.listeners {
		addrs[i] = l.Addr().String()
	}
	return addrs
}

// Close releases the addresses. It is harmless after Serve.
func (s *Server) Close() {
	for _, l := range s.listeners {
		_ = l.Close()
	}
}
