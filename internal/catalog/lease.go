package catalog

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A Lease says that a process is alive, or has taken a job. It expires by the
// processes' own clocks, so it only saves work: a change that must have one
// author is fenced by a compare-and-swap as well.
type Lease struct {
	Kind, Name string
	Holder     string
	Body       []byte // what the holder wants others to know
}

// Hold takes or renews a lease for some time. It reports false if another holder has it.
func (c *Catalog) Hold(ctx context.Context, l Lease, ttl time.Duration) (bool, error) {
	now := c.opts.Now()
	err := swap(ctx, c.db, `
		INSERT INTO leases (kind, name, holder, expires, body) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (kind, name) DO UPDATE SET holder = $3, expires = $4, body = $5
		WHERE leases.holder = $3 OR leases.expires <= $6`,
		l.Kind, blob([]byte(l.Name)), l.Holder, now.Add(ttl).UnixNano(), blob(l.Body), now.UnixNano())
	if errors.Is(err, ErrConflict) {
		return false, nil
	}
	return err == nil, describe("hold a lease", err)
}

// Release gives a lease up if its holder still has it, and forgets the expired ones of its kind.
func (c *Catalog) Release(ctx context.Context, l Lease) error {
	_, err := c.db.ExecContext(ctx, `DELETE FROM leases WHERE kind = $1 AND (name = $2 AND holder = $3 OR expires <= $4)`,
		l.Kind, blob([]byte(l.Name)), l.Holder, c.opts.Now().UnixNano())
	return describe("release a lease", err)
}

// Leases returns the unexpired leases of a kind, in order of name.
func (c *Catalog) Leases(ctx context.Context, kind string) (held []Lease, err error) {
	err = each(ctx, c.db, func(rows *sql.Rows) error {
		held = append(held, Lease{Kind: kind})
		l := &held[len(held)-1]
		return rows.Scan(&l.Name, &l.Holder, &l.Body)
	}, `SELECT name, holder, body FROM leases WHERE kind = $1 AND expires > $2 ORDER BY name`, kind, c.opts.Now().UnixNano())
	return held, describe("list leases", err)
}
