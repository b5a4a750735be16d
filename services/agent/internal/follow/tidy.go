package follow

import (
	"slices"
	"syscall"
	"time"
)

const (
	tidyInterval = 5 * time.Second
	// lingerTime is how long a deleted file stays open for its writer's last lines.
	lingerTime = 10 * time.Second
	// A file that is gone is remembered in case it turns up elsewhere: briefly if
	// its family lives on, and longer if all are gone, as on an unmounted volume.
	forgetReplaced = time.Minute
	forgetVanished = time.Hour
)

// descriptorLimit leaves a quarter of the process's descriptors for everything else.
func descriptorLimit() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // keeps the usual default on failure
	return int(min(limit.Cur, 1<<20)) * 3 / 4
}

// economise closes a file if too many are open. Others stay open, so that their
// lines can be read after they are deleted.
func (f *Follower) economise(file *file) {
	if file.offset == 0 {
		file.inflated = nil // large, and quick to make again
	}
	if f.descriptors > f.maxDescriptors && !file.missing() && file.inflated == nil {
		file.close()
	}
}

func (f *Follower) add(fam *family, file *file) {
	file.family, fam.files = fam, append(fam.files, file)
	f.owners[file.id], f.dirty[fam] = file, true
}

func (f *Follower) remove(gone *file) {
	fam := gone.family
	fam.files = slices.DeleteFunc(fam.files, func(file *file) bool { return file == gone })
	f.dirty[fam] = true
	f.disown(gone)
}

func (f *Follower) disown(file *file) {
	file.close()
	if f.owners[file.id] == file {
		delete(f.owners, file.id)
	}
}

// rest ends a family's busy time. One that no target wants any more goes dormant.
func (f *Follower) rest(fam *family) {
	if !fam.wanted {
		if slices.ContainsFunc(fam.files, func(file *file) bool { return file.missing() && file.pending() }) {
			return
		}
		for _, file := range fam.files {
			file.close()
		}
		fam.follow(nil)
	}
	delete(f.busy, fam)
}

// tidy closes and forgets what has been gone for long enough.
func (f *Follower) tidy(now time.Time) {
	f.tidyAt = now.Add(tidyInterval)
	for path, d := range f.dirs {
		for base, fam := range d.families {
			f.tidyFamily(fam, now)
			if len(fam.files) == 0 && len(fam.names) == 0 && !f.busy[fam] {
				fam.follow(nil)
				delete(d.families, base)
				f.dirty[fam] = true
			}
		}
		if len(d.families) == 0 && len(d.targets) == 0 {
			delete(f.dirs, path)
		}
	}
}

func (f *Follower) tidyFamily(fam *family, now time.Time) {
	if fam.target == nil {
		fam.names = nil
		for _, file := range fam.files {
			if statPath(file.path).exists() {
				file.missingSince = time.Time{}
			} else if !file.missing() {
				file.missingSince = now
			}
		}
	} else if fam.stale {
		return
	}
	memory := forgetVanished
	if fam.target != nil && slices.ContainsFunc(fam.files, func(file *file) bool { return !file.missing() }) {
		memory = forgetReplaced
	}
	for i := len(fam.files) - 1; i >= 0; i-- {
		file := fam.files[i]
		if !file.missing() || file.pending() {
			continue
		}
		if min(now.Sub(file.changedAt), now.Sub(file.missingSince)) >= lingerTime {
			file.close()
		}
		if file.handle == nil && now.Sub(file.missingSince) >= memory {
			f.remove(file)
		}
	}
	for name, flow := range fam.flows {
		if !flow.Holding() && !f.busy[fam] {
			delete(fam.flows, name)
		}
	}
}

func (f *Follower) close() {
	for _, d := range f.dirs {
		for _, fam := range d.families {
			for _, file := range fam.files {
				file.close()
			}
		}
	}
}
