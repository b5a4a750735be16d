package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/scan"
)

// A Snapshot is the catalog at one version. It never changes, and shares with
// its successor the lists of the apps that did not change.
type Snapshot struct {
	Version   int64
	positions map[uint32]journal.Position
	tenants   map[string][]app // in order of name
	amendments
}

// An app is a tenant's live sections of one name.
type app struct {
	name     string
	sections []*Section // by MaxTime, so that a query of recent logs looks at recent sections only
}

func compareName(a app, name string) int { return cmp.Compare(a.name, name) }

// Position returns how far a partition is in the snapshot's sections.
func (s *Snapshot) Position(partition uint32) journal.Position { return s.positions[partition] }

// Tenants returns the tenants that have sections, in order.
func (s *Snapshot) Tenants() []string { return slices.Sorted(maps.Keys(s.tenants)) }

// Sections returns a tenant's sections that may hold rows within the scope, in order of app.
func (s *Snapshot) Sections(tenant string, scope scan.Scope) (found []*Section) {
	apps := s.tenants[tenant]
	if name, ok := scope.OnlyApp(); ok {
		i, _ := slices.BinarySearchFunc(apps, name, compareName)
		apps = apps[i:min(i+1, len(apps))]
	}
	for _, a := range apps {
		first, _ := slices.BinarySearchFunc(a.sections, scope.Start, func(s *Section, t int64) int { return cmp.Compare(s.GetMaxTime(), t) })
		if first == len(a.sections) || !scope.HasApp(a.name) {
			continue
		}
		for _, section := range a.sections[first:] {
			if scope.HasTimes(section.GetMinTime(), section.GetMaxTime()) && scope.HasOffsets(section.GetMinOffset(), section.GetMaxOffset()) {
				found = append(found, section)
			}
		}
	}
	return found
}

// Has reports whether a section of another snapshot is live in this one.
func (s *Snapshot) Has(section *Section) bool {
	apps := s.tenants[section.GetTenant()]
	i, ok := slices.BinarySearchFunc(apps, string(section.GetApp()), compareName)
	return ok && slices.ContainsFunc(apps[i].sections, func(other *Section) bool { return other.GetId() == section.GetId() })
}

// Stripes returns the live stripes in order of key, without their sizes.
func (s *Snapshot) Stripes() (stripes []Stripe) {
	sections := map[string][]*Section{}
	for _, tenant := range s.Tenants() {
		for _, section := range s.Sections(tenant, scan.Everything()) {
			sections[section.GetKey()] = append(sections[section.GetKey()], section)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(sections)) {
		stripes = append(stripes, Stripe{Key: key, Sections: sections[key]})
	}
	return stripes
}

// A delta is what changed between two versions, by tenant and app.
type delta map[string]map[string]*appDelta

type appDelta struct {
	added   []*Section
	removed map[int64]bool
}

func (d delta) of(tenant string, app []byte) *appDelta {
	if d[tenant] == nil {
		d[tenant] = map[string]*appDelta{}
	}
	change := d[tenant][string(app)]
	if change == nil {
		change = &appDelta{removed: map[int64]bool{}}
		d[tenant][string(app)] = change
	}
	return change
}

// apply returns the tenants after the delta, leaving the given ones as they are.
func (d delta) apply(before map[string][]app) map[string][]app {
	after := make(map[string][]app, len(before))
	maps.Copy(after, before)
	for tenant, changes := range d {
		apps := slices.Clone(before[tenant])
		for name, change := range changes {
			if i, ok := slices.BinarySearchFunc(before[tenant], name, compareName); ok {
				apps[i].sections = change.apply(apps[i].sections)
			} else {
				apps = append(apps, app{name, change.apply(nil)})
			}
		}
		apps = slices.DeleteFunc(apps, func(a app) bool { return len(a.sections) == 0 })
		slices.SortFunc(apps, func(a, b app) int { return compareName(a, b.name) })
		if after[tenant] = apps; len(apps) == 0 {
			delete(after, tenant)
		}
	}
	return after
}

func (d *appDelta) apply(before []*Section) []*Section {
	after := slices.DeleteFunc(slices.Concat(before, d.added), func(s *Section) bool { return d.removed[s.GetId()] })
	slices.SortFunc(after, func(a, b *Section) int {
		return cmp.Or(cmp.Compare(a.GetMaxTime(), b.GetMaxTime()), cmp.Compare(a.GetId(), b.GetId()))
	})
	return after
}
