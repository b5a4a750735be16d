// Package edits takes in edits and retention policies, and reports on them.
//
//	waiting ──► rewriting ──► erasing ──► done
//	   └────────────┴──► canceled
//
// Queries show an edit from the start. Package worker moves it along.
package edits

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
)

// maxOpenEdits bounds, per tenant, what each query has to apply.
const maxOpenEdits = 1000

// A Desk is safe for concurrent use.
type Desk struct {
	Logger    *slog.Logger
	Catalog   *catalog.Catalog
	Manifests *manifest.Keeper
	Scanner   scan.Scanner
	// Flush returns once all that was acknowledged is in the catalog.
	Flush func(context.Context) error
	// Wake says that there is new work.
	Wake func()
}

// Submit makes a change to a tenant's acknowledged lines.
func (d *Desk) Submit(ctx context.Context, tenant, author string, req *editv1.SubmitRequest) (*editv1.Edit, error) {
	step, err := compile(req.GetChange(), d.Catalog.Now())
	if err != nil {
		return nil, err
	}
	snapshot, err := d.flushed(ctx)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(snapshot.OpenEdits()), func(e catalog.Edit) bool { return e.Tenant != tenant || len(e.GetSteps()) == 0 })
	if len(others) >= maxOpenEdits {
		return nil, fault.Throttled.Errorf("%d edits are waiting or rewriting, which is the most: try again when some are done", maxOpenEdits)
	}
	e := newEdit(snapshot, tenant, d.Catalog.Now(), step)
	e.Edit.Change, e.Edit.Reason, e.Edit.Author, e.Edit.State = req.GetChange(), req.GetReason(), author, editv1.State_STATE_WAITING
	e.Masked = mask(req.GetChange(), step, req.GetHideSelector())
	if err := d.Catalog.AddEdit(ctx, e); err != nil {
		return nil, err
	}
	d.Logger.Info("edit submitted", "tenant", tenant, "id", e.ID(), "author", author)
	e.Edit.SectionsLeft = e.GetEdit().GetSections()
	return e.GetEdit(), d.publish(ctx)
}

func (d *Desk) flushed(ctx context.Context) (*catalog.Snapshot, error) {
	if err := d.Flush(ctx); err != nil {
		return nil, err
	}
	return d.Catalog.Refresh(ctx)
}

// publish follows a change that has been made, and returns once every query sees it.
func (d *Desk) publish(ctx context.Context) error {
	if err := d.Manifests.Save(ctx); err != nil {
		d.Logger.Warn("a catalog rebuilt now would lack the last edit", "error", err)
	}
	d.Wake()
	return d.Catalog.Settle(ctx)
}

// newEdit returns an edit of every section that there is. The catalog gives it its version.
func newEdit(snapshot *catalog.Snapshot, tenant string, now time.Time, steps ...*planv1.Edit) catalog.Edit {
	for _, step := range steps {
		step.Version = snapshot.Version + 1
	}
	return catalog.Edit{Tenant: tenant, EditRecord: &manifestv1.EditRecord{Steps: steps, Edit: &editv1.Edit{
		Id: strings.ToLower(rand.Text()[:12]), CreateTime: timestamppb.New(now), Sections: int64(len(Lacking(snapshot, tenant, steps))),
	}}}
}

// Lacking returns the live sections that may have rows which one of the steps has yet to change.
func Lacking(snapshot *catalog.Snapshot, tenant string, steps []*planv1.Edit) (sections []*catalog.Section) {
	seen := map[int64]bool{}
	for _, step := range steps {
		scope, err := scan.ScopeOf(&planv1.Plan{Selector: step.GetSelector(), Start: step.GetStart(), End: step.GetEnd()})
		if err != nil {
			scope = scan.Everything() // and whoever applies the step reports why
		}
		for _, s := range snapshot.Sections(tenant, scope) {
			if s.GetVersion() < step.GetVersion() && !seen[s.GetId()] {
				seen[s.GetId()], sections = true, append(sections, s)
			}
		}
	}
	return sections
}

// Retract makes an edit one that readers no longer apply, and that no longer spells what it removed.
func Retract(e catalog.Edit, state editv1.State) {
	e.Steps, e.Edit.Change, e.Edit.State, e.Edit.Problem = nil, e.GetMasked(), state, ""
}

// List returns a tenant's edits with their progress, oldest first.
func (d *Desk) List(ctx context.Context, tenant string) ([]*editv1.Edit, error) {
	all, err := d.Catalog.AllEdits(ctx, tenant)
	if err != nil {
		return nil, err
	}
	snapshot, err := d.Catalog.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]*editv1.Edit, len(all))
	for i, e := range all {
		list[i] = e.GetEdit()
		list[i].SectionsLeft = int64(len(Lacking(snapshot, tenant, e.GetSteps())))
		list[i].Sections = max(list[i].GetSections(), list[i].GetSectionsLeft())
	}
	return list, nil
}

// Get returns one of a tenant's edits.
func (d *Desk) Get(ctx context.Context, tenant, id string) (*editv1.Edit, error) {
	list, err := d.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(list, func(e *editv1.Edit) bool { return e.GetId() == id }); i >= 0 {
		return list[i], nil
	}
	return nil, fault.NotFound.Errorf("there is no edit %q", id)
}

// Cancel undoes a waiting edit or, with force, stops one that is rewriting.
func (d *Desk) Cancel(ctx context.Context, tenant, id string, force bool) (*editv1.Edit, error) {
	errFinal := fault.Invalid.Errorf("edit %q has been carried out or canceled already", id)
	e, err := d.Catalog.UpdateEdit(ctx, tenant, id, func(e catalog.Edit, _ int64) error {
		switch state := e.State(); {
		case state == editv1.State_STATE_ERASING:
			return errFinal
		case state == editv1.State_STATE_REWRITING && !force:
			return fault.Invalid.Errorf("it has begun: with force it stops, and what it has rewritten stays changed")
		}
		Retract(e, editv1.State_STATE_CANCELED)
		e.Edit.FinishTime = timestamppb.New(d.Catalog.Now())
		return nil
	})
	if errors.Is(err, catalog.ErrConflict) {
		if _, err = d.Get(ctx, tenant, id); err == nil {
			err = errFinal
		}
	}
	if err != nil {
		return nil, err
	}
	d.Logger.Info("edit canceled", "tenant", tenant, "id", id)
	return e.GetEdit(), d.publish(ctx)
}
