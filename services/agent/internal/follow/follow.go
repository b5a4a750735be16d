// Package follow reads the files that match a set of patterns, each line once
// and in order, however the files are rotated.
//
// A position belongs to content, not to a name or an inode. It is an offset
// with checksums of what came before (a fingerprint), and every read confirms
// it. Names only say where to look: web.log, web.log.1 and web.log.2.gz are one
// family, whose files are read oldest first. When anything in a family moves,
// a survey matches the entries with the known files again, by inode and then by
// content. That one rule covers renaming, copy-truncate, compression and reused
// inodes, whether the agent was running at the time or not.
//
// Files are polled, not watched: that works on every file system, costs nothing
// for each write, and is paced so that idle files take a fixed share of a core.
package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/agent/internal/charset"
	"github.com/kerflog/kerf/services/agent/internal/pipeline"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// FilenameLabel holds the path under which a line was written.
const FilenameLabel = "filename"

const (
	tickInterval = 250 * time.Millisecond
	// idleStats is how many idle paths are looked at on each tick, in rotation.
	idleStats = 400
	// busyTime is how long a family is looked at on every tick after it had lines.
	busyTime = 2 * time.Second
	// Patterns are expanded to directories at this multiple of the time that it takes, within bounds.
	expandRestFactor             = 300
	minExpandRest, maxExpandRest = time.Second, 10 * time.Second
)

// A Target is a pattern and what becomes of its files' lines.
type Target struct {
	Pattern  string // absolute
	Exclude  string // absolute, or empty
	Labels   labels.Set
	Charset  charset.Charset
	Pipeline *pipeline.Pipeline
}

// Pattern checks a glob and makes it absolute.
func Pattern(glob string) (string, error) {
	if !doublestar.ValidatePattern(glob) {
		return "", fmt.Errorf("the pattern %q has an unclosed bracket or brace", glob)
	}
	if filepath.IsAbs(glob) {
		return filepath.Clean(glob), nil
	}
	dir, err := filepath.Abs(".")
	return filepath.Join(metacharacters.Replace(dir), glob), err
}

var metacharacters = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func (t *Target) excludes(path string) bool {
	return t.Exclude != "" && doublestar.MatchUnvalidated(t.Exclude, path)
}

// A Follower follows files on one goroutine.
type Follower struct {
	out      *spool.Writer
	log      *slog.Logger
	imported Imported
	started  time.Time
	stateDir string // never read, whatever the patterns say

	dirs   map[string]*directory
	owners map[fileID]*file
	inodes map[string]map[fileID]string // directories listed by inode on this tick
	busy   map[*family]bool
	dirty  map[*family]bool // their positions have changed
	rota   []idler          // what is left of this round of idle paths
	buf    []byte

	descriptors, maxDescriptors int
	expandAt, tidyAt            time.Time
	bytesRead, files            atomic.Int64

	mu      sync.Mutex
	targets map[int][]Target // by source
	changed bool
}

// An idler is a directory or a family that waits for its turn to be looked at.
type idler struct {
	dir *directory
	fam *family
}

// New returns a follower that resumes from a spool's positions, and writes to it through out.
func New(from *spool.Spool, out *spool.Writer, imported Imported, log *slog.Logger) *Follower {
	f := &Follower{
		out: out, log: log, imported: imported, stateDir: from.Dir(), started: time.Now(), maxDescriptors: descriptorLimit(),
		dirs: map[string]*directory{}, owners: map[fileID]*file{}, inodes: map[string]map[fileID]string{},
		busy: map[*family]bool{}, dirty: map[*family]bool{}, targets: map[int][]Target{},
	}
	for key, value := range from.Positions() {
		base, ok := strings.CutPrefix(key, keyPrefix)
		if !ok {
			continue
		}
		fam := &family{base: base, dir: f.directory(filepath.Dir(base))}
		if err := fam.decode(value, &f.descriptors); err != nil {
			log.Warn("a saved position is damaged: reading the file again", "path", base, "error", err)
			continue
		}
		fam.dir.families[base] = fam
		for _, file := range fam.files {
			f.owners[file.id] = file
		}
	}
	return f
}

// SetTargets replaces the targets of one source. Where several targets match a
// file, the first of the lowest source takes it. It is safe alongside Run.
func (f *Follower) SetTargets(source int, targets []Target) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.targets[source], targets) {
		f.targets[source], f.changed = targets, true
	}
}

// Files returns how many files have a position. It is safe alongside Run.
func (f *Follower) Files() int64 { return f.files.Load() }

// BytesRead returns how much was read since the start. It is safe alongside Run.
func (f *Follower) BytesRead() int64 { return f.bytesRead.Load() }

// Run follows the files until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	defer f.close()
	tick := time.NewTicker(tickInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		f.poll(ctx, time.Now())
		for due := time.Now().Add(tickInterval); f.readBusy(ctx, time.Now); {
			if time.Now().After(due) {
				break
			}
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

// poll is one tick's search for changes.
func (f *Follower) poll(ctx context.Context, now time.Time) {
	clear(f.inodes)
	f.expand(ctx, now)
	f.visitIdle(ctx, now)
	if now.After(f.tidyAt) {
		f.tidy(now)
	}
	f.files.Store(int64(len(f.owners)))
}

// expand finds the directories of the targets' patterns, when they change and now and then.
func (f *Follower) expand(ctx context.Context, now time.Time) {
	f.mu.Lock()
	sources, changed := maps.Clone(f.targets), f.changed
	f.changed = false
	f.mu.Unlock()
	if !changed && now.Before(f.expandAt) {
		return
	}
	start, byDir := time.Now(), map[*directory][]*Target{}
	for _, source := range slices.Sorted(maps.Keys(sources)) {
		for i := range sources[source] {
			target := &sources[source][i]
			for _, path := range directoriesOf(target.Pattern) {
				if !strings.HasPrefix(path+"/", f.stateDir+"/") {
					d := f.directory(path)
					byDir[d] = append(byDir[d], target)
				}
			}
		}
	}
	f.expandAt = now.Add(min(max(expandRestFactor*time.Since(start), minExpandRest), maxExpandRest))
	for _, d := range f.dirs {
		if !slices.EqualFunc(d.targets, byDir[d], func(a, b *Target) bool { return *a == *b }) {
			d.targets = byDir[d]
			f.refresh(ctx, d, now)
		}
	}
}

func (f *Follower) directory(path string) *directory {
	if f.dirs[path] == nil {
		f.dirs[path] = &directory{path: path, families: map[string]*family{}}
	}
	return f.dirs[path]
}

// visitIdle looks at the next few directories and families, and wakes those that have changed.
func (f *Follower) visitIdle(ctx context.Context, now time.Time) {
	if len(f.rota) == 0 {
		f.rota = f.idlers()
	}
	for stats := 0; stats < idleStats && len(f.rota) > 0; f.rota = f.rota[1:] {
		d, fam := f.rota[0].dir, f.rota[0].fam
		stats++
		if d != nil && d.outdated() {
			f.refresh(ctx, d, now)
		} else if fam != nil && fam.target != nil && !f.busy[fam] {
			stats += max(len(fam.names)-1, 0)
			if fam.look(now); fam.stale || slices.ContainsFunc(fam.files, (*file).pending) {
				f.busy[fam] = true
			}
		}
	}
}

func (f *Follower) idlers() (list []idler) {
	for _, d := range f.dirs {
		if len(d.targets) > 0 {
			list = append(list, idler{dir: d})
		}
		for _, fam := range d.families {
			if fam.target != nil {
				list = append(list, idler{fam: fam})
			}
		}
	}
	return list
}

// readBusy gives each busy family a turn, and reports whether more is waiting.
func (f *Follower) readBusy(ctx context.Context, clock func() time.Time) (more bool) {
	refreshes := map[*directory]int{}
	for fam := range f.busy {
		now := clock()
		// A truncation takes two surveys: one finds it, and the next its copy.
		for fam.look(now); fam.stale && refreshes[fam.dir] < 2; fam.look(now) {
			refreshes[fam.dir]++
			f.refresh(ctx, fam.dir, now)
		}
		if ctx.Err() != nil {
			return false
		}
		if !fam.stale && f.read(ctx, fam, now) {
			more = true
		} else if !fam.stale && now.After(fam.busyUntil) {
			f.rest(fam)
		}
	}
	if len(f.dirty) > 0 {
		_ = f.out.Write(ctx, f.save) // if ctx has ended, the last saved positions hold
	}
	return more
}

func (f *Follower) wake(fam *family, now time.Time) {
	f.busy[fam], fam.busyUntil = true, now.Add(busyTime)
}

// save adds the changed positions to a batch.
func (f *Follower) save(tx *spool.Tx) {
	for fam := range f.dirty {
		if current := fam.dir.families[fam.base]; current != nil {
			tx.SetPosition(keyPrefix+fam.base, current.encode())
		} else {
			tx.SetPosition(keyPrefix+fam.base, nil)
		}
	}
	// Not cleared: ranging over a map costs its peak size, and this runs for each chunk.
	f.dirty = map[*family]bool{}
}

// report logs a family's problem, once, and reports whether there was none.
func (f *Follower) report(fam *family, err error) bool {
	if err != nil && !errors.Is(err, errChanged) && !errors.Is(err, context.Canceled) && !slices.Contains(fam.warned, err.Error()) {
		fam.warned = append(fam.warned, err.Error())
		f.log.Warn("cannot read a file; trying again", "error", err)
	}
	return err == nil
}
