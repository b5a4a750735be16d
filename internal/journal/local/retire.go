package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/kerflog/kerf/internal/vfs"
)

// Retire takes the lock of the journal in dir for a process that uses another
// journal. It fails if this one still has records, which nobody would read.
func Retire(fsys vfs.FS, dir string) (io.Closer, error) {
	if err := vfs.MkdirAll(fsys, dir); err != nil {
		return nil, err
	}
	lock, err := fsys.Lock(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if err := checkEmpty(fsys, dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func checkEmpty(fsys vfs.FS, dir string) error {
	for i := 0; ; i++ {
		partition := filepath.Join(dir, strconv.Itoa(i))
		names, err := fsys.List(partition)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			data, err := vfs.ReadFile(fsys, filepath.Join(partition, name))
			if err != nil {
				return err
			}
			if len(data) > 0 {
				return fmt.Errorf("%s may hold lines that are not yet in stripes: start Kerf as before, call POST /flush, and stop it", dir)
			}
		}
	}
}
