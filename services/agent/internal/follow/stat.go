package follow

// A fileID tells files apart without reading them. The creation time exposes a
// reused inode. The device is left out because its number may change at a
// reboot, so an id is a hint, which the content must confirm.
type fileID struct {
	inode uint64
	birth int64 // 0 if the file system keeps none
}

// A stat is what the file system says of a path. The zero value means that nothing is there.
type stat struct {
	id      fileID
	device  uint64
	size    int64
	mtime   int64
	regular bool
}

func (s stat) exists() bool { return s != stat{} }
