package edits

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/fault"
)

// IsExpiry reports whether Kerf made an edit itself. Only those have no query.
func IsExpiry(e *editv1.Edit) bool { return e.GetChange().GetQuery() == "" }

// Expiry returns an edit that deletes for retention's sake, or none if no section is in its reach.
func Expiry(snapshot *catalog.Snapshot, tenant, reason string, now time.Time, steps ...*planv1.Edit) *manifestv1.EditRecord {
	e := newEdit(snapshot, tenant, now, steps...)
	if e.GetEdit().GetSections() == 0 {
		return nil
	}
	end := steps[0].GetEnd()
	for _, step := range steps {
		end = max(end, step.GetEnd())
	}
	e.Masked = &editv1.Change{End: timestamppb.New(time.Unix(0, end)), Action: &editv1.Change_Delete{Delete: true}}
	e.Edit.Change, e.Edit.Author, e.Edit.Reason, e.Edit.State = e.GetMasked(), "retention", reason, editv1.State_STATE_REWRITING
	return e.EditRecord
}

// SetRetention replaces a tenant's policy. What the old one hides is deleted by
// an edit, or a longer age would bring back whatever rollup had not yet removed.
func (d *Desk) SetRetention(ctx context.Context, tenant string, req *editv1.SetRetentionRequest) error {
	if req.GetRetention() == nil {
		return fault.Invalid.Errorf("the request has no retention: send an empty one to keep everything")
	}
	if _, err := edit.CompileRetention(req.GetRetention()); err != nil {
		return err
	}
	snapshot, err := d.Catalog.Refresh(ctx)
	if err != nil {
		return err
	}
	old := snapshot.Retention(tenant)
	errChanged := fault.Unavailable.Errorf("the retention policy has changed meanwhile: look at it, and try again")
	if req.GetPrevious() != nil && !proto.Equal(req.GetPrevious(), old.Policy()) {
		return errChanged
	}
	var expiry *manifestv1.EditRecord
	if len(old.Deletes(d.Catalog.Now())) > 0 {
		if snapshot, err = d.flushed(ctx); err != nil {
			return err
		}
		now := d.Catalog.Now()
		expiry = Expiry(snapshot, tenant, "expired before the policy was changed", now, old.Deletes(now)...)
	}
	if err := d.Catalog.SetRetention(ctx, tenant, old.Policy(), req.GetRetention(), expiry); errors.Is(err, catalog.ErrConflict) {
		return errChanged
	} else if err != nil {
		return err
	}
	d.Logger.Info("retention set", "tenant", tenant, "policy", req.GetRetention().String())
	return d.publish(ctx)
}
