package catalog

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	"github.com/kerflog/kerf/internal/fault"
)

// A Collection is the documents of one kind: small messages, by tenant and name.
// They are no part of a Snapshot, so changing one takes no version and disturbs no query.
type Collection[M proto.Message] struct {
	catalog *Catalog
	kind    string
}

// A Document is a stored message.
type Document[M proto.Message] struct {
	Tenant, Name string
	// Revision changes with every write. A document that does not exist has 0.
	Revision int64
	Body     M
}

// NewCollection returns the collection of a kind, whose name is stored with each document.
func NewCollection[M proto.Message](c *Catalog, kind string) Collection[M] {
	return Collection[M]{c, kind}
}

// Get returns a document, or an error of kind fault.NotFound.
func (c Collection[M]) Get(ctx context.Context, tenant, name string) (Document[M], error) {
	found, err := c.find(ctx, ` AND tenant = $2 AND name = $3`, tenant, blob([]byte(name)))
	if err != nil {
		return Document[M]{}, err
	}
	if len(found) == 0 {
		return Document[M]{}, fault.NotFound.Errorf("there is no %s named %q", c.kind, name)
	}
	return found[0], nil
}

// List returns a tenant's documents in order of name.
func (c Collection[M]) List(ctx context.Context, tenant string) ([]Document[M], error) {
	return c.find(ctx, ` AND tenant = $2`, tenant)
}

// All returns the documents of every tenant.
func (c Collection[M]) All(ctx context.Context) ([]Document[M], error) { return c.find(ctx, "") }

func (c Collection[M]) find(ctx context.Context, condition string, args ...any) (found []Document[M], err error) {
	err = each(ctx, c.catalog.db, func(rows *sql.Rows) error {
		d := Document[M]{Body: c.empty()}
		var body []byte
		if err := rows.Scan(&d.Tenant, &d.Name, &d.Revision, &body); err != nil {
			return err
		}
		found = append(found, d)
		return fault.Corrupt.Wrap(proto.Unmarshal(body, d.Body))
	}, `SELECT tenant, name, revision, body FROM documents WHERE kind = $1`+condition+` ORDER BY tenant, name`, append([]any{c.kind}, args...)...)
	return found, describe("read a "+c.kind, err)
}

func (Collection[M]) empty() (m M) { return m.ProtoReflect().Type().New().Interface().(M) }

// Swap writes d if the stored document still has d's revision, and returns the
// new revision. Otherwise it returns ErrConflict.
func (c Collection[M]) Swap(ctx context.Context, d Document[M]) (int64, error) {
	body, err := proto.Marshal(d.Body)
	if err != nil {
		return 0, fault.Invalid.Wrap(err)
	}
	// Random, so that a document that is deleted and made again cannot pass for the old one.
	revision := 1 + rand.Int64N(math.MaxInt64)
	query := `INSERT INTO documents (kind, tenant, name, revision, body) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`
	args := []any{c.kind, d.Tenant, blob([]byte(d.Name)), revision, blob(body)}
	if d.Revision != 0 {
		query = `UPDATE documents SET revision = $4, body = $5 WHERE kind = $1 AND tenant = $2 AND name = $3 AND revision = $6`
		args = append(args, d.Revision)
	}
	return revision, describe("write a "+c.kind, swap(ctx, c.catalog.db, query, args...))
}

// Update changes a document, or an empty message if there is none, and starts
// over when another writer comes between. It returns what it stored.
func (c Collection[M]) Update(ctx context.Context, tenant, name string, change func(M) error) (Document[M], error) {
	for {
		d, err := c.Get(ctx, tenant, name)
		if fault.KindOf(err) == fault.NotFound {
			d = Document[M]{Tenant: tenant, Name: name, Body: c.empty()}
		} else if err != nil {
			return d, err
		}
		if err := change(d.Body); err != nil {
			return d, err
		}
		if d.Revision, err = c.Swap(ctx, d); !errors.Is(err, ErrConflict) {
			return d, err
		}
	}
}

// Put stores a message in place of any other of that name.
func (c Collection[M]) Put(ctx context.Context, tenant, name string, body M) error {
	_, err := c.Update(ctx, tenant, name, func(m M) error {
		proto.Reset(m)
		proto.Merge(m, body)
		return nil
	})
	return err
}

// Delete removes a document, or returns an error of kind fault.NotFound.
func (c Collection[M]) Delete(ctx context.Context, tenant, name string) error {
	err := swap(ctx, c.catalog.db, `DELETE FROM documents WHERE kind = $1 AND tenant = $2 AND name = $3`, c.kind, tenant, blob([]byte(name)))
	if errors.Is(err, ErrConflict) {
		return fault.NotFound.Errorf("there is no %s named %q", c.kind, name)
	}
	return describe("delete a "+c.kind, err)
}

// Remove deletes d if the stored document still has d's revision. Otherwise it returns ErrConflict.
func (c Collection[M]) Remove(ctx context.Context, d Document[M]) error {
	return describe("delete a "+c.kind, swap(ctx, c.catalog.db,
		`DELETE FROM documents WHERE kind = $1 AND tenant = $2 AND name = $3 AND revision = $4`, c.kind, d.Tenant, blob([]byte(d.Name)), d.Revision))
}

// Revisions is All without the bodies, for a caller that watches for changes.
func (c Collection[M]) Revisions(ctx context.Context) (found []Document[M], err error) {
	err = each(ctx, c.catalog.db, func(rows *sql.Rows) error {
		var d Document[M]
		err := rows.Scan(&d.Tenant, &d.Name, &d.Revision)
		found = append(found, d)
		return err
	}, `SELECT tenant, name, revision FROM documents WHERE kind = $1 ORDER BY tenant, name`, c.kind)
	return found, describe("list each "+c.kind, err)
}

// blob keeps an empty value from being stored as NULL.
func blob(b []byte) []byte { return append([]byte{}, b...) }
