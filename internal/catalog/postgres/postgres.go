// Package postgres keeps the catalog in PostgreSQL.
//
// READ COMMITTED is enough, since every change first locks the counter row.
// That lock also settles a commit whose outcome is unknown: its repeat waits
// there until the first attempt has ended, and then sees what it did.
package postgres

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/kerflog/kerf/internal/catalog"
)

//go:embed migrations/*.sql
var embedded embed.FS

const (
	maxConnections = 8
	connectTimeout = 10 * time.Second
)

// session overrides the server's settings where Kerf's promises depend on them.
// A process that freezes inside a transaction would hold the counter row, and
// with it every commit of the cluster.
const session = `
	SET idle_in_transaction_session_timeout = '10s';
	SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// Open connects to the database at a postgres:// URL, and brings its schema up
// to date. Its errors never hold the password.
func Open(ctx context.Context, url string, opts catalog.Options) (*catalog.Catalog, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser quotes the URL, and cannot always find the password in a broken one.
		return nil, errors.New("the catalog's URL is not valid, or names a file that cannot be read: " +
			"write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with special characters percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, session).Close()
	}))
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := migrate(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("open the catalog %s at %s: %w", config.Database, config.Host, err), db.Close())
	}
	return catalog.New(db, opts), nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	migrations, err := fs.Sub(embedded, "migrations")
	if err != nil {
		return err
	}
	// A session's lock goes with a process that is killed. Others try each second, for ten minutes.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	return catalog.Migrate(ctx, db, goose.DialectPostgres, migrations, goose.WithSessionLocker(locker))
}
