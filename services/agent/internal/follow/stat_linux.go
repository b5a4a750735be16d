package follow

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func statPath(path string) stat { return statx(unix.AT_FDCWD, path, 0) }

func statFile(f *os.File) stat { return statx(int(f.Fd()), "", unix.AT_EMPTY_PATH) }

func statx(dir int, path string, flags int) stat {
	var s unix.Statx_t
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(dir, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	}
	if err != nil {
		return stat{}
	}
	id := fileID{inode: s.Ino}
	if s.Mask&unix.STATX_BTIME != 0 {
		id.birth = s.Btime.Sec*1e9 + int64(s.Btime.Nsec)
	}
	return stat{
		id: id, device: unix.Mkdev(s.Dev_major, s.Dev_minor), size: int64(s.Size),
		mtime: s.Mtime.Sec*1e9 + int64(s.Mtime.Nsec), regular: s.Mode&unix.S_IFMT == unix.S_IFREG,
	}
}

// hasWriter reports whether any process has the file open for writing. The
// kernel grants a read lease only if none has, and only to the file's owner or
// a holder of CAP_LEASE; others do not get to know.
func hasWriter(f *os.File) (has, known bool) {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		var fs unix.Statfs_t
		// Network file systems give the same answer when they merely cannot tell.
		local := unix.Fstatfs(int(f.Fd()), &fs) == nil && !remote[uint32(fs.Type)]
		has = errors.Is(err, unix.EAGAIN) && local
		return has, has
	}
	_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // cannot fail on a lease that we hold
	return false, true
}

var remote = map[uint32]bool{unix.NFS_SUPER_MAGIC: true, unix.CIFS_SUPER_MAGIC: true, unix.SMB2_SUPER_MAGIC: true}
