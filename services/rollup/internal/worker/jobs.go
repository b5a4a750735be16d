package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/rollup/internal/edits"
	"github.com/kerflog/kerf/services/rollup/internal/policy"
	"github.com/kerflog/kerf/services/rollup/internal/rewrite"
)

const (
	leaseKind = "rollup"
	leaseTime = 30 * time.Second // renewed as the job goes
	// A stripe that cannot be read is left out for this long, so that the others go on.
	damagePause = time.Minute
	// Jobs stop after this long, so that the space of their inputs is freed as they go.
	maxJobsTime = 10 * time.Second
)

// version returns the version that rewritten stripes may reflect: the one
// before the first edit that can still be canceled.
func (r *round) version() int64 {
	for _, e := range r.snapshot.OpenEdits() {
		if e.State() == editv1.State_STATE_WAITING {
			return e.GetVersion() - 1
		}
	}
	return r.snapshot.Version
}

// job returns the job that applies the begun edits, and retention.
func (r *round) job(stripes ...catalog.Stripe) rewrite.Job {
	version := r.version()
	return rewrite.Job{Stripes: stripes, Version: version, Edits: func(tenant string) []*planv1.Edit {
		return slices.DeleteFunc(r.snapshot.Edits(tenant, r.now), func(e *planv1.Edit) bool {
			return e.GetVersion() > version && e.GetVersion() != edit.Always
		})
	}}
}

func (r *round) deps() rewrite.Deps {
	return rewrite.Deps{Catalog: r.Catalog, Store: r.Store, Yield: func(ctx context.Context) {
		if r.lease != nil && time.Since(r.leased) > leaseTime/3 {
			_, _ = r.hold(ctx, *r.lease) // losing it only risks doing the job twice
		}
		r.pacer.yield(ctx)
	}}
}

func (r *round) hold(ctx context.Context, lease catalog.Lease) (bool, error) {
	r.lease, r.leased = &lease, time.Now()
	return r.Catalog.Hold(ctx, lease, leaseTime)
}

// candidates returns the live stripes that may be rewritten now.
func (r *round) candidates(ctx context.Context) (stripes []policy.Stripe, err error) {
	objects, err := r.Catalog.Objects(ctx)
	maps.DeleteFunc(r.notBefore, func(_ string, t time.Time) bool { return !t.After(r.now) })
	r.hasManifest = anyOlder(objects, math.MaxInt64, func(o catalog.Object) bool { return o.Manifest })
	live, version := r.snapshot.Stripes(), r.version()
	r.metrics.observe(ctx, live, len(r.snapshot.OpenEdits()))
	for _, s := range live {
		o := objects[s.Key]
		if _, paused := r.notBefore[s.Key]; o.Live && !paused && s.Sections[0].GetVersion() <= version {
			s.Size = o.Size
			stripes = append(stripes, policy.Stripe{Stripe: s, Since: time.Unix(0, o.Since)})
		}
	}
	return stripes, err
}

// rewrite does the jobs that edits and retention need and, once there are none, the merges.
func (r *round) rewrite(ctx context.Context) error {
	stripes, errs := r.candidates(ctx)
	edited, expired := r.editedStripes(), r.expiredStripes()
	began := time.Now()
	var others []policy.Stripe
	for _, s := range stripes {
		switch {
		case r.changed && time.Since(began) > maxJobsTime || ctx.Err() != nil:
			return errs
		case len(edited[s.Key]) > 0:
			err := r.holding(ctx, r.job(s.Stripe), r.applyEdits)
			errs = errors.Join(errs, err, r.report(ctx, edited[s.Key], err))
		case expired[s.Key]:
			errs = errors.Join(errs, r.holding(ctx, r.job(s.Stripe), r.expire))
		default:
			others = append(others, s)
		}
	}
	for _, merge := range policy.Merges(others, r.now) {
		if r.changed && time.Since(began) > maxJobsTime || ctx.Err() != nil {
			break
		}
		errs = errors.Join(errs, r.holding(ctx, r.job(merge...), r.replace))
	}
	return errs
}

// editedStripes returns the begun edits that each stripe lacks.
func (r *round) editedStripes() map[string][]catalog.Edit {
	lacks, version := map[string][]catalog.Edit{}, r.version()
	for _, e := range r.snapshot.OpenEdits() {
		if e.GetVersion() > version {
			break
		}
		for _, s := range edits.Lacking(r.snapshot, e.Tenant, e.GetSteps()) {
			if list := lacks[s.GetKey()]; len(list) == 0 || list[len(list)-1] != e {
				lacks[s.GetKey()] = append(list, e)
			}
		}
	}
	return lacks
}

// holding does a job unless another instance is at it.
func (r *round) holding(ctx context.Context, job rewrite.Job, do func(context.Context, rewrite.Job) error) (err error) {
	if !r.Catalog.Exclusive() {
		lease := catalog.Lease{Kind: leaseKind, Name: job.Stripes[0].Key, Holder: r.id}
		if held, err := r.hold(ctx, lease); !held {
			return err
		}
		defer func() { err = errors.Join(err, r.Catalog.Release(context.WithoutCancel(ctx), lease)) }()
		// The other may just have finished.
		if now, err := r.Catalog.Refresh(ctx); err != nil || !now.Has(job.Stripes[0].Sections[0]) {
			return err
		}
	}
	r.pacer.start()
	if err = do(ctx, job); err == nil {
		return nil
	}
	r.metrics.failures.Add(ctx, 1)
	if kind := fault.KindOf(err); kind == fault.Corrupt || kind == fault.NotFound {
		for _, s := range job.Stripes {
			if strings.Contains(err.Error(), s.Key) { // damage names its stripe
				r.notBefore[s.Key] = r.now.Add(damagePause)
			}
		}
		return fmt.Errorf("%w (see `kerf verify`)", err)
	}
	return err
}

func (r *round) replace(ctx context.Context, job rewrite.Job) error {
	if !r.hasManifest { // a rebuild trusts no store that has rollup's stripes and no manifest
		r.hasManifest = r.saveManifest(ctx) == nil
	}
	result, err := rewrite.Run(ctx, r.deps(), job)
	r.metrics.wrote(ctx, result)
	return r.done(err)
}

// applyEdits rewrites a stripe only if a row of it changes.
func (r *round) applyEdits(ctx context.Context, job rewrite.Job) error {
	changes, err := rewrite.Changes(ctx, r.deps(), job)
	switch {
	case err != nil:
		return err
	case changes:
		return r.replace(ctx, job)
	}
	return r.done(r.Catalog.Reflect(ctx, job.Stripes, job.Version))
}
