//go:build cluster

package cluster

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"testing"
)

// A relay passes TCP connections on to a server, and can break them.
type relay struct {
	addr string
	trap atomic.Pointer[trap]
}

// A trap breaks the connections on which a client sends some text.
type trap struct {
	text string
	// after lets the server act on the request, and loses its answer.
	after bool
	// sprung is called before the connection breaks.
	sprung func()
}

func newRelay(t *testing.T, target string) *relay {
	l := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = l.Close() })
	r := &relay{addr: l.Addr().String()}
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go r.pass(t.Context(), client, target)
		}
	}()
	return r
}

func (r *relay) pass(ctx context.Context, client net.Conn, target string) {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	var armed atomic.Pointer[trap]
	go pump(server, client, func(request []byte) bool {
		if t := r.trap.Load(); t != nil && bytes.Contains(request, []byte(t.text)) {
			if !t.after {
				t.sprung()
				return false
			}
			armed.Store(t)
		}
		return true
	})
	pump(client, server, func(answer []byte) bool {
		if t := armed.Load(); t != nil && !bytes.HasPrefix(answer, []byte("HTTP/1.1 100")) {
			t.sprung()
			return false
		}
		return true
	})
}

// pump copies for as long as allow agrees, and then closes both ends.
func pump(to, from net.Conn, allow func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil || !allow(buf[:n]) {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
