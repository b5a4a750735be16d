// Package manifest keeps copies of the catalog as objects.
//
// The store's newest manifest, with the stripes that realtime has committed
// since, is enough to rebuild the catalog. That holds because one is saved with
// every edit, and before any replaced stripe is deleted.
//
//	| zstd frame of a kerf.manifest.v1.Manifest | crc32c u32le |
package manifest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/pack"
)

// Prefix begins the key of each manifest in a live store. Such keys sort by version.
const Prefix = "manifest-"

// Write stores a manifest.
func Write(ctx context.Context, store blob.Store, key string, m *manifestv1.Manifest) error {
	raw, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	upload, err := store.Create(ctx, key)
	if err != nil {
		return err
	}
	var frames pack.Compressor
	if _, err = upload.Write(pack.Seal(frames.Append(nil, raw, pack.Zstd), 0)); err == nil {
		err = upload.Commit(ctx)
	}
	return errors.Join(err, upload.Close())
}

// Read returns a stored manifest.
func Read(ctx context.Context, store blob.Store, object blob.Info) (*manifestv1.Manifest, error) {
	raw := make([]byte, object.Size)
	if err := store.ReadAt(ctx, object.Key, raw, 0); err != nil {
		return nil, err
	}
	m := &manifestv1.Manifest{}
	raw, err := pack.Unseal(raw)
	if err == nil {
		raw, err = pack.Expand(raw)
	}
	if err == nil {
		err = proto.Unmarshal(raw, m)
	}
	if err != nil {
		return nil, fault.Corrupt.Errorf("read %s: %w", object.Key, err)
	}
	return m, nil
}

// A Keeper saves a catalog to its store. It is safe for concurrent use.
type Keeper struct {
	Catalog *catalog.Catalog
	Store   blob.Store

	mu    sync.Mutex
	began time.Time // the last save that succeeded
}

// Save returns once the store has a manifest that is newer than the call.
// Callers that wait together share one.
func (k *Keeper) Save(ctx context.Context) error {
	called := time.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.began.After(called) {
		return nil
	}
	began := time.Now()
	if err := k.save(ctx); err != nil {
		return fmt.Errorf("save the catalog to the store: %w", err)
	}
	k.began = began
	return nil
}

func (k *Keeper) save(ctx context.Context) error {
	m, err := k.Catalog.Manifest(ctx)
	if err != nil {
		return err
	}
	key := fmt.Sprintf("%s%019d-%019d-%s", Prefix, m.GetVersion(), time.Now().UnixNano(), strings.ToLower(rand.Text()[:8]))
	if err := k.Catalog.Register(ctx, key); err != nil {
		return err
	}
	if err = Write(ctx, k.Store, key, m); err == nil {
		err = k.Catalog.KeepManifest(ctx, key)
	}
	if err != nil {
		return errors.Join(err, k.Catalog.Abandon(ctx, key))
	}
	return nil
}
