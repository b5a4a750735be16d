package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/fault"
)

// Open edits and retention policies are documents that, unlike others, belong to
// snapshots. Their revision is the version of their last change.
const (
	openEditKind   = "open edit"
	closedEditKind = "edit"
	retentionKind  = "retention"
)

// An Edit is a tenant's edit with its audit record. Those in a snapshot must not be changed.
type Edit struct {
	Tenant string
	*manifestv1.EditRecord
}

// ID returns the edit's name within its tenant.
func (e Edit) ID() string { return e.GetEdit().GetId() }

// State returns how far the edit has got.
func (e Edit) State() editv1.State { return e.GetEdit().GetState() }

// Closed reports whether the edit is done or canceled.
func (e Edit) Closed() bool {
	return e.State() == editv1.State_STATE_DONE || e.State() == editv1.State_STATE_CANCELED
}

// amendments is the part of a snapshot that changes how sections are read.
type amendments struct {
	open      []Edit // by version
	steps     map[string][]*planv1.Edit
	retention map[string]*edit.Retention
}

// OpenEdits returns every tenant's edits that are neither done nor canceled, oldest first.
func (s *Snapshot) OpenEdits() []Edit { return s.open }

// Retention returns a tenant's policy, or nil.
func (s *Snapshot) Retention(tenant string) *edit.Retention { return s.retention[tenant] }

// Edits returns what a reader of a tenant's rows must apply at the given time, in a new slice.
func (s *Snapshot) Edits(tenant string, now time.Time) []*planv1.Edit {
	return slices.Concat(s.steps[tenant], s.retention[tenant].Deletes(now))
}

// readAmendments fails with ErrConflict if one has changed since the given version.
func (c *Catalog) readAmendments(ctx context.Context, version int64) (amendments, error) {
	a := amendments{steps: map[string][]*planv1.Edit{}, retention: map[string]*edit.Retention{}}
	err := each(ctx, c.db, func(rows *sql.Rows) error {
		d, err := scanDocument(rows)
		if err != nil {
			return err
		}
		if d.GetRevision() > version {
			return ErrConflict
		}
		return fault.Corrupt.Wrap(a.add(d))
	}, `SELECT `+documentColumns+` FROM documents WHERE kind IN ($1, $2)`, openEditKind, retentionKind)
	slices.SortFunc(a.open, compareEdits)
	for _, e := range a.open {
		a.steps[e.Tenant] = append(a.steps[e.Tenant], e.GetSteps()...)
	}
	return a, err
}

func compareEdits(a, b Edit) int { return cmp.Compare(a.GetVersion(), b.GetVersion()) }

func (a *amendments) add(d *manifestv1.Document) (err error) {
	if d.GetKind() == openEditKind {
		e := Edit{d.GetTenant(), &manifestv1.EditRecord{}}
		a.open = append(a.open, e)
		return proto.Unmarshal(d.GetBody(), e.EditRecord)
	}
	policy := &editv1.Retention{}
	if err := proto.Unmarshal(d.GetBody(), policy); err != nil {
		return err
	}
	a.retention[d.GetTenant()], err = edit.CompileRetention(policy)
	return err
}

// AddEdit gives an edit the next version, from which on it applies to every
// section that was committed before.
func (c *Catalog) AddEdit(ctx context.Context, e Edit) error {
	return c.change(ctx, "add an edit", func(ch *change) error { return ch.addEdit(ctx, e) })
}

func (ch *change) addEdit(ctx context.Context, e Edit) error {
	e.Version = ch.version
	for _, step := range e.GetSteps() {
		step.Version = ch.version
	}
	return ch.put(ctx, openEditKind, e.Tenant, e.ID(), e.EditRecord)
}

// UpdateEdit changes an open edit, under the version that it passes to update,
// and returns the result. It fails with ErrConflict if the edit is not open.
func (c *Catalog) UpdateEdit(ctx context.Context, tenant, id string, update func(e Edit, version int64) error) (Edit, error) {
	e := Edit{tenant, &manifestv1.EditRecord{}}
	return e, c.change(ctx, "update edit "+id, func(ch *change) error {
		if found, err := ch.take(ctx, openEditKind, tenant, id, e.EditRecord); !found {
			return cmp.Or(err, ErrConflict)
		}
		if err := update(e, ch.version); err != nil {
			return err
		}
		if e.Closed() {
			return ch.put(ctx, closedEditKind, tenant, id, e.EditRecord)
		}
		return ch.put(ctx, openEditKind, tenant, id, e.EditRecord)
	})
}

// AllEdits returns a tenant's edits, open and closed, oldest first.
func (c *Catalog) AllEdits(ctx context.Context, tenant string) (edits []Edit, err error) {
	err = each(ctx, c.db, func(rows *sql.Rows) error {
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return err
		}
		edits = append(edits, Edit{tenant, &manifestv1.EditRecord{}})
		return fault.Corrupt.Wrap(proto.Unmarshal(body, edits[len(edits)-1].EditRecord))
	}, `SELECT body FROM documents WHERE kind IN ($1, $2) AND tenant = $3`, openEditKind, closedEditKind, tenant)
	slices.SortFunc(edits, compareEdits)
	return edits, describe("list edits", err)
}

// SetRetention replaces a tenant's policy, only if it is still the old one. An
// edit, if given, is added in the same change.
func (c *Catalog) SetRetention(ctx context.Context, tenant string, old, policy *editv1.Retention, with *manifestv1.EditRecord) error {
	return c.change(ctx, "set retention", func(ch *change) error {
		stored := &editv1.Retention{}
		if _, err := ch.take(ctx, retentionKind, tenant, "", stored); err != nil || !proto.Equal(stored, old) {
			return cmp.Or(err, ErrConflict)
		}
		if with != nil {
			if err := ch.addEdit(ctx, Edit{tenant, with}); err != nil {
				return err
			}
		}
		if proto.Size(policy) == 0 {
			return nil
		}
		return ch.put(ctx, retentionKind, tenant, "", policy)
	})
}

// take reads a document into m and deletes it.
func (ch *change) take(ctx context.Context, kind, tenant, name string, m proto.Message) (found bool, err error) {
	err = each(ctx, ch.tx, func(rows *sql.Rows) error {
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return err
		}
		found = true
		return fault.Corrupt.Wrap(proto.Unmarshal(body, m))
	}, `DELETE FROM documents WHERE kind = $1 AND tenant = $2 AND name = $3 RETURNING body`, kind, tenant, blob([]byte(name)))
	return found && err == nil, err
}

func (ch *change) put(ctx context.Context, kind, tenant, name string, m proto.Message) error {
	body, err := proto.Marshal(m)
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	return ch.insert(ctx, &manifestv1.Document{Kind: kind, Tenant: tenant, Name: []byte(name), Revision: ch.version, Body: body})
}

const documentColumns = `kind, tenant, name, revision, body`

func scanDocument(rows *sql.Rows) (*manifestv1.Document, error) {
	d := &manifestv1.Document{}
	return d, rows.Scan(&d.Kind, &d.Tenant, &d.Name, &d.Revision, &d.Body)
}

func (ch *change) insert(ctx context.Context, d *manifestv1.Document) error {
	return ch.swap(ctx, `INSERT INTO documents (`+documentColumns+`) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (kind, tenant, name) DO UPDATE SET revision = $4, body = $5`,
		d.GetKind(), d.GetTenant(), blob(d.GetName()), d.GetRevision(), blob(d.GetBody()))
}

// Scrub overwrites what deleted rows left in the database's files, where the database allows it.
func (c *Catalog) Scrub(ctx context.Context) error {
	if c.opts.Scrub == nil {
		return nil
	}
	return describe("scrub the catalog", c.opts.Scrub(ctx, c.db))
}
