//go:build !linux

package follow

import (
	"os"
	"syscall"
)

func statPath(path string) stat { return statOf(os.Stat(path)) }

func statFile(f *os.File) stat { return statOf(f.Stat()) }

func statOf(info os.FileInfo, err error) stat {
	if err != nil {
		return stat{}
	}
	sys := info.Sys().(*syscall.Stat_t)
	return stat{
		id: fileID{inode: sys.Ino}, device: uint64(sys.Dev), size: info.Size(),
		mtime: info.ModTime().UnixNano(), regular: info.Mode().IsRegular(),
	}
}

// hasWriter cannot be answered without Linux's leases.
func hasWriter(*os.File) (has, known bool) { return false, false }
