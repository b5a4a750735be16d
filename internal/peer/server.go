package peer

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
)

// One connection carries all that a node asks of another, the waits of live tails included.
const maxStreams = 4096

// A Server serves the routes of scope Peer.
type Server struct {
	listener net.Listener
	addr     string
	secret   string
	logger   *slog.Logger
	handlers sync.RWMutex // each holds it for reading, so taking it waits for them all
}

// Listen binds the address. The caller must call Close.
func Listen(cfg Config, logger *slog.Logger) (*Server, error) {
	secure, err := cfg.tls()
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: l, addr: cfg.Advertise, secret: cfg.Secret, logger: logger}
	if secure != nil {
		s.listener = tls.NewListener(l, secure)
	}
	if s.addr == "" {
		if s.addr, err = reachableAt(cfg.Listen, l.Addr()); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return s, nil
}

// reachableAt keeps the host as it was written, since certificates name it so.
func reachableAt(listen string, bound net.Addr) (_ string, err error) {
	host, _, _ := net.SplitHostPort(listen)
	_, port, _ := net.SplitHostPort(bound.String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, err = os.Hostname()
	}
	return net.JoinHostPort(host, port), err
}

// Addr returns the address that other nodes should use.
func (s *Server) Addr() string { return s.addr }

// Serve answers until ctx ends, then gives running calls the grace to finish.
func (s *Server) Serve(ctx context.Context, routes []route.Route, grace time.Duration) error {
	mux := http.NewServeMux()
	for _, rt := range routes {
		mux.Handle(rt.Pattern, rt.Handler)
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	srv := &http.Server{
		Handler: s.guard(mux), Protocols: protocols, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: maxStreams, SendPingTimeout: 30 * time.Second},
		ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(s.listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve peers on %s: %w", s.addr, err)
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if srv.Shutdown(stopping) != nil {
		_ = srv.Close() // the callers go on at another node
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		s.logger.Warn("the peer listener failed while it stopped", "error", err)
	}
	s.handlers.Lock()
	defer s.handlers.Unlock()
	return nil
}

func (s *Server) guard(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(bearer(s.secret)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.handlers.RLock()
		defer s.handlers.RUnlock()
		got := sha256.Sum256([]byte(r.Header.Get("Authorization")))
		if s.secret != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			wire.WriteError(w, fault.Unauthenticated.Errorf("this address is for Kerf's own nodes, which share a --peer-secret"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Close releases the address. It is harmless after Serve.
func (s *Server) Close() { _ = s.listener.Close() }
