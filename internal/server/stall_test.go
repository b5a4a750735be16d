package server

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/wire"
)

const shortTimeout = 300 * time.Millisecond

// overBothProtocols runs test against a server that has little patience.
func overBothProtocols(t *testing.T, test func(t *testing.T, serve func(http.HandlerFunc) string, client *http.Client)) {
	t.Parallel()
	for name, h2c := range map[string]bool{"HTTP1": false, "h2c": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(h http.HandlerFunc) string {
				return "http://" + (&fixture{cfg: Config{ClientTimeout: shortTimeout}, handler: h}).start(t).addr + "/test"
			}, wire.Client(wire.ClientConfig{H2C: h2c}))
		})
	}
}

func TestATricklingSenderIsDropped(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve func(http.HandlerFunc) string, client *http.Client) {
		result := make(chan error, 1)
		url := serve(func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			result <- err
		})
		body, sender := io.Pipe()
		defer body.Close()
		go func() {
			for err := error(nil); err == nil; time.Sleep(shortTimeout / 10) {
				_, err = sender.Write([]byte("x"))
			}
		}()
		if res, err := client.Post(url, "text/plain", body); err == nil {
			res.Body.Close()
		}
		if <-result == nil {
			t.Error("the handler took a cut body for a whole one")
		}
	})
}

func TestAStalledReaderIsDropped(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve func(http.HandlerFunc) string, client *http.Client) {
		dropped := make(chan struct{})
		res, err := client.Get(serve(func(w http.ResponseWriter, _ *http.Request) {
			defer close(dropped)
			for block, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = w.Write(block)
			}
		}))
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		<-dropped
		if _, err := io.Copy(io.Discard, res.Body); err == nil {
			t.Error("the client took a cut answer for a whole one")
		}
	})
}

func TestQuietStreamsAndIdleConnectionsLiveOn(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve func(http.HandlerFunc) string, client *http.Client) {
		url := serve(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.(http.Flusher).Flush()
			select {
			case <-r.Context().Done():
			case <-time.After(2 * shortTimeout):
				_, _ = io.WriteString(w, r.RemoteAddr)
			}
		})
		var peers [2]string
		for i := range peers {
			time.Sleep(time.Duration(i) * (time.Second + shortTimeout)) // past the deadline that finish sets
			res, err := client.Post(url, "text/plain", strings.NewReader("query"))
			if err != nil {
				t.Fatal(err)
			}
			peer, _ := io.ReadAll(res.Body)
			res.Body.Close()
			peers[i] = string(peer)
		}
		if peers[0] == "" || peers[0] != peers[1] {
			t.Errorf("two requests on one connection were answered %q", peers)
		}
	})
}

func TestASilentConnectionIsClosed(t *testing.T) {
	t.Parallel()
	f := (&fixture{cfg: Config{ClientTimeout: shortTimeout}}).start(t)
	for _, sent := range []string{"", "GET /ready HT", "POST /nowhere HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"} {
		conn, err := net.Dial("tcp", f.addr)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, sent)
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.Copy(io.Discard, conn); err != nil {
			t.Errorf("after %q: %v", sent, err)
		}
		conn.Close()
	}
}
