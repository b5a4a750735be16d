// Package catalog records which sections exist, and how far into the journal
// they reach. It is Kerf's only point of agreement.
//
// Every change is one transaction that first takes the next version from a
// counter row. The row's lock puts changes in one order, so a Snapshot at a
// version is a true past state: its sections hold exactly the journal's records
// before its positions.
//
// An object moves one way through four states:
//
//	registered ──► live ──► retired ──► doomed ──► forgotten
//	     └─────────────────────────────────┘
//
// Publishing and collecting both swap the object's row, so only one of them wins.
// A copy of the catalog in the store is in the state "manifest" instead of live.
//
// The SQL here runs unchanged on SQLite and PostgreSQL. A database's own
// package holds its driver and its migrations.
package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/kerflog/kerf/internal/fault"
)

// ErrConflict reports a change that lost to another, and had no effect. After
// any other error a change may or may not have happened, and may be repeated.
var ErrConflict = errors.New("the catalog has changed meanwhile")

// Options tunes a catalog.
type Options struct {
	// Exclusive says that no other process changes the catalog, so that a
	// snapshot stays current until this one does.
	Exclusive bool
	// Now tells the time, for the ages of objects and snapshots. Default time.Now.
	Now func() time.Time
	// Scrub is how the database is made to overwrite what deleted rows left behind, if it can be.
	Scrub func(context.Context, *sql.DB) error
}

// A Catalog is safe for concurrent use.
type Catalog struct {
	db   *sql.DB
	opts Options

	changes    atomic.Int64  // attempted by this process
	refreshing chan struct{} // a lock that a context can stop waiting for
	cached     atomic.Pointer[cachedSnapshot]
	readers    readers
	opened     time.Time
}

// New returns the catalog in a migrated database, which it then owns.
func New(db *sql.DB, opts Options) *Catalog {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Catalog{db: db, opts: opts, refreshing: make(chan struct{}, 1), readers: readers{at: map[int64]int{}}, opened: opts.Now()}
}

// Migrate brings a database's schema up to date, and refuses a newer one.
func Migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, migrations fs.FS, opts ...goose.ProviderOption) error {
	provider, err := goose.NewProvider(dialect, db, migrations, opts...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("its schema has version %d, and this Kerf knows only %d: upgrade Kerf", current, known)
	}
	return err
}

// Close closes the database.
func (c *Catalog) Close() error { return c.db.Close() }

// A change is a transaction that holds a version.
type change struct {
	tx      *sql.Tx
	version int64
	now     int64
}

// change runs apply in a transaction, under the next version.
func (c *Catalog) change(ctx context.Context, action string, apply func(*change) error) error {
	defer c.changes.Add(1) // after an error too, since a commit's outcome may be unknown
	return describe(action, c.transact(ctx, apply))
}

func (c *Catalog) transact(ctx context.Context, apply func(*change) error) error {
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	ch := &change{tx: tx, now: c.opts.Now().UnixNano()}
	if err := tx.QueryRowContext(ctx, `UPDATE counter SET version = version + 1 RETURNING version`).Scan(&ch.version); err != nil {
		return err
	}
	if err := apply(ch); err != nil {
		return err
	}
	return tx.Commit()
}

// describe names the action in an error, and marks the database's errors as worth a retry.
func describe(action string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", action, err)
	if errors.Is(err, ErrConflict) || fault.KindOf(err) != fault.Internal {
		return err
	}
	return fault.Unavailable.Wrap(err)
}

// swap runs a conditional statement, which must change a row.
func (ch *change) swap(ctx context.Context, query string, args ...any) error {
	return swap(ctx, ch.tx, query, args...)
}

func swap(ctx context.Context, q querier, query string, args ...any) error {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		return ErrConflict
	}
	return err
}

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// each calls scan for each row of a query.
func each(ctx context.Context, q querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
