package follow

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// mtimeSlack covers the coarseness of a directory's modification time: a change
// this soon after another may leave it as it was.
const mtimeSlack = time.Second

// A directory is a place where some pattern may match.
type directory struct {
	path     string
	targets  []*Target
	families map[string]*family // by base path
	listed   stat
	listedAt time.Time // zero forces a listing
	problem  string    // the last error logged
}

// directoriesOf returns the directories that may hold a pattern's matches.
func directoriesOf(pattern string) []string {
	root, rest := doublestar.SplitPattern(pattern)
	dirPattern := path.Dir(rest)
	if path.Base(rest) == "**" {
		dirPattern = rest
	}
	if dirPattern == "." {
		return []string{root}
	}
	// Braces that span a slash, as in {a/x,b/y}.log, leave no pattern for directories alone.
	byFiles := !doublestar.ValidatePattern(dirPattern)
	if byFiles {
		dirPattern = rest
	}
	var dirs []string
	// The walk passes over what it cannot read, and the pattern is valid.
	_ = doublestar.GlobWalk(os.DirFS(root), dirPattern, func(match string, d fs.DirEntry) error {
		if byFiles {
			dirs = append(dirs, path.Join(root, path.Dir(match)))
		} else if !d.Type().IsRegular() {
			dirs = append(dirs, path.Join(root, match))
		}
		return nil
	})
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// outdated reports whether the directory may have changed since it was listed.
func (d *directory) outdated() bool {
	recent := d.listedAt.Sub(time.Unix(0, d.listed.mtime)).Abs() < mtimeSlack
	return d.listedAt.IsZero() || recent || statPath(d.path) != d.listed
}

// entries returns the sorted names in a directory. One that does not exist is empty.
func entries(dir string) ([]string, error) {
	if s := statPath(dir); s.regular {
		return nil, nil
	}
	f, err := os.Open(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// group sorts the entries that no target excludes into families, by base path.
func (d *directory) group(entries []string) map[string][]name {
	groups := map[string][]name{}
	for _, entry := range entries {
		n := name{path: filepath.Join(d.path, entry), generation: parseName(entry)}
		if n.base = filepath.Join(d.path, n.base); n.origin != "" {
			n.origin = filepath.Join(d.path, n.origin)
		}
		if own := cmp.Or(n.origin, n.path); n.number > 0 && d.spellsOut(own) && d.targetOf(n.base) == nil {
			n.base, n.origin = own, ""
		}
		if n.matched = d.targetOf(n.path) != nil; n.matched || !d.excludes(n.path) {
			groups[n.base] = append(groups[n.base], n)
		}
	}
	return groups
}

// spellsOut reports whether a pattern gives a numbered file by its full name.
// Then worker.1.log is a log of its own, and no kin of worker.2.log. Number 0
// does not count: it is the live file of rotators that go on to 1.
func (d *directory) spellsOut(path string) bool {
	t, name := d.targetOf(path), filepath.Base(path)
	return t != nil && strings.HasPrefix(filepath.Base(t.Pattern), name) && parseName(name).number > 0
}

// targetOf returns the first target that takes a path. No file is shipped for two.
func (d *directory) targetOf(path string) *Target {
	for _, t := range d.targets {
		if doublestar.MatchUnvalidated(t.Pattern, path) && !t.excludes(path) {
			return t
		}
	}
	return nil
}

func (d *directory) excludes(path string) bool {
	return slices.ContainsFunc(d.targets, func(t *Target) bool { return t.excludes(path) })
}

func (d *directory) targetOfFamily(base string, names []name) *Target {
	if t := d.targetOf(base); t != nil {
		return t
	}
	for _, n := range names {
		if n.matched {
			return d.targetOf(n.path)
		} else if n.origin != "" && d.targetOf(n.origin) != nil {
			return d.targetOf(n.origin)
		}
	}
	return nil
}

// refresh lists a directory and identifies the files of its changed families.
//
// A rotation is several steps, and may run at this very moment. So the result
// counts only for the families that a second listing finds as the first did.
// The others stay stale, and are tried again on the next tick.
func (f *Follower) refresh(ctx context.Context, d *directory, now time.Time) {
	d.listed, d.listedAt = statPath(d.path), time.Now()
	before, err := entries(d.path)
	if err != nil {
		if d.listedAt = (time.Time{}); d.problem != err.Error() {
			d.problem = err.Error()
			f.log.Warn("cannot list a directory; trying again", "error", err)
		}
		return
	}
	groups := d.group(before)
	var surveys []*survey
	for _, fam := range f.changedFamilies(d, groups) {
		f.wake(fam, now)
		s := &survey{Follower: f, fam: fam, names: groups[fam.base], now: now}
		if f.report(fam, s.take(ctx)) {
			surveys = append(surveys, s)
		} else {
			s.discard()
		}
	}
	if len(surveys) == 0 {
		return
	}
	after, err := entries(d.path)
	if !slices.Equal(before, after) {
		groups = d.group(after)
	}
	for _, s := range surveys {
		if err == nil && s.stillTrue(groups[s.fam.base]) {
			f.report(s.fam, s.settle(ctx))
		}
		s.discard()
	}
}

// changedFamilies gives each family of a directory its target, and returns those to survey.
func (f *Follower) changedFamilies(d *directory, groups map[string][]name) []*family {
	for base, names := range groups {
		if d.families[base] == nil && d.targetOfFamily(base, names) != nil {
			d.families[base] = &family{base: base, dir: d, since: f.startOfHistory(names)}
		}
	}
	var changed []*family
	for base, fam := range d.families {
		target := d.targetOfFamily(base, groups[base])
		if fam.wanted = target != nil; fam.wanted {
			fam.follow(target)
		}
		if fam.target != nil && (fam.stale || !slices.Equal(fam.names, groups[base])) {
			fam.stale = true
			changed = append(changed, fam)
		}
	}
	slices.SortFunc(changed, func(a, b *family) int { return strings.Compare(a.base, b.base) })
	return changed
}

// startOfHistory returns the since of a new family. Unmatched generations from
// before the agent's start were not asked for. Later ones hold lines that were
// written under a matching name.
func (f *Follower) startOfHistory(names []name) int64 {
	since := int64(1)
	for _, n := range names {
		if !n.matched {
			since = max(since, statPath(n.path).mtime+1)
		}
	}
	return min(since, f.started.UnixNano())
}
