package cloud

import (
	"context"
	"errors"
	"io"
	"os"

	gocloud "gocloud.dev/blob"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/fault"
)

// An upload sends up to partsAtOnce parts at a time, each buffered in memory.
const (
	partBytes   = 8 << 20
	partsAtOnce = 4
)

// Create implements blob.Store.
func (s *Store) Create(_ context.Context, key string) (blob.Upload, error) {
	if err := blob.CheckKey(key); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.staging, "upload-")
	if err != nil {
		return nil, fault.Unavailable.Errorf("stage object %s: %w", key, err)
	}
	// Without a name, the file goes with the process however that ends.
	if err := os.Remove(file.Name()); err != nil {
		return nil, fault.Unavailable.Errorf("stage object %s: %w", key, errors.Join(err, file.Close()))
	}
	return &upload{store: s, key: key, file: file}, nil
}

type upload struct {
	store     *Store
	key       string
	file      *os.File
	size      int64
	committed bool
}

func (u *upload) Write(p []byte) (int, error) {
	n, err := u.file.WriteAt(p, u.size)
	u.size += int64(n)
	return n, fault.Unavailable.Wrap(err)
}

func (u *upload) ReadAt(p []byte, off int64) (int, error) { return u.file.ReadAt(p, off) }

func (u *upload) Commit(ctx context.Context) error {
	if u.committed {
		return nil
	}
	attempt, cancel := withTimeout(ctx, u.size)
	defer cancel()
	err := u.store.bucket.Upload(attempt, u.key, io.NewSectionReader(u.file, 0, u.size), &gocloud.WriterOptions{
		ContentType: "application/octet-stream", BufferSize: partBytes, MaxConcurrency: partsAtOnce,
	})
	u.committed = err == nil
	return u.store.failure(ctx, "upload object "+u.key, err)
}

func (u *upload) Close() error { return u.file.Close() }
