package catalog

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
)

// Manifest returns all that the catalog holds but leases and batch ids, at one version.
func (c *Catalog) Manifest(ctx context.Context) (*manifestv1.Manifest, error) {
	for {
		m, err := c.readManifest(ctx)
		if !errors.Is(err, ErrConflict) {
			return m, describe("copy the catalog", err)
		}
	}
}

func (c *Catalog) readManifest(ctx context.Context) (*manifestv1.Manifest, error) {
	// First, so that the snapshot has replaced whatever is listed as retired.
	objects, err := c.Objects(ctx)
	if err != nil {
		return nil, err
	}
	s, err := c.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	m := &manifestv1.Manifest{Version: s.Version, Positions: map[uint32]*scanv1.Position{}}
	for key, o := range objects {
		if o.Discarded {
			m.Retired = append(m.Retired, key)
		}
	}
	for partition, p := range s.positions {
		if p.Topic != "" {
			m.Positions[partition] = scan.PositionMessage(p)
		}
	}
	for _, stripe := range s.Stripes() {
		size := objects[stripe.Key].Size
		if size == 0 {
			return nil, ErrConflict // it was published between the two reads
		}
		m.Stripes = append(m.Stripes, &manifestv1.Stripe{Key: stripe.Key, Size: size, Sections: stripe.Sections})
	}
	return m, each(ctx, c.db, func(rows *sql.Rows) error {
		d, err := scanDocument(rows)
		if slices.Contains([]string{openEditKind, closedEditKind, retentionKind}, d.GetKind()) && d.GetRevision() > s.Version {
			return ErrConflict
		}
		m.Documents = append(m.Documents, d)
		return err
	}, `SELECT `+documentColumns+` FROM documents`)
}

// Load fills a catalog that has no logs from a manifest, whose stripes are in the
// store. Sections keep the versions that they reflect, so open edits go on.
func (c *Catalog) Load(ctx context.Context, m *manifestv1.Manifest) error {
	return c.change(ctx, "load the catalog", func(ch *change) error {
		var used int
		if err := ch.tx.QueryRowContext(ctx, `SELECT (SELECT count(*) FROM positions WHERE next_offset > 0)
			+ (SELECT count(*) FROM sections)`).Scan(&used); err != nil {
			return err
		}
		if used > 0 {
			return ErrNotEmpty
		}
		ch.version = max(ch.version, m.GetVersion()+1)
		if err := ch.swap(ctx, `UPDATE counter SET version = $1`, ch.version); err != nil {
			return err
		}
		for partition, p := range m.GetPositions() {
			if err := ch.setPosition(ctx, partition, scan.PositionOf(p)); err != nil {
				return err
			}
		}
		for _, d := range m.GetDocuments() {
			if err := ch.insert(ctx, d); err != nil {
				return err
			}
		}
		return ch.loadObjects(ctx, m)
	})
}

// ErrNotEmpty reports a Load into a catalog that is in use.
var ErrNotEmpty = fault.Invalid.Errorf("the catalog already lists logs: use an empty one")

func (ch *change) loadObjects(ctx context.Context, m *manifestv1.Manifest) error {
	const insert = `INSERT INTO objects (object_key, state, size, changed_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (object_key) DO UPDATE SET state = $2, size = $3, changed_at = $4`
	for _, key := range m.GetRetired() {
		// Dated 0, so that any edit that is being erased waits for it.
		if err := ch.swap(ctx, insert, key, "doomed", 0, 0); err != nil {
			return err
		}
	}
	stripes := make([]Stripe, len(m.GetStripes()))
	for i, s := range m.GetStripes() {
		stripes[i] = Stripe{Key: s.GetKey(), Size: s.GetSize(), Sections: s.GetSections()}
		if err := ch.swap(ctx, insert, s.GetKey(), "live", s.GetSize(), ch.now); err != nil {
			return err
		}
	}
	return ch.addSections(ctx, stripes, (*Section).GetVersion)
}

// KeepManifest marks a registered and uploaded object as the store's copy of the
// catalog, and dooms the copies whose keys sort before it.
func (c *Catalog) KeepManifest(ctx context.Context, key string) error {
	err := swap(ctx, c.db, `UPDATE objects SET state = 'manifest' WHERE object_key = $1 AND state = 'registered'`, key)
	if err == nil {
		_, err = c.db.ExecContext(ctx, `UPDATE objects SET state = 'doomed' WHERE state = 'manifest'
			AND object_key < (SELECT max(object_key) FROM objects WHERE state = 'manifest')`)
	}
	return describe("keep manifest "+key, err)
}
