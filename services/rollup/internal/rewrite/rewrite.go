// Package rewrite replaces stripes by others that hold their rows, edited and
// sorted into days.
//
// A job writes a stripe for each day that has enough rows, and one more for all
// stray rows. A chunk that is full and that no edit changes is copied as it is.
// Other chunks are rebuilt row by row and encoded anew, each row keeping its
// arrival and so its place in the total order.
//
// Nothing is visible until one catalog transaction swaps the inputs for the
// outputs, which it does only if every input is still live.
package rewrite

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/services/rollup/internal/policy"
	"github.com/kerflog/kerf/services/rollup/internal/rows"
)

const (
	// A day gets a stripe of its own if the job has this many rows for it, and it
	// is among the fullest. Otherwise each late line would cost an object.
	dayRows = 16 << 10
	maxDays = 64

	// A chunk is full with this many rows or bytes of text.
	fullRows  = 32 << 10
	fullBytes = 16 << 20
)

// Deps is what a job works with.
type Deps struct {
	Catalog *catalog.Catalog
	Store   blob.Store
	// Yield is called after each chunk, and may wait.
	Yield func(context.Context)
}

// A Job is stripes, and the edits that their successors will reflect.
type Job struct {
	Stripes []catalog.Stripe
	// Edits returns a tenant's edits up to Version, and its retention.
	Edits   func(tenant string) []*planv1.Edit
	Version int64
}

// A Result counts the stored bytes that a job wrote.
type Result struct{ Copied, Encoded int64 }

// An input is a chunk, with the edits that its section lacks.
type input struct {
	rows.Chunk
	pending *edit.Pending
	editor  *edit.Editor
}

func (in input) touched() bool {
	return in.pending.Touches(in.Info().Streams, in.Info().MinTime, in.Info().MaxTime)
}

func (in input) erased() bool {
	return in.pending.Erases(in.Info().Streams, in.Info().MinTime, in.Info().MaxTime)
}

func (in input) day() int64 { return policy.Day(in.Info().MinTime, in.Info().MaxTime) }

type appKey struct{ tenant, app string }

func (a appKey) compare(b appKey) int {
	return cmp.Or(cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.app, b.app))
}

// A run is one job in progress.
type run struct {
	Deps
	Job
	reader *rows.Reader
	apps   map[appKey][]input

	encoder chunk.Encoder
	outputs map[int64]*output // by day; policy.NoDay takes the rest
	result  Result
}

// open lists the job's chunks by app.
func open(ctx context.Context, deps Deps, job Job) (*run, error) {
	r := &run{Deps: deps, Job: job, reader: rows.NewReader(deps.Store), apps: map[appKey][]input{}}
	byTenant := map[string][]*catalog.Section{}
	for _, s := range job.sections() {
		byTenant[s.GetTenant()] = append(byTenant[s.GetTenant()], s)
	}
	for tenant, sections := range byTenant {
		if err := r.openTenant(ctx, tenant, sections); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (j Job) sections() (all []*catalog.Section) {
	for _, s := range j.Stripes {
		all = append(all, s.Sections...)
	}
	return all
}

func (r *run) openTenant(ctx context.Context, tenant string, sections []*catalog.Section) error {
	list, err := edit.Compile(r.Edits(tenant))
	var editor *edit.Editor
	if list != nil {
		editor, err = list.NewEditor()
	}
	if err != nil {
		return err
	}
	for _, s := range sections {
		section, err := r.reader.Open(ctx, s)
		if err != nil {
			return err
		}
		key, pending := appKey{tenant, string(s.GetApp())}, list.Pending(s.GetVersion(), section.Streams)
		for i := range section.Chunks {
			r.apps[key] = append(r.apps[key], input{rows.Chunk{Section: section, Index: i}, pending, editor})
		}
	}
	return nil
}

// Changes reports whether the job's edits change any row.
func Changes(ctx context.Context, deps Deps, job Job) (bool, error) {
	r, err := open(ctx, deps, job)
	if err != nil {
		return false, err
	}
	for _, inputs := range r.apps {
		for _, in := range inputs {
			if changed, err := r.changes(ctx, in); changed || err != nil {
				return changed, err
			}
		}
	}
	return false, nil
}

var errChanged = errors.New("a row changes")

func (r *run) changes(ctx context.Context, in input) (bool, error) {
	if !in.touched() || in.erased() {
		return in.touched(), nil
	}
	defer r.Yield(ctx)
	err := r.reader.Each(ctx, in.Chunk, func(stream int32, e entry.Entry, _ entry.Arrival) error {
		if in.editor.Apply(in.pending, stream, &e) != edit.Unchanged {
			return errChanged
		}
		return nil
	})
	if errors.Is(err, errChanged) {
		return true, nil
	}
	return false, err
}

// Run does a job. It fails with catalog.ErrConflict if another came first.
func Run(ctx context.Context, deps Deps, job Job) (Result, error) {
	r, err := open(ctx, deps, job)
	if err != nil {
		return Result{}, err
	}
	for key, inputs := range r.apps {
		r.apps[key] = slices.DeleteFunc(inputs, input.erased)
	}
	if err := r.chooseDays(ctx); err != nil {
		return Result{}, err
	}
	err = r.write(ctx)
	for _, out := range r.outputs {
		out.close(ctx, err != nil)
	}
	return r.result, err
}

// chooseDays makes the outputs.
func (r *run) chooseDays(ctx context.Context) error {
	counts := map[int64]int64{}
	for _, inputs := range r.apps {
		for _, in := range inputs {
			if day := in.day(); day != policy.NoDay {
				counts[day] += in.Info().Rows
			} else if err := r.reader.Times(ctx, in.Chunk, func(times []int64) {
				for _, t := range times {
					counts[policy.Day(t, t)]++
				}
			}); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(counts, func(_, rows int64) bool { return rows < dayRows })
	days := slices.SortedFunc(maps.Keys(counts), func(a, b int64) int { return cmp.Compare(counts[b], counts[a]) })
	r.outputs = map[int64]*output{}
	for _, day := range append(days[:min(len(days), maxDays)], policy.NoDay) {
		r.outputs[day] = &output{Deps: r.Deps}
	}
	return nil
}

func (r *run) outputOf(day int64) *output {
	if out := r.outputs[day]; out != nil {
		return out
	}
	return r.outputs[policy.NoDay]
}

func (r *run) write(ctx context.Context) error {
	for _, key := range slices.SortedFunc(maps.Keys(r.apps), appKey.compare) {
		if err := r.writeApp(ctx, key); err != nil {
			return err
		}
	}
	replacement := catalog.Replacement{Remove: r.sections(), Reflects: r.Version}
	for _, out := range r.outputs {
		stripes, err := out.finish(ctx)
		if err != nil {
			return err
		}
		replacement.Add = append(replacement.Add, stripes...)
	}
	return r.Catalog.Replace(ctx, replacement)
}
