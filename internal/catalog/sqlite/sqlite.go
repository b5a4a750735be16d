// Package sqlite keeps the catalog in an SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/kerflog/kerf/internal/catalog"
)

//go:embed migrations/*.sql
var embedded embed.FS

// maxConnections bounds the memory of the page caches. They are all kept open,
// since opening one can fail on a full disk.
const maxConnections = 4

// settings makes each commit durable and keeps the write-ahead log small.
var settings = url.Values{
	"_txlock": {"immediate"},
	"_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)",
		"wal_autocheckpoint(32)", "journal_size_limit(131072)",
		"secure_delete(ON)", // an open edit names the very text that is to vanish
	},
}

// Open opens or creates the catalog at path, and brings its schema up to date.
func Open(ctx context.Context, path string, opts catalog.Options) (*catalog.Catalog, error) {
	db, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open the catalog %s: %w", path, err)
	}
	opts.Scrub = emptyLog
	return catalog.New(db, opts), nil
}

// emptyLog truncates the write-ahead log, which holds earlier states of pages.
func emptyLog(ctx context.Context, db *sql.DB) error {
	var busy, frames, moved int
	err := db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	if err == nil && busy != 0 {
		err = errors.New("a reader holds the write-ahead log")
	}
	return err
}

func open(ctx context.Context, path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	uri := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	migrations, err := fs.Sub(embedded, "migrations")
	if err == nil {
		err = catalog.Migrate(ctx, db, goose.DialectSQLite3, migrations)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
