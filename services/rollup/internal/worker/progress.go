package worker

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/services/rollup/internal/edits"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
)

// update changes an edit, unless it has left the state that the snapshot shows.
func (r *round) update(ctx context.Context, seen catalog.Edit, change func(e catalog.Edit, version int64)) error {
	_, err := r.Catalog.UpdateEdit(ctx, seen.Tenant, seen.ID(), func(e catalog.Edit, version int64) error {
		if e.State() != seen.State() {
			return catalog.ErrConflict
		}
		change(e, version)
		return nil
	})
	return r.done(err)
}

// editsIn returns the open edits in a state that pass a test.
func (r *round) editsIn(state editv1.State, test func(catalog.Edit) bool) (found []catalog.Edit) {
	for _, e := range r.snapshot.OpenEdits() {
		if e.State() == state && test(e) {
			found = append(found, e)
		}
	}
	return found
}

func (r *round) updateAll(ctx context.Context, list []catalog.Edit, change func(e catalog.Edit, version int64)) error {
	for _, e := range list {
		if err := r.update(ctx, e, change); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) beginEdits(ctx context.Context) error {
	due := r.editsIn(editv1.State_STATE_WAITING, func(e catalog.Edit) bool {
		return r.now.Sub(e.GetEdit().GetCreateTime().AsTime()) >= r.EditDelay
	})
	return r.updateAll(ctx, due, func(e catalog.Edit, _ int64) { e.Edit.State = editv1.State_STATE_REWRITING })
}

// report shows a job's failure on the edits that wait for it and show none yet.
func (r *round) report(ctx context.Context, waiting []catalog.Edit, failure error) (errs error) {
	for _, e := range waiting {
		if failure != nil && ctx.Err() == nil && e.GetEdit().GetProblem() == "" {
			errs = errors.Join(errs, r.update(ctx, e, func(e catalog.Edit, _ int64) { e.Edit.Problem = strings.ToValidUTF8(failure.Error(), "?") }))
		}
	}
	return errs
}

// retractEdits moves on the edits that no live section lacks.
func (r *round) retractEdits(ctx context.Context) error {
	written := r.editsIn(editv1.State_STATE_REWRITING, func(e catalog.Edit) bool {
		return len(edits.Lacking(r.snapshot, e.Tenant, e.GetSteps())) == 0
	})
	return r.updateAll(ctx, written, func(e catalog.Edit, _ int64) {
		edits.Retract(e, editv1.State_STATE_ERASING)
		e.RewrittenTime = r.Catalog.Now().UnixNano()
	})
}

// collect deletes unused objects, first saving a manifest that does not list them.
func (r *round) collect(ctx context.Context) error {
	var saveErr error
	// If the disk is full, deleting must go on all the same. The next round saves again.
	save := sync.OnceFunc(func() { saveErr = r.saveManifest(ctx) })
	n, err := r.Catalog.Collect(ctx, r.Grace, func(ctx context.Context, key string) error {
		if !strings.HasPrefix(key, manifest.Prefix) {
			save()
		}
		return r.Store.Delete(ctx, key)
	})
	r.metrics.collected.Add(ctx, int64(n))
	r.changed = r.changed || n > 0
	return errors.Join(saveErr, err)
}

// renewManifest saves one if it is due, or if the last spells an edit that is being erased.
func (r *round) renewManifest(ctx context.Context) error {
	objects, err := r.Catalog.Objects(ctx)
	spelled := r.editsIn(editv1.State_STATE_ERASING, func(e catalog.Edit) bool {
		return anyOlder(objects, e.GetRewrittenTime(), func(o catalog.Object) bool { return o.Manifest })
	})
	if err != nil || len(spelled) == 0 && r.now.Before(r.manifestDue) {
		return err
	}
	return r.saveManifest(ctx)
}

func (r *round) saveManifest(ctx context.Context) error {
	err := r.Manifests.Save(ctx)
	if r.manifestDue = r.now; err == nil {
		r.manifestDue = r.now.Add(manifestEvery)
	}
	return err
}

// anyOlder reports whether an object from before a time passes a test.
func anyOlder(objects map[string]catalog.Object, t int64, test func(catalog.Object) bool) bool {
	for _, o := range objects {
		if o.Since <= t && test(o) {
			return true
		}
	}
	return false
}

// closeEdits ends the edits whose old bytes are gone: first from the store and
// the journal, and then, since nothing can fill them again, from the caches.
func (r *round) closeEdits(ctx context.Context) error {
	objects, err := r.Catalog.Objects(ctx)
	if err != nil {
		return err
	}
	r.unfinished = len(r.snapshot.OpenEdits()) > 0 || anyOlder(objects, r.now.UnixNano(), func(o catalog.Object) bool { return o.Discarded })
	collected := r.editsIn(editv1.State_STATE_ERASING, func(e catalog.Edit) bool {
		return e.GetSweepVersion() == 0 && !anyOlder(objects, e.GetRewrittenTime(), func(o catalog.Object) bool { return !o.Live })
	})
	if len(collected) > 0 {
		if err := r.Flush(ctx); err != nil { // its commit trims the journal's last segment with old rows
			return err
		}
		return r.updateAll(ctx, collected, func(e catalog.Edit, version int64) { e.SweepVersion = version })
	}

	var version int64
	sweeping := r.editsIn(editv1.State_STATE_ERASING, func(e catalog.Edit) bool {
		version = max(version, e.GetSweepVersion())
		return e.GetSweepVersion() > 0
	})
	if len(sweeping) == 0 {
		return nil
	}
	if swept, err := r.Swept(ctx, version); !swept {
		return err
	}
	if err := r.Catalog.Scrub(ctx); err != nil {
		return err
	}
	r.manifestDue = time.Time{}
	return r.updateAll(ctx, sweeping, func(e catalog.Edit, _ int64) {
		e.Edit.State, e.Edit.FinishTime = editv1.State_STATE_DONE, timestamppb.New(r.now)
	})
}
