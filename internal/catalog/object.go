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

// StripeSuffix ends the key of every stripe.
const StripeSuffix = ".stripe"

// NewKey returns a key that no object has had. Keys sort by the time of their making.
func NewKey() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:16]) + StripeSuffix
}

// Register announces an upload. It must come before the object exists, so that
// the store never holds an object that the catalog does not know.
func (c *Catalog) Register(ctx context.Context, key string) error {
	_, err := c.db.ExecContext(ctx, `INSERT INTO objects (object_key, state, size, changed_at)
		VALUES ($1, 'registered', 0, $2) ON CONFLICT DO NOTHING`, key, c.opts.Now().UnixNano())
	return describe("register object "+key, err)
}

// Abandon gives up an upload, unless it was published after all.
func (c *Catalog) Abandon(ctx context.Context, key string) error {
	_, err := c.db.ExecContext(ctx, `UPDATE objects SET state = 'doomed' WHERE object_key = $1 AND state = 'registered'`, key)
	return describe("abandon object "+key, err)
}

// An Object is the catalog's row for a key that may be in the store.
type Object struct {
	Live      bool
	Manifest  bool  // it is the current copy of the catalog
	Discarded bool  // it will never be live again
	Size      int64 // once it is published
	Since     int64 // when it was registered, published or retired
}

// Objects returns all objects by key.
func (c *Catalog) Objects(ctx context.Context) (map[string]Object, error) {
	objects := map[string]Object{}
	return objects, describe("list objects", each(ctx, c.db, func(rows *sql.Rows) error {
		var key, state string
		var o Object
		err := rows.Scan(&key, &state, &o.Size, &o.Since)
		o.Live, o.Manifest, o.Discarded = state == "live", state == "manifest", state == "retired" || state == "doomed"
		objects[key] = o
		return err
	}, `SELECT object_key, state, size, changed_at FROM objects`))
}

// publish makes registered objects live and lists their sections.
func (ch *change) publish(ctx context.Context, stripes []Stripe, reflects int64) error {
	for _, s := range stripes {
		if err := ch.swap(ctx, `UPDATE objects SET state = 'live', size = $1, changed_at = $2
			WHERE object_key = $3 AND state = 'registered'`, s.Size, ch.now, s.Key); err != nil {
			return err
		}
	}
	return ch.addSections(ctx, stripes, func(*Section) int64 { return reflects })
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
// longest query and the longest upload. An exclusive catalog knows who reads and
// writes, and does not wait for a retired stripe that no Read can see, nor for
// an earlier process's upload. Collect returns how many it deleted, and is safe
// to run in several processes.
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

// doom claims the objects that were last in use before a time, and any claimed earlier.
func (c *Catalog) doom(ctx context.Context, before time.Time) (keys []string, err error) {
	uploadsBefore, oldestRead := before.UnixNano(), int64(0)
	if c.opts.Exclusive {
		uploadsBefore = max(uploadsBefore, c.opened.UnixNano())
		if oldestRead, err = c.OldestRead(ctx); err != nil {
			return nil, err
		}
	}
	return c.keys(ctx, `UPDATE objects SET state = 'doomed' WHERE state <> 'live' AND (state = 'doomed'
			OR state = 'registered' AND changed_at < $1
			OR state = 'retired' AND (changed_at < $2
				OR NOT EXISTS (SELECT 1 FROM sections WHERE sections.object_key = objects.object_key AND removed > $3)))
		RETURNING object_key`, uploadsBefore, before.UnixNano(), oldestRead)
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

// forget drops the rows of a deleted object.
func (c *Catalog) forget(ctx context.Context, key string) error {
	return c.change(ctx, "forget object "+key, func(ch *change) error {
		if err := ch.purgeSections(ctx, key); err != nil {
			return err
		}
		_, err := ch.tx.ExecContext(ctx, `DELETE FROM objects WHERE object_key = $1`, key)
		return err
	})
}
