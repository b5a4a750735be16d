package catalog

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/kerflog/kerf/internal/journal"
)

// maxSnapshotAge is how long other processes' changes may go unseen. An old
// snapshot gives the same answers, since the tail makes up the difference.
const maxSnapshotAge = time.Second

type cachedSnapshot struct {
	*Snapshot
	changes int64     // this process's, when the reading began
	at      time.Time // when the reading began
}

// Snapshot returns a recent state, with every change that this process has
// completed. Most calls touch no database.
func (c *Catalog) Snapshot(ctx context.Context) (*Snapshot, error) {
	changes := c.changes.Load()
	return c.snapshot(ctx, func(s *cachedSnapshot) bool {
		return s.changes >= changes && (c.opts.Exclusive || c.opts.Now().Sub(s.at) < maxSnapshotAge)
	})
}

// Refresh returns a state with every change that any process has completed.
func (c *Catalog) Refresh(ctx context.Context) (*Snapshot, error) {
	now := c.opts.Now()
	return c.snapshot(ctx, func(s *cachedSnapshot) bool { return s.at.After(now) })
}

// snapshot returns the cached snapshot, first updating it if it is not fresh.
// Callers that wait together share one update.
func (c *Catalog) snapshot(ctx context.Context, fresh func(*cachedSnapshot) bool) (*Snapshot, error) {
	if s := c.cached.Load(); s != nil && fresh(s) {
		return s.Snapshot, nil
	}
	select {
	case c.refreshing <- struct{}{}:
		defer func() { <-c.refreshing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old := &Snapshot{}
	if s := c.cached.Load(); s != nil {
		if fresh(s) {
			return s.Snapshot, nil
		}
		old = s.Snapshot
	}
	next := &cachedSnapshot{changes: c.changes.Load(), at: c.opts.Now()}
	var err error
	for next.Snapshot, err = c.update(ctx, old); errors.Is(err, ErrConflict); {
		next.Snapshot, err = c.update(ctx, &Snapshot{})
	}
	if err != nil {
		return nil, describe("read the catalog", err)
	}
	c.cached.Store(next)
	return next.Snapshot, nil
}

// update returns the successor of old, reading only what changed since. It needs
// no transaction, because rows say at which versions they came and went. It
// fails with ErrConflict if rows that it needs have been purged, or if the
// database has gone back in time.
func (c *Catalog) update(ctx context.Context, old *Snapshot) (*Snapshot, error) {
	next, err := c.readPositions(ctx)
	switch {
	case err != nil:
		return nil, err
	case next.Version == old.Version:
		return old, nil
	case next.Version < old.Version:
		return nil, ErrConflict
	}
	changes, err := c.readDelta(ctx, old.Version, next.Version)
	if err != nil {
		return nil, err
	}
	if next.amendments, err = c.readAmendments(ctx, next.Version); err != nil {
		return nil, err
	}
	var purged int64
	if err := c.db.QueryRowContext(ctx, `SELECT purged FROM counter`).Scan(&purged); err != nil {
		return nil, err
	}
	if purged > next.Version || old.Version > 0 && purged > old.Version {
		return nil, ErrConflict
	}
	next.tenants = changes.apply(old.tenants)
	return next, nil
}

// readPositions reads the version and the positions in one statement, so that they agree.
func (c *Catalog) readPositions(ctx context.Context) (*Snapshot, error) {
	s := &Snapshot{positions: map[uint32]journal.Position{}}
	return s, each(ctx, c.db, func(rows *sql.Rows) error {
		var partition uint32
		var p journal.Position
		err := rows.Scan(&s.Version, &partition, &p.Topic, &p.Offset, &p.Epoch)
		s.positions[partition] = p
		return err
	}, `SELECT version, coalesce(partition_id, 0), coalesce(topic, ''), coalesce(next_offset, 0), coalesce(epoch, 0)
		FROM counter LEFT JOIN positions ON true`)
}

func (c *Catalog) readDelta(ctx context.Context, from, to int64) (delta, error) {
	d := delta{}
	if err := each(ctx, c.db, func(rows *sql.Rows) error {
		s, err := scanSection(rows)
		change := d.of(s.GetTenant(), s.GetApp())
		change.added = append(change.added, s)
		return err
	}, `SELECT `+sectionColumns+` FROM sections WHERE id >= $1 AND id < $2 AND (removed IS NULL OR removed > $3)`,
		firstID(from+1), firstID(to+1), to); err != nil {
		return nil, err
	}
	return d, each(ctx, c.db, func(rows *sql.Rows) error {
		var s Section
		err := rows.Scan(&s.Id, &s.Tenant, &s.App)
		d.of(s.GetTenant(), s.GetApp()).removed[s.GetId()] = true
		return err
	}, `SELECT id, tenant, app FROM sections WHERE removed > $1 AND removed <= $2 AND id < $3`, from, to, firstID(from+1))
}
