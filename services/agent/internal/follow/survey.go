package follow

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// conclusiveBytes is more than any banner: two files that share this much are one log.
	conclusiveBytes = 64 << 10
	// copyGrace is how long a short file that looks like a copy of the live one
	// waits for the truncation that would prove it.
	copyGrace = 10 * time.Second
	// retryInterval is how soon an entry that could not be taken is tried again.
	retryInterval = 5 * time.Second
)

// A survey works out which of a family's entries are which files. take gathers
// the evidence, and settle acts on it if nothing has moved in between.
type survey struct {
	*Follower
	fam   *family
	names []name
	now   time.Time

	stats     []stat // of names
	newcomers []*newcomer
	others    []other
}

// A newcomer is an entry whose inode the family does not know.
type newcomer struct {
	*file
	entry       name
	copying     bool // it is so far a copy of the live file
	compressing bool // it is X.gz, and X is still there
	taken       bool
}

// take gathers the evidence. The order matters: logrotate copies and then
// truncates, so a copy that does not resemble the live file is only known to be
// a stranger if the live file is found intact afterwards.
func (s *survey) take(ctx context.Context) error {
	unknown := s.bindKnown()
	// The live file first: if it is already truncated, its copy is complete.
	slices.SortStableFunc(unknown, func(a, b int) int { return rank(s.names[b]) - rank(s.names[a]) })
	for _, i := range unknown {
		if err := s.meet(ctx, s.names[i], s.stats[i]); err != nil {
			return err
		}
	}
	for _, n := range s.newcomers {
		if err := s.compareWithOriginals(ctx, n); err != nil {
			return err
		}
	}
	return s.verify(ctx)
}

// rank is 1 for the live file and 0 for its generations.
func rank(n name) int {
	if n.path == n.base {
		return 1
	}
	return 0
}

// bindKnown finds the family's files by inode, and returns the indexes of the entries left over.
func (s *survey) bindKnown() (unknown []int) {
	unbound := map[fileID]*file{}
	for _, f := range s.fam.files {
		if !f.truncated {
			unbound[f.id] = f
		}
	}
	for i, n := range s.names {
		st := statPath(n.path)
		s.stats = append(s.stats, st)
		f := unbound[st.id]
		delete(unbound, st.id)
		switch {
		case f == nil:
			unknown = append(unknown, i)
		case f.offset == 0 && f.headLength < windowBytes:
			// A few bytes may match after a truncation too, and nothing is lost by starting over.
			s.remove(f)
			unknown = append(unknown, i)
		default:
			s.place(f, n.path, st)
		}
	}
	for _, f := range unbound {
		if path, st := s.locate(f); st.exists() {
			s.place(f, path, st)
		} else if !f.missing() {
			f.missingSince = s.now
		}
	}
	return unknown
}

func (s *survey) place(f *file, path string, st stat) {
	f.path, f.missingSince = path, time.Time{}
	f.observe(st, s.now)
}

// locate looks for a file that has left the family's names: under any name in
// its directory, or in the one that the live name links to.
func (s *survey) locate(f *file) (string, stat) {
	if st := statPath(f.path); st.id == f.id {
		return f.path, st
	}
	if f.missing() {
		return "", stat{}
	}
	dirs := []string{filepath.Dir(f.path)}
	if linked, err := filepath.EvalSymlinks(s.fam.base); err == nil {
		dirs = slices.Compact(append(dirs, filepath.Dir(linked)))
	}
	for _, dir := range dirs {
		if path, ok := s.inodesOf(dir)[f.id]; ok {
			if st := statPath(path); st.id == f.id {
				return path, st
			}
		}
	}
	return "", stat{}
}

// inodesOf lists a directory by inode, once a tick: when many files go at once, each is looked for.
func (f *Follower) inodesOf(dir string) map[fileID]string {
	if f.inodes[dir] == nil {
		f.inodes[dir] = map[fileID]string{}
		names, _ := entries(dir) // what cannot be listed is not found
		for _, entry := range names {
			path := filepath.Join(dir, entry)
			if st := statPath(path); st.regular {
				f.inodes[dir][st.id] = path
			}
		}
	}
	return f.inodes[dir]
}

// meet sorts an unknown entry: it is passed over, a file of another family, or a newcomer.
func (s *survey) meet(ctx context.Context, n name, st stat) error {
	switch {
	case !st.regular, !n.matched && st.mtime < s.fam.since:
		s.others = append(s.others, other{path: n.path, seen: st})
		return nil
	case s.claimed(n, st):
		return nil
	}
	f, err := s.open(ctx, n.path, st.id)
	switch {
	case errors.Is(err, errChanged) || ctx.Err() != nil:
		return errChanged
	case err != nil:
		s.report(s.fam, err)
		s.others = append(s.others, other{path: n.path, seen: st, retryAt: s.now.Add(retryInterval)})
	case f.headLength == 0:
		// With no content there is nothing to know it by, and nothing to miss.
		f.close()
		s.others = append(s.others, other{path: n.path, seen: f.latest, waiting: true})
	default:
		s.newcomers = append(s.newcomers, &newcomer{file: f, entry: n})
	}
	return nil
}

// claimed deals with an inode that is known under another name: a link, or a file that was moved here.
func (s *survey) claimed(n name, st stat) bool {
	f := s.owners[st.id]
	if f == nil || f.truncated {
		return false
	}
	there := statPath(f.path)
	linked := there.id == st.id
	switch {
	case linked && there.device != st.device:
		return false
	case f.family.wanted && (linked || f.family.dir == s.fam.dir):
		if !linked {
			s.place(f, n.path, st)
		}
		s.others = append(s.others, other{path: n.path, seen: st, retryAt: s.now.Add(forgetReplaced / 2)})
	default:
		s.remove(f)
		s.add(s.fam, f)
		s.place(f, n.path, st)
	}
	return true
}

// open reads the head of a file that was not seen before.
func (s *survey) open(ctx context.Context, path string, id fileID) (*file, error) {
	f := &file{content: content{path: path, id: id, open: &s.descriptors}}
	defer s.economise(f)
	handle, err := f.descriptor()
	if err != nil {
		return nil, err
	}
	f.observe(statFile(handle), s.now)
	var buf [windowBytes]byte
	head, err := f.readAt(ctx, buf[:min(f.latest.size, windowBytes)], 0)
	if f.gzip = strings.HasPrefix(string(head), gzipMagic); f.gzip {
		head, err = f.readAt(ctx, buf[:], 0)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	f.head, f.headLength = checksum(head), len(head)
	return f, nil
}

// compareWithOriginals notes whether a newcomer is a copy of a file that is still in place.
func (s *survey) compareWithOriginals(ctx context.Context, n *newcomer) (err error) {
	defer s.economise(n.file)
	if plain, ok := strings.CutSuffix(n.path, ".gz"); ok && n.gzip {
		if original := s.at(plain); original != nil {
			n.compressing, err = sharePrefix(ctx, &n.content, &original.content, int64(n.headLength))
		}
	} else if live := s.at(n.entry.live()); live != nil && live != n.file && !n.gzip && n.id.birth >= live.id.birth {
		n.copying, err = sharePrefix(ctx, &n.content, &live.content, n.latest.size)
	}
	return err
}

// at returns the file or newcomer at a path, or nil.
func (s *survey) at(path string) *file {
	files := s.present()
	if i := slices.IndexFunc(files, func(f *file) bool { return f.path == path && !f.missing() }); i >= 0 {
		return files[i]
	}
	return nil
}

// present returns the files and newcomers that can be read.
func (s *survey) present() []*file {
	files := slices.DeleteFunc(slices.Clone(s.fam.files), func(f *file) bool { return f.truncated || f.unreachable() })
	for _, n := range s.newcomers {
		files = append(files, n.file)
	}
	return files
}

// verify checks that every inode still holds the content that it is known for.
func (s *survey) verify(ctx context.Context) (result error) {
	for _, f := range s.present() {
		if f.finished() {
			continue
		}
		like, err := f.compare(ctx, &f.content)
		s.economise(f)
		if errors.Is(err, errChanged) || ctx.Err() != nil {
			return errChanged
		}
		// A file that cannot be read must not hold up its family. Each read checks again.
		if s.report(s.fam, err) && like != same {
			f.close()
			f.truncated, result = true, errChanged
		}
	}
	return result
}

// stillTrue reports whether the entries are the files that take saw.
func (s *survey) stillTrue(names []name) bool {
	return slices.Equal(names, s.names) &&
		slices.EqualFunc(names, s.stats, func(n name, st stat) bool { return statPath(n.path).id == st.id })
}

// discard closes the newcomers that did not join the family.
func (s *survey) discard() {
	for _, n := range s.newcomers {
		if !n.taken {
			n.close()
		}
	}
}
