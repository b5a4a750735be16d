package care

import (
	"context"
	"fmt"
	"time"

	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
)

// backupPrefix begins the name of each backup's manifest. Such names sort by time.
const backupPrefix = "backup-"

// Backup copies the committed logs and all documents, as of one version, and
// returns the backup's name. Stripes that an earlier backup left in the target are
// not copied again. The manifest comes last, so a backup is whole or absent.
func (s Storage) Backup(ctx context.Context, to blob.Store) (name string, _ Summary, _ error) {
	present, err := list(ctx, to)
	if err != nil {
		return "", Summary{}, err
	}
	for sizes := present.sizes(); ; {
		m, err := s.Catalog.Manifest(ctx)
		if err != nil {
			return "", Summary{}, err
		}
		if whole, err := s.copyStripes(ctx, m, to, sizes); err != nil {
			return "", Summary{}, err
		} else if whole {
			m.Retired, name = nil, backupPrefix+time.Now().UTC().Format("20060102-150405.000000")
			return name, summarize(m), manifest.Write(ctx, to, name, m)
		}
	}
}

// copyStripes copies those that the target lacks. It reports false if rollup has taken one away.
func (s Storage) copyStripes(ctx context.Context, m *manifestv1.Manifest, to blob.Store, sizes map[string]int64) (whole bool, _ error) {
	whole = true
	for _, object := range m.GetStripes() {
		key := object.GetKey()
		if sizes[key] == object.GetSize() {
			continue
		}
		switch err := copyStripe(ctx, s.Store, to, object); {
		case err == nil:
			sizes[key] = object.GetSize()
		case s.replaced(ctx, key):
			whole = false
		default:
			return false, fmt.Errorf("copy stripe %s: %w", key, err)
		}
	}
	return whole, nil
}

// Prune deletes the backups before the named one, with the stripes that only they list.
func Prune(ctx context.Context, in blob.Store, name string) error {
	present, err := list(ctx, in)
	if err != nil {
		return err
	}
	if len(present.withPrefix(manifest.Prefix)) > 0 {
		return fault.Invalid.Errorf("the folder is a server's own store, so nothing is pruned from it")
	}
	m, err := readBackup(ctx, in, present, name)
	if err != nil {
		return err
	}
	keep := map[string]bool{}
	for _, s := range m.GetStripes() {
		keep[s.GetKey()] = true
	}
	for _, old := range present.withPrefix(backupPrefix) {
		if old.Key >= name {
			break
		}
		if err := deleteBackup(ctx, in, old, keep); err != nil {
			return err
		}
	}
	return nil
}

// deleteBackup deletes the manifest last, so that a prune that is cut short can be repeated.
func deleteBackup(ctx context.Context, in blob.Store, backup blob.Info, keep map[string]bool) error {
	m, err := manifest.Read(ctx, in, backup)
	if err != nil {
		return err
	}
	for _, s := range m.GetStripes() {
		if keep[s.GetKey()] {
			continue
		}
		if err := in.Delete(ctx, s.GetKey()); err != nil {
			return err
		}
	}
	return in.Delete(ctx, backup.Key)
}

// readBackup returns the named backup's manifest, or the newest if the name is empty.
func readBackup(ctx context.Context, in blob.Store, present listing, name string) (*manifestv1.Manifest, error) {
	found := present.withPrefix(backupPrefix).withPrefix(name)
	if len(found) == 0 {
		return nil, fault.NotFound.Errorf("there is no finished backup %s", name)
	}
	return manifest.Read(ctx, in, found[len(found)-1])
}

// Restore fills storage that has no logs from the named backup, or from the newest.
func (s Storage) Restore(ctx context.Context, from blob.Store, name string) (Summary, error) {
	present, err := list(ctx, from)
	if err != nil {
		return Summary{}, err
	}
	m, err := readBackup(ctx, from, present, name)
	if err != nil {
		return Summary{}, err
	}
	if err := s.checkEmpty(ctx); err != nil {
		return Summary{}, err
	}
	if present, err = list(ctx, s.Store); err != nil {
		return Summary{}, err
	}
	sizes := present.sizes()
	for _, object := range m.GetStripes() {
		if sizes[object.GetKey()] != object.GetSize() {
			err = copyStripe(ctx, from, s.Store, object)
		}
		if err == nil {
			_, err = stripe.ReadFooter(ctx, blob.At(s.Store, object.GetKey()), object.GetSize())
		}
		if err != nil {
			return Summary{}, fmt.Errorf("restore stripe %s: %w", object.GetKey(), err)
		}
	}
	return summarize(m), s.load(ctx, m)
}
