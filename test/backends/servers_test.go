//go:build cluster

package backends

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/blob/blobtest"
	"github.com/kerflog/kerf/internal/blob/cloud"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/catalogtest"
	"github.com/kerflog/kerf/internal/catalog/postgres"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/journaltest"
	"github.com/kerflog/kerf/internal/journal/kafka"
	"github.com/kerflog/kerf/internal/journal/kafka/kafkatest"
	"github.com/kerflog/kerf/test/harness"
	"github.com/kerflog/kerf/test/servers"
)

func TestRealKafka(t *testing.T) {
	t.Parallel()
	broker := servers.Kafka(t)
	t.Run("suite", func(t *testing.T) { kafkatest.Run(t, broker.Addr) })
	t.Run("a topic made anew", func(t *testing.T) { testRecreatedTopic(t, broker.Addr) })
	t.Run("records outlast a kill", func(t *testing.T) {
		j := kafkatest.Open(t, kafkatest.Config(broker.Addr), kafka.Deps{Catalog: kafkatest.Catalog(t)})
		journaltest.Append(t, j, 0, "before")
		broker.Restart(t)
		harness.Await(t, "the journal answers", func() bool {
			_, err := j.Ends(t.Context())
			return err == nil
		})
		journaltest.Append(t, j, 0, "after")
		journaltest.WantValues(t, j, 0, journal.Position{}, "before", "after")
	})
}

func TestRealPostgres(t *testing.T) {
	t.Parallel()
	server := servers.Postgres(t)
	t.Run("suite", func(t *testing.T) {
		catalogtest.Run(t, func(t *testing.T) catalogtest.Opener {
			url := server.NewDatabase(t)
			return func(opts catalog.Options) (*catalog.Catalog, error) { return postgres.Open(t.Context(), url, opts) }
		})
	})
	t.Run("processes start together", func(t *testing.T) {
		url := server.NewDatabase(t)
		var g errgroup.Group
		for range 4 {
			g.Go(func() error {
				c, err := postgres.Open(t.Context(), url, catalog.Options{})
				if err != nil {
					return err
				}
				return c.Close()
			})
		}
		check(t, g.Wait())
	})
	t.Run("a commit whose answer is lost is made once", func(t *testing.T) { testLostAnswer(t, server) })
}

func testLostAnswer(t *testing.T, server servers.PostgresServer) {
	var cut atomic.Bool
	url := strings.Replace(server.NewDatabase(t), server.Addr, cutAfterCommit(t, server.Addr, &cut), 1)
	c, err := postgres.Open(t.Context(), url, catalog.Options{})
	check(t, err)
	defer c.Close()
	commit := catalog.Commit{
		To:      journal.Position{Topic: "topic", Offset: 7},
		Stripes: []catalog.Stripe{{Key: "a", Size: 1, Sections: []*catalog.Section{{Tenant: "acme", Rows: 1}}}},
	}
	check(t, c.Register(t.Context(), "a"))
	cut.Store(true)
	if err := c.Commit(t.Context(), commit); fault.KindOf(err) != fault.Unavailable {
		t.Fatalf("a commit without an answer gave %v", err)
	}
	server.Pause(t)
	server.Resume(t)
	check(t, c.Commit(t.Context(), commit))

	server.Restart(t)
	harness.Await(t, "the catalog answers", func() bool {
		snapshot, err := c.Refresh(t.Context())
		if err == nil && snapshot.Position(0) != commit.To {
			t.Fatalf("the partition is at %v", snapshot.Position(0))
		}
		return err == nil
	})
	commit.Stripes[0].Key = "b"
	check(t, c.Register(t.Context(), "b"))
	if err := c.Commit(t.Context(), commit); !errors.Is(err, catalog.ErrConflict) {
		t.Errorf("another commit of the same records gave %v", err)
	}
}

// cutAfterCommit relays connections to a server. While cut is set, it hangs up
// on the next client that sends COMMIT, and passes that on all the same.
func cutAfterCommit(t *testing.T, addr string, cut *atomic.Bool) string {
	return relay(t, addr, func(client net.Conn, sent []byte) {
		if bytes.Contains(sent, []byte("commit\x00")) && cut.Swap(false) {
			_ = client.Close()
		}
	})
}

// relay listens on loopback and passes connections on to addr, calling before with what each client sends.
func relay(t testing.TB, addr string, before func(client net.Conn, sent []byte)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	var accepting sync.WaitGroup
	t.Cleanup(func() { check(t, listener.Close()); accepting.Wait() })
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		for buf := make([]byte, 64<<10); err == nil; {
			var n int
			if n, err = client.Read(buf); n > 0 {
				before(client, buf[:n])
				_, err = server.Write(buf[:n])
			}
		}
	}
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	})
	return listener.Addr().String()
}

func openBucket(t testing.TB, url string) *cloud.Store {
	store, err := cloud.Open(t.Context(), url, t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func TestRealS3(t *testing.T) {
	t.Parallel()
	server := servers.S3(t)
	t.Run("suite", func(t *testing.T) {
		blobtest.Run(t, func(t *testing.T) blob.Store { return openBucket(t, server.NewBucket(t)) })
	})
	t.Run("a commit of many parts can be repeated after an outage", func(t *testing.T) {
		store, data := openBucket(t, server.NewBucket(t)), make([]byte, 20<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		upload, err := store.Create(t.Context(), "large")
		check(t, err)
		defer upload.Close()
		_, err = upload.Write(data)
		check(t, err)
		server.Kill(t)
		if err := upload.Commit(t.Context()); fault.KindOf(err) != fault.Unavailable {
			t.Fatalf("a commit without a server gave %v", err)
		}
		server.Restart(t)
		check(t, upload.Commit(t.Context()))
		got := make([]byte, len(data))
		if check(t, store.ReadAt(t.Context(), "large", got, 0)); !bytes.Equal(got, data) {
			t.Error("the object differs")
		}
	})
}
