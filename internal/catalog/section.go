package catalog

import (
	"context"
	"database/sql"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stripe"
)

// A Section is the catalog's row for one app's part of a stripe. It is the very
// message that a scan request carries, so planning converts nothing. Those in a
// snapshot are shared, and must not be changed.
type Section = scanv1.Section

// A section's id is the version that added it, followed by its place in that
// change. The primary key therefore finds what was added since a version.
const placeBits = 22

func firstID(version int64) int64 { return version << placeBits }

// NewSection returns the row for a section whose rows arrived within the given offsets.
func NewSection(info stripe.SectionInfo, minOffset, maxOffset int64) *Section {
	return &Section{
		Tenant: info.Tenant, App: []byte(info.App), IndexOffset: info.IndexOffset, IndexLength: info.IndexLength,
		MinTime: info.MinTime, MaxTime: info.MaxTime, Rows: info.Rows, LineBytes: info.LineBytes,
		StoredBytes: info.StoredBytes, MinOffset: minOffset, MaxOffset: maxOffset,
	}
}

// SectionInfo returns what the stripe reader needs to open a section.
func SectionInfo(s *Section) stripe.SectionInfo {
	return stripe.SectionInfo{
		Tenant: s.GetTenant(), App: alias.String(s.GetApp()), IndexOffset: s.GetIndexOffset(), IndexLength: s.GetIndexLength(),
		MinTime: s.GetMinTime(), MaxTime: s.GetMaxTime(), Rows: s.GetRows(), LineBytes: s.GetLineBytes(), StoredBytes: s.GetStoredBytes(),
	}
}

const sectionColumns = `id, object_key, tenant, app, index_offset, index_length, min_time, max_time,
	row_count, line_bytes, stored_bytes, min_offset, max_offset, version`

func scanSection(rows *sql.Rows) (*Section, error) {
	s := &Section{}
	return s, rows.Scan(&s.Id, &s.Key, &s.Tenant, &s.App, &s.IndexOffset, &s.IndexLength, &s.MinTime, &s.MaxTime,
		&s.Rows, &s.LineBytes, &s.StoredBytes, &s.MinOffset, &s.MaxOffset, &s.Version)
}

// addSections lists the stripes' sections, each with the version that it reflects.
func (ch *change) addSections(ctx context.Context, stripes []Stripe, reflects func(*Section) int64) error {
	insert, err := ch.tx.PrepareContext(ctx, `INSERT INTO sections (`+sectionColumns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	id := firstID(ch.version)
	for _, stripe := range stripes {
		for _, s := range stripe.Sections {
			if id == firstID(ch.version+1) {
				return fault.TooLarge.Errorf("one change may add at most %d sections", 1<<placeBits)
			}
			app := append([]byte{}, s.GetApp()...) // nil would be NULL
			if _, err := insert.ExecContext(ctx, id, stripe.Key, s.GetTenant(), app, s.GetIndexOffset(), s.GetIndexLength(),
				s.GetMinTime(), s.GetMaxTime(), s.GetRows(), s.GetLineBytes(), s.GetStoredBytes(),
				s.GetMinOffset(), s.GetMaxOffset(), reflects(s)); err != nil {
				return err
			}
			id++
		}
	}
	return nil
}

// A Replacement swaps sections for others that hold their rows, or for none.
type Replacement struct {
	Remove []*Section // from a snapshot
	Add    []Stripe   // registered and uploaded
	// Reflects is the version that the new sections' bytes reflect: that of the
	// snapshot from which they were made.
	Reflects int64
}

// Replace makes a replacement, only if every section to remove is still live.
// An object that loses its last section is retired.
func (c *Catalog) Replace(ctx context.Context, r Replacement) error {
	return c.change(ctx, "replace sections", func(ch *change) error {
		if done, err := ch.published(ctx, r.Add); done || err != nil {
			return err
		}
		keys := map[string]bool{}
		for _, s := range r.Remove {
			keys[s.GetKey()] = true
			if err := ch.remove(ctx, s); err != nil {
				return err
			}
		}
		for key := range keys {
			if err := ch.retireIfUnused(ctx, key); err != nil {
				return err
			}
		}
		return ch.publish(ctx, r.Add, r.Reflects)
	})
}

func (ch *change) remove(ctx context.Context, s *Section) error {
	return ch.swap(ctx, `UPDATE sections SET removed = $1 WHERE id = $2 AND removed IS NULL`, ch.version, s.GetId())
}

// Reflect records that no edit up to a version changes these live stripes. Their
// sections are listed anew, since a listed section never changes.
func (c *Catalog) Reflect(ctx context.Context, stripes []Stripe, version int64) error {
	return c.change(ctx, "mark sections as edited", func(ch *change) error {
		for _, stripe := range stripes {
			if err := ch.purgeSections(ctx, stripe.Key); err != nil {
				return err
			}
			for _, s := range stripe.Sections {
				if err := ch.remove(ctx, s); err != nil {
					return err
				}
			}
		}
		return ch.addSections(ctx, stripes, func(*Section) int64 { return version })
	})
}

// purgeSections drops the rows of an object's removed sections.
func (ch *change) purgeSections(ctx context.Context, key string) error {
	_, err := ch.tx.ExecContext(ctx, `UPDATE counter SET purged = (SELECT max(removed) FROM sections WHERE object_key = $1)
		WHERE purged < (SELECT max(removed) FROM sections WHERE object_key = $1)`, key)
	if err == nil {
		_, err = ch.tx.ExecContext(ctx, `DELETE FROM sections WHERE object_key = $1 AND removed IS NOT NULL`, key)
	}
	return err
}
