// Package group keeps rule groups in the catalog and runs them.
//
// A group is one record: its definition, each rule's state, and an outbox for
// each destination. One worker runs it, and every write is a compare-and-swap. A
// worker that loses a swap, or cannot tell, has one way to recover: it ends, and
// its successor starts from the stored record. So an edit, a crash and a second
// ruler that thinks the group is its own are all the same case.
package group

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// maxGroups is the most groups of one tenant.
const maxGroups = 2000

// A Doc is a stored record.
type Doc = catalog.Document[*rulerv1.Record]

// Records is the part of a catalog.Collection that holds the groups.
type Records interface {
	Get(ctx context.Context, tenant, name string) (Doc, error)
	List(ctx context.Context, tenant string) ([]Doc, error)
	Revisions(ctx context.Context) ([]Doc, error)
	Swap(ctx context.Context, d Doc) (int64, error)
	Remove(ctx context.Context, d Doc) error
}

// A Store changes groups' definitions. It is safe for concurrent use.
type Store struct {
	records Records
	changed notify.Signal
}

// NewStore returns the store of some records.
func NewStore(records Records) *Store { return &Store{records: records} }

// docName sorts by namespace and then name, neither of which has a control character.
func docName(namespace, name string) string { return namespace + "\n" + name }

// Put creates or replaces a group. Only a file may replace a file's group.
func (s *Store) Put(ctx context.Context, tenant string, def *rulerv1.Group, fromFile bool) error {
	g, err := rules.Compile(def)
	if err != nil {
		return err
	}
	return s.change(ctx, tenant, docName(def.GetNamespace(), def.GetName()), func(d Doc) (bool, error) {
		rec := d.Body
		if d.Revision == 0 {
			if err := s.checkRoom(ctx, tenant); err != nil {
				return false, err
			}
		}
		if err := checkWritable(rec, fromFile); err != nil {
			return false, err
		}
		if rec.GetDeleted() || !proto.Equal(rec.GetGroup(), def) {
			define(rec, def, g, time.Now())
		} else if rec.GetFromFile() == fromFile {
			return false, nil
		}
		rec.FromFile = fromFile
		return true, nil
	})
}

// define gives each rule its state. The worker resolves the alerts of the rules that are gone.
func define(rec *rulerv1.Record, def *rulerv1.Group, g *rules.Group, now time.Time) {
	rec.Group, rec.Deleted, rec.Changed = def, false, now.UnixNano()
	if rec.Rules == nil {
		rec.Rules = map[string]*rulerv1.RuleState{}
	}
	for _, r := range g.Rules {
		if rec.Rules[r.Key] == nil {
			rec.Rules[r.Key] = &rulerv1.RuleState{Until: g.Due(now) - int64(g.Interval)}
		}
		// Under a new `for` or interval, a second look at old windows would invent alerts.
		rec.Rules[r.Key].Since = rec.Rules[r.Key].GetUntil()
	}
}

// Delete removes a group, unless it comes from a file.
func (s *Store) Delete(ctx context.Context, tenant, namespace, name string) error {
	return s.change(ctx, tenant, docName(namespace, name), func(d Doc) (bool, error) {
		if d.Revision == 0 || d.Body.GetDeleted() {
			return false, NotFound(namespace, name)
		}
		err := checkWritable(d.Body, false)
		d.Body.Deleted = true
		return true, err
	})
}

// NotFound is the error for a missing group. Grafana looks for its first words.
func NotFound(namespace, name string) error {
	return fault.NotFound.Errorf("group does not exist: %.80q in namespace %.80q", name, namespace)
}

func checkWritable(rec *rulerv1.Record, fromFile bool) error {
	if rec.GetFromFile() && !rec.GetDeleted() && !fromFile {
		return fault.Invalid.Errorf("group %q comes from a file on the server: change it there", rec.GetGroup().GetName())
	}
	return nil
}

func (s *Store) checkRoom(ctx context.Context, tenant string) error {
	all, err := s.records.Revisions(ctx)
	count := 0
	for _, d := range all {
		if d.Tenant == tenant {
			count++
		}
	}
	if count >= maxGroups {
		return fault.TooLarge.Errorf("a tenant may have at most %d groups", maxGroups)
	}
	return err
}

// change edits a record, or an empty one, and starts over if its worker comes between.
func (s *Store) change(ctx context.Context, tenant, name string, edit func(Doc) (write bool, err error)) error {
	for {
		d, err := s.records.Get(ctx, tenant, name)
		if fault.KindOf(err) == fault.NotFound {
			d = Doc{Tenant: tenant, Name: name, Body: new(rulerv1.Record)}
		} else if err != nil {
			return err
		}
		if write, err := edit(d); err != nil || !write {
			return err
		}
		if _, err = s.records.Swap(ctx, d); !errors.Is(err, catalog.ErrConflict) {
			s.changed.Broadcast()
			return err
		}
	}
}

// List returns the records of a tenant's groups in a namespace, or in all if it is empty.
func (s *Store) List(ctx context.Context, tenant, namespace string) (found []*rulerv1.Record, err error) {
	docs, err := s.records.List(ctx, tenant)
	for _, d := range docs {
		if !d.Body.GetDeleted() && (namespace == "" || namespace == d.Body.GetGroup().GetNamespace()) {
			found = append(found, d.Body)
		}
	}
	return found, err
}

// PutFiles makes the groups that come from files be the given ones, which are by tenant.
func (s *Store) PutFiles(ctx context.Context, groups map[string][]*rulerv1.Group) error {
	wanted := map[key]bool{}
	for tenant, defs := range groups {
		for _, def := range defs {
			wanted[key{tenant, docName(def.GetNamespace(), def.GetName())}] = true
			if err := s.Put(ctx, tenant, def, true); err != nil {
				return err
			}
		}
	}
	all, err := s.records.Revisions(ctx)
	if err != nil {
		return err
	}
	for _, d := range all {
		if wanted[keyOf(d)] {
			continue
		}
		err := s.change(ctx, d.Tenant, d.Name, func(d Doc) (bool, error) {
			gone := d.Body.GetFromFile() && !d.Body.GetDeleted()
			d.Body.Deleted = true
			return gone, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type key struct{ tenant, name string }

func keyOf(d Doc) key { return key{d.Tenant, d.Name} }
