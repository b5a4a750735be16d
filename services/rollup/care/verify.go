package care

import (
	"context"
	"errors"
	"io"
	"slices"

	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/services/rollup/internal/rows"
)

// Damage is a live stripe that is missing, or whose bytes are wrong.
type Damage struct {
	Stripe *manifestv1.Stripe
	Cause  error
}

// Verify reads every live stripe, checks all its checksums and rebuilds each of
// its rows. It passes each damaged one to found. A store that cannot be reached
// is an error, and not damage.
func (s Storage) Verify(ctx context.Context, found func(Damage) error) (Summary, error) {
	m, err := s.Catalog.Manifest(ctx)
	if err != nil {
		return Summary{}, err
	}
	for _, object := range m.GetStripes() {
		err := s.verifyStripe(ctx, object)
		if isDamage(err) {
			if s.replaced(ctx, object.GetKey()) {
				continue
			}
			err = found(Damage{object, err})
		}
		if err != nil {
			return Summary{}, err
		}
	}
	return summarize(m), nil
}

func isDamage(err error) bool {
	kind := fault.KindOf(err)
	return kind == fault.Corrupt || kind == fault.NotFound
}

func (s Storage) verifyStripe(ctx context.Context, object *manifestv1.Stripe) error {
	infos, err := stripe.ReadFooter(ctx, blob.At(s.Store, object.GetKey()), object.GetSize())
	if err != nil {
		return err
	}
	reader := rows.NewReader(s.Store)
	for _, listed := range object.GetSections() {
		if !slices.Contains(infos, catalog.SectionInfo(listed)) {
			return fault.Corrupt.Errorf("stripe %s lacks the section that the catalog lists for app %q", object.GetKey(), listed.GetApp())
		}
		section, err := reader.Open(ctx, listed)
		if err != nil {
			return err
		}
		for i := range section.Chunks {
			if err := verifyChunk(ctx, reader, rows.Chunk{Section: section, Index: i}); err != nil {
				return err
			}
		}
	}
	return nil
}

func verifyChunk(ctx context.Context, reader *rows.Reader, c rows.Chunk) error {
	encoded, err := c.Section.Encoded(ctx, c.Index)
	if err != nil {
		return err
	}
	header, err := c.Section.Chunk(ctx, c.Index)
	if err != nil {
		return err
	}
	if err := header.CheckData(encoded.Data); err != nil {
		return err
	}
	left := c.Info().Rows
	if err := reader.Each(ctx, c, func(int32, entry.Entry, entry.Arrival) error { left--; return nil }); err != nil || left == 0 {
		return err
	}
	return fault.Corrupt.Errorf("chunk %d of section %s does not have the rows that its index counts", c.Index, c.Section.ID)
}

// SetAside writes what can be read of a damaged stripe to keep, and then takes
// the stripe out of the catalog. Queries work again, without its lines.
func (s Storage) SetAside(ctx context.Context, d Damage, keep io.WriteCloser) error {
	present, err := list(ctx, s.Store)
	if err == nil { // it may be shorter than it should be, or absent
		err = copyBytesOf(ctx, s.Store, &manifestv1.Stripe{Key: d.Stripe.GetKey(), Size: present.sizes()[d.Stripe.GetKey()]}, keep)
	}
	if err = errors.Join(err, keep.Close()); err != nil {
		return err
	}
	return s.Catalog.Replace(ctx, catalog.Replacement{Remove: d.Stripe.GetSections()})
}
