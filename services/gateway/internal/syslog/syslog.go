// Package syslog takes RFC 3164 and RFC 5424 messages over TCP and UDP.
//
// Readers put messages on one queue, bounded in bytes, and one writer commits
// whatever has gathered there. Syslog has no replies, so while the journal is
// away the writer keeps trying and the queue fills: TCP senders then wait, and
// the kernel drops datagrams.
package syslog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

const (
	maxConnections   = 1024
	maxDatagramBytes = 64 << 10
	udpBufferBytes   = 8 << 20
	queueBytes       = 16 << 20
	queueMessages    = 16 << 10
	// How long the writer may go on trying once the server is told to stop.
	drainTimeout = 5 * time.Second
	retryDelay   = 250 * time.Millisecond
)

// Config says where syslog is taken. With no address it is off.
type Config struct {
	TCP         string `name:"tcp" placeholder:"ADDR" help:"Take syslog over TCP at this host:port."`
	UDP         string `name:"udp" placeholder:"ADDR" help:"Take syslog over UDP at this host:port."`
	AllowRemote bool   `name:"allow-remote" help:"Allow syslog addresses other than loopback. Syslog has no authentication: whoever can reach them can write."`
	Tenant      string `name:"tenant" default:"default" help:"The tenant of syslog messages."`
	TimeZone    string `name:"time-zone" default:"Local" help:"The zone of RFC 3164 times, which name none."`
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	if c.TCP == "" && c.UDP == "" {
		return nil
	}
	if names, err := tenant.Parse(c.Tenant); err != nil || len(names) != 1 || names[0] != c.Tenant {
		return fmt.Errorf("--syslog-tenant must name one tenant, and is %q", c.Tenant)
	}
	if _, err := stamp.NewParser("", c.TimeZone); err != nil {
		return fmt.Errorf("--syslog-time-zone: %w", err)
	}
	for _, addr := range []string{c.TCP, c.UDP} {
		if addr == "" {
			continue
		}
		host, _, err := net.SplitHostPort(addr)
		if err != nil {
			return fmt.Errorf("a syslog address is host:port, such as 127.0.0.1:5514: %w", err)
		}
		if !c.AllowRemote && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			return fmt.Errorf("the syslog address %s is not loopback, and syslog has no authentication: add --syslog-allow-remote if that is meant", addr)
		}
	}
	return nil
}

// A Server is the syslog listeners.
type Server struct {
	tcp    net.Listener
	udp    net.PacketConn
	logger *slog.Logger
	writer writer

	queue chan string
	room  *semaphore.Weighted // the queue's bytes
}

// Listen binds the addresses of a valid Config. Run must follow.
func Listen(cfg Config, p *pipeline.Pipeline, logger *slog.Logger) (*Server, error) {
	dates, err := stamp.NewParser("", cfg.TimeZone)
	if err != nil {
		return nil, err
	}
	s := &Server{
		logger: logger, writer: writer{p, cfg.Tenant, newParser(dates), logger},
		queue: make(chan string, queueMessages), room: semaphore.NewWeighted(queueBytes),
	}
	if cfg.TCP != "" {
		if s.tcp, err = net.Listen("tcp", cfg.TCP); err != nil {
			return nil, fmt.Errorf("listen for syslog: %w", err)
		}
		s.tcp = netutil.LimitListener(s.tcp, maxConnections)
		logger.Info("taking syslog", "tcp", s.tcp.Addr().String())
	}
	if cfg.UDP != "" {
		if s.udp, err = net.ListenPacket("udp", cfg.UDP); err != nil {
			s.closeListeners()
			return nil, fmt.Errorf("listen for syslog: %w", err)
		}
		_ = s.udp.(*net.UDPConn).SetReadBuffer(udpBufferBytes) // the system may grant less
		logger.Info("taking syslog", "udp", s.udp.LocalAddr().String())
	}
	return s, nil
}

func (s *Server) closeListeners() {
	if s.tcp != nil {
		_ = s.tcp.Close()
	}
	if s.udp != nil {
		_ = s.udp.Close()
	}
}

// Run serves until ctx ends, and returns once what it has read is stored or given up.
func (s *Server) Run(ctx context.Context) {
	var readers, writer sync.WaitGroup
	writing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	writer.Go(func() { s.write(writing) })
	if s.tcp != nil {
		readers.Go(func() { s.accept(ctx, &readers) })
	}
	if s.udp != nil {
		readers.Go(s.readDatagrams)
	}
	<-ctx.Done()
	defer time.AfterFunc(drainTimeout, giveUp).Stop()
	s.closeListeners()
	readers.Wait()
	close(s.queue)
	writer.Wait()
}

func (s *Server) accept(ctx context.Context, readers *sync.WaitGroup) {
	for {
		conn, err := s.tcp.Accept()
		if s.ended(err) {
			return
		}
		if err == nil {
			readers.Go(func() { s.readConnection(ctx, conn) })
		}
	}
}

func (s *Server) readConnection(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := readFrames(conn, s.enqueue); err != nil && ctx.Err() == nil {
		s.logger.Warn("a syslog connection ended", "peer", conn.RemoteAddr().String(), "error", err)
	}
}

func (s *Server) readDatagrams() {
	for buffer := make([]byte, maxDatagramBytes); ; {
		n, _, err := s.udp.ReadFrom(buffer)
		if s.ended(err) {
			return
		}
		s.enqueue(buffer[:n])
	}
}

// ended reports whether a listener was closed. After any other error, such as
// running out of descriptors, it pauses.
func (s *Server) ended(err error) bool {
	if errors.Is(err, net.ErrClosed) {
		return true
	}
	if err != nil {
		s.logger.Warn("take syslog", "error", err)
		time.Sleep(retryDelay)
	}
	return false
}

// enqueue waits for room, which the writer always makes in the end.
func (s *Server) enqueue(frame []byte) {
	if message := strings.TrimRight(string(frame), "\r\n\x00"); message != "" {
		_ = s.room.Acquire(context.Background(), int64(len(message))) // fails only with its context
		s.queue <- message
	}
}

// write commits the queue's messages, as many at once as have gathered.
func (s *Server) write(ctx context.Context) {
	var messages []string
	for first := range s.queue {
		messages = append(messages[:0], first)
		size := len(first)
		for range len(s.queue) {
			messages = append(messages, <-s.queue)
			size += len(messages[len(messages)-1])
		}
		s.writer.store(ctx, messages)
		clear(messages)
		s.room.Release(int64(size))
	}
}
