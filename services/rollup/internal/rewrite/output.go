package rewrite

import (
	"context"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/stripe"
)

// An output is a stripe being written. It begins with its first chunk.
type output struct {
	Deps
	key     string
	upload  blob.Upload
	writer  *stripe.Writer
	offsets map[appKey][2]int64 // the range of each section's arrivals
}

func (o *output) add(ctx context.Context, key appKey, c *chunk.Encoded) (err error) {
	if o.writer == nil {
		o.key, o.offsets = catalog.NewKey(), map[appKey][2]int64{}
		upload, err := o.Store.Create(ctx, o.key)
		if err != nil {
			return err
		}
		o.upload, o.writer = upload, stripe.NewWriter(upload, nil, nil) // it is not read while it grows
	}
	span, ok := o.offsets[key]
	if !ok {
		span[0] = c.MinOffset
	}
	o.offsets[key] = [2]int64{min(span[0], c.MinOffset), max(span[1], c.MaxOffset)}
	return o.writer.Add(key.tenant, key.app, c)
}

// finish registers and stores the stripe, and returns it unless it has no rows.
func (o *output) finish(ctx context.Context) ([]catalog.Stripe, error) {
	if o.writer == nil {
		return nil, nil
	}
	infos, err := o.writer.Finish()
	if err != nil {
		return nil, err
	}
	s := catalog.Stripe{Key: o.key, Size: o.writer.Size()}
	for _, info := range infos {
		span := o.offsets[appKey{info.Tenant, info.App}]
		s.Sections = append(s.Sections, catalog.NewSection(info, span[0], span[1]))
	}
	if err := o.Catalog.Register(ctx, o.key); err != nil {
		return nil, err
	}
	return []catalog.Stripe{s}, o.upload.Commit(ctx)
}

// close ends the upload. Whatever fails here only leaves the collector to wait out its grace.
func (o *output) close(ctx context.Context, failed bool) {
	if o.upload == nil {
		return
	}
	if _ = o.upload.Close(); failed {
		_ = o.Catalog.Abandon(ctx, o.key)
	}
}
