package catalog

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"time"
)

// A Stripe is an uploaded object and its sections, of which there is at least one.
type Stripe struct {
	Key      string
	Size     int64
	Sections []*Section
}

// NewKey returns a key that no object has had. Keys sort by the time of their making.
func NewKey() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:16]) + ".stripe"
}

// Register announces an upload. It must come before the object exists, so that
// the store never holds an object that the catalog does not know.
func (c *Catalog) Register(ctx context.Context, key string) error {
	_, err := c.db.ExecContext(ctx, `INSERT INTO objects (object_key, state, size, changed_at)
		VALUES ($1, 'registered', 0, $2) ON CONFLICT DO NOTHING`, key, c.opts.Now().UnixNano())
	return describe("register object "+key, err)
}

// publish makes registered objects live and lists their sections.
func (ch *change) publish(ctx context.Context, stripes []Stripe, reflects int64) error {
	for _, s := range stripes {
		if err := ch.swap(ctx, `UPDATE objects SET state = 'live', size = $1, changed_at = $2
			WHERE object_key = $3 AND state = 'registered'`, s.Size, ch.now, s.Key); err != nil {
			return err
		}
	}
	return ch.addSections(ctx, stripes, reflects)
}

// published reports whether an earlier attempt at this change went through. The
// counter's lock has waited for any such attempt to end.
func (ch *change) published(ctx context.Context, stripes []Stripe) (bool, error) {
	if len(stripes) == 0 {
		return false, nil
	}
	var n int
	err := ch.tx.QueryRowContext(ctx, `SELECT count(*) FROM objects
		WHERE object_key = $1 AND state IN ('live', 'retired')`, stripes[0].Key).Scan(&n)
	return n > 0, err
}

func (ch *change) retireIfUnused(ctx context.Context, key string) error {
	_, err := ch.tx.ExecContext(ctx, `UPDATE objects SET state = 'retired', changed_at = $1 WHERE object_key = $2
		AND NOT EXISTS (SELECT 1 FROM sections WHERE object_key = $2 AND removed IS NULL)`, ch.now, key)
	return err
}

// Collect deletes the objects that have been unused for longer than grace:
// uploads that were never published, and retired stripes. Grace must exceed the
// longest query and the longest upload. It returns how many it deleted, and is
// safe to run in several processes.
func (c *Catalog) Collect(ctx context.Context, grace time.Duration, remove func(ctx context.Context, key string) error) (int, error) {
	keys, err := c.doom(ctx, c.opts.Now().Add(-grace))
	if err != nil {
		return 0, describe("find unused objects", err)
	}
	var errs []error
	for _, key := range keys {
		err := remove(ctx, key)
		if err == nil {
			err = c.forget(ctx, key)
		}
		if err != nil {
			errs = append(errs, err)
		}
	}
	return len(keys) - len(errs), errors.Join(errs...)
}

// Keys returns the key of every object that may be in the store and is not yet being deleted.
func (c *Catalog) Keys(ctx context.Context) ([]string, error) {
	keys, err := c.keys(ctx, `SELECT object_key FROM objects WHERE state <> 'doomed'`)
	return keys, describe("list objects", err)
}

func (c *Catalog) keys(ctx context.Context, query string, args ...any) (keys []string, err error) {
	err = each(ctx, c.db, func(rows *sql.Rows) error {
		keys = append(keys, "")
		return rows.Scan(&keys[len(keys)-1])
	}, query, args...)
	return keys, err
}

// doom claims the objects that were last in use before a time, and any claimed earlier.
func (c *Catalog) doom(ctx context.Context, before time.Time) ([]string, error) {
	return c.keys(ctx, `UPDATE objects SET state = 'doomed' WHERE state <> 'live' AND (changed_at < $1 OR state = 'doomed')
		RETURNING object_key`, before.UnixNano())
}

// forget drops the rows of a deleted object.
func (c *Catalog) forget(ctx context.Context, key string) error {
	return c.change(ctx, "forget object "+key, func(ch *change) error {
		for _, query := range []string{
			`UPDATE counter SET purged = (SELECT max(removed) FROM sections WHERE object_key = $1)
				WHERE purged < (SELECT max(removed) FROM sections WHERE object_key = $1)`,
			`DELETE FROM sections WHERE object_key = $1`,
			`DELETE FROM objects WHERE object_key = $1`,
		} {
			if _, err := ch.tx.ExecContext(ctx, query, key); err != nil {
				return err
			}
		}
		return nil
	})
}
