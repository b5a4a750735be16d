package peer

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/blob/diskcache"
	"github.com/kerflog/kerf/internal/route"
)

func TestAFetcherFindsAndRemembersTheHolder(t *testing.T) {
	cfg := Config{Listen: "127.0.0.1:0", Secret: "sixteen bytes or more"}
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serve := func(cached diskcache.Peer) string {
		s, err := Listen(cfg, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		serving.Go(func() { _ = s.Serve(t.Context(), []route.Route{FetchRoute(cached)}, time.Second) })
		return s.Addr()
	}
	object := bytes.Repeat([]byte("0123456"), 100_000)
	addrs := []string{
		serve(func(context.Context, string, []byte, int64) (int, bool) { return 0, false }),
		serve(func(_ context.Context, key string, p []byte, off int64) (int, bool) {
			return copy(p, object[off:]), key == "held"
		}),
	}
	client, err := NewClient(cfg, func(rt http.RoundTripper) http.RoundTripper { return rt })
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var searches atomic.Int32
	f := client.Fetcher(func() []string { searches.Add(1); return slices.Clone(addrs) })
	for off := range int64(3) {
		p := make([]byte, 1<<20)
		if n, ok := f.Fetch(t.Context(), "held", p, off); !ok || !bytes.Equal(p[:n], object[off:]) {
			t.Errorf("from %d came %d bytes, %v", off, n, ok)
		}
		if _, ok := f.Fetch(t.Context(), "other", p, off); ok {
			t.Error("fetched what no node has")
		}
	}
	if searches.Load() != 2 {
		t.Errorf("two regions took %d searches", searches.Load())
	}
}
