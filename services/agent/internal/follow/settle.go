package follow

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// settle gives each newcomer its position: that of the content which it
// carries on, or else its first byte.
func (s *survey) settle(ctx context.Context) error {
	slices.SortFunc(s.newcomers, oldestFirst)
	// Exact copies choose first, since a shorter one is weaker evidence.
	for _, like := range []likeness{same, shorter} {
		for _, n := range s.newcomers {
			if err := s.inherit(ctx, n, like); err != nil {
				return err
			}
		}
	}
	for _, n := range s.newcomers {
		if !n.taken && !s.postponed(n) && !s.claimed(n.entry, n.latest) {
			if err := s.admit(ctx, n); err != nil {
				return err
			}
		}
	}
	// A copy is made before the truncation, so one that is not here now never will be.
	for _, f := range slices.Clone(s.fam.files) {
		if f.truncated {
			s.remove(f)
		}
	}
	s.fam.names, s.fam.others, s.fam.stale = s.names, s.others, false
	s.dirty[s.fam] = true
	return nil
}

// oldestFirst orders generations. Dates in names are trusted over times, which
// compression may have changed; numbers are not, as some rotators count up.
func oldestFirst(a, b *newcomer) int {
	byDate := 0
	if a.entry.date != "" && b.entry.date != "" {
		byDate = cmp.Compare(a.entry.date, b.entry.date)
	}
	return cmp.Or(rank(a.entry)-rank(b.entry), byDate, cmp.Compare(a.latest.mtime, b.latest.mtime), b.entry.number-a.entry.number)
}

// inherit moves a lost file's position to the newcomer that holds its content.
func (s *survey) inherit(ctx context.Context, n *newcomer, want likeness) error {
	if n.taken || n.compressing {
		return nil
	}
	defer s.economise(n.file)
	var best *file
	for _, lost := range s.fam.files {
		if !mayInherit(n, lost, want) || best != nil && best.offset >= lost.offset {
			continue
		}
		if like, err := lost.compare(ctx, &n.content); err != nil {
			return err
		} else if like == want {
			best = lost
		}
	}
	if best == nil {
		return nil
	}
	if want == same {
		n.offset, n.marks, n.tail, n.bom = best.offset, best.marks, best.tail, best.bom
	} else if err := n.skip(ctx, &s.buf, best.offset); err != nil {
		return err
	}
	n.name, n.family, n.taken = best.name, s.fam, true
	s.fam.files[slices.Index(s.fam.files, best)] = n.file
	s.disown(best)
	s.owners[n.id] = n.file
	return nil
}

// mayInherit reports whether equal content would show that a newcomer is a lost
// file. A short match alone does not: a new log may start as the last one did.
func mayInherit(n *newcomer, lost *file, want likeness) bool {
	// A live file's name may look like a generation's, but it is not a copy of itself.
	rotated := rank(n.entry) == 0 && (n.id != lost.id || n.path != lost.path)
	switch {
	case !lost.truncated && !lost.missing():
		return false
	case want == shorter:
		// Lines that came between the copy and the truncation were read in time.
		return rotated && lost.truncated
	}
	// The live file may have been copied and truncated before its inode went.
	return lost.offset >= conclusiveBytes || rotated && (lost.truncated || n.gzip || lost.path == n.entry.live())
}

// postponed sets aside a newcomer whose lines are being read from its original.
func (s *survey) postponed(n *newcomer) bool {
	o := other{path: n.path, seen: n.latest, waiting: true}
	if n.copying && n.entry.matched && n.latest.size < conclusiveBytes {
		// It may be a log of its own that happens to read the same.
		if o.retryAt = time.Unix(0, n.latest.mtime).Add(copyGrace); s.now.After(o.retryAt) {
			return false
		}
	}
	if n.copying || n.compressing {
		s.others = append(s.others, o)
	}
	return n.copying || n.compressing
}

// admit starts on a file that has never been read.
func (s *survey) admit(ctx context.Context, n *newcomer) error {
	defer s.economise(n.file)
	n.name = s.nameOf(n)
	if offset := s.imported.take(n.file); offset > 0 {
		if err := n.skip(ctx, &s.buf, offset); err != nil {
			return err
		}
	}
	n.taken = true
	s.add(s.fam, n.file)
	return nil
}

// nameOf returns a new file's filename label. A rotated generation stays in the
// stream of the name that it was written under, if that name is in use.
func (s *survey) nameOf(n *newcomer) string {
	live := n.entry.live()
	if !n.entry.matched ||
		slices.ContainsFunc(s.names, func(n name) bool { return n.path == live && n.matched }) ||
		slices.ContainsFunc(s.fam.files, func(f *file) bool { return f.name == live }) {
		return live
	}
	return n.path
}

// Imported is how far another shipper had read, by path, when it stopped.
type Imported struct {
	Offsets map[string]int64
	SavedAt time.Time
}

// take returns where to start a file: 0 unless it is the one that the offset was saved for.
func (im Imported) take(f *file) int64 {
	offset := im.Offsets[f.path]
	delete(im.Offsets, f.path)
	if offset <= 0 || f.gzip || offset > f.latest.size || f.id.birth > im.SavedAt.UnixNano() {
		return 0
	}
	return offset
}
