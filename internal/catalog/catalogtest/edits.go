package catalogtest

import (
	"errors"
	"slices"
	"time"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/edit"
)

// amend commits a section, and then sets a retention and adds an edit.
func (f *fixture) amend() {
	f.check(f.commit(0, 1, f.stripe(section("a", 1, 2))))
	record := &manifestv1.EditRecord{Edit: &editv1.Edit{Id: "e"}, Steps: []*planv1.Edit{edit.DeleteBefore(5)}}
	f.check(f.c.SetRetention(f.Context(), "t", &editv1.Retention{}, &editv1.Retention{MaxAge: "1d"}, record))
}

func testEdits(f *fixture) {
	f.amend()
	f.wantConflict(f.c.SetRetention(f.Context(), "t", &editv1.Retention{}, &editv1.Retention{}, nil))
	before := f.snapshot()
	edits := before.Edits("t", time.Now())
	if len(edits) != 2 || edits[0].GetVersion() <= f.sections()[0].GetVersion() || len(before.Edits("other", time.Now())) > 0 {
		f.Fatalf("got the edits %v for the sections %v", edits, f.sections())
	}
	for range 2 {
		f.check(f.c.Reflect(f.Context(), f.snapshot().Stripes(), before.Version))
	}
	f.wantConflict(f.c.Reflect(f.Context(), before.Stripes(), before.Version))
	if got := f.sections(); len(got) != 1 || got[0].GetVersion() != before.Version {
		f.Errorf("got %v, want one section at version %d", got, before.Version)
	}
	finish := func(e catalog.Edit, _ int64) error {
		e.Edit.State = editv1.State_STATE_DONE
		return nil
	}
	_, err := f.c.UpdateEdit(f.Context(), "t", "e", finish)
	f.check(err)
	_, err = f.c.UpdateEdit(f.Context(), "t", "e", finish)
	f.wantConflict(err)
	all, err := f.c.AllEdits(f.Context(), "t")
	if f.check(errors.Join(err, f.c.Scrub(f.Context()))); len(all) != 1 || len(f.snapshot().OpenEdits()) > 0 {
		f.Errorf("got %v, of which %v are open", all, f.snapshot().OpenEdits())
	}
}

func testManifest(f *fixture, empty *fixture) {
	f.amend()
	for _, key := range []string{"manifest-2", "manifest-1", "abandoned"} {
		f.check(f.c.Register(f.Context(), key))
	}
	f.check(errors.Join(f.c.KeepManifest(f.Context(), "manifest-2"), f.c.KeepManifest(f.Context(), "manifest-1"), f.c.Abandon(f.Context(), "abandoned")))
	m, err := f.c.Manifest(f.Context())
	f.check(err)
	if err := f.c.Load(f.Context(), m); !errors.Is(err, catalog.ErrNotEmpty) {
		f.Errorf("loading over logs gave %v", err)
	}
	f.check(empty.c.Load(f.Context(), m))
	empty.want(empty.sections(), "a1")
	s := empty.snapshot()
	if edits := s.Edits("t", time.Now()); len(edits) != 2 || edits[0].GetVersion() <= empty.sections()[0].GetVersion() || !s.Position(0).Same(at(1)) {
		f.Errorf("got the edits %v at %v", edits, s.Position(0))
	}
	for _, each := range []*fixture{f, empty} {
		if deleted := slices.Sorted(slices.Values(each.collect(0))); !slices.Equal(deleted, []string{"abandoned", "manifest-1"}) {
			f.Errorf("deleted %q", deleted)
		}
	}
}
