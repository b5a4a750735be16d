// Package memfs is a vfs.FS for tests. It keeps apart what is durable and what
// is only written, so that it can show what a power cut would leave. It can
// also fail any operation, and fill up.
package memfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kerflog/kerf/internal/vfs"
)

// ErrCrashed is the result of every operation after a crash.
var ErrCrashed = errors.New("the machine has crashed")

// An Op is a kind of operation that changes the file system.
type Op string

// The operations.
const (
	Create   Op = "create"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
	Remove   Op = "remove"
	Rename   Op = "rename"
	Mkdir    Op = "mkdir"
	SyncDir  Op = "syncdir"
)

// An FS is a file system in memory. Its root is "/".
type FS struct {
	mu       sync.Mutex
	names    map[string]*node // as the running process sees them
	durable  map[string]*node // as of each directory's last sync
	locks    map[*node]bool
	capacity int64
	inject   func(op Op, name string) error
	crashed  bool
}

// A node is a file or a directory.
type node struct {
	dir    bool
	data   []byte
	synced []byte
}

// New returns an empty file system of unlimited size.
func New() *FS {
	root := &node{dir: true}
	return &FS{
		names: map[string]*node{"/": root}, durable: map[string]*node{"/": root},
		locks: map[*node]bool{}, capacity: math.MaxInt64,
	}
}

// Inject has f called before each change, one call at a time. If it returns an
// error, the change fails with it: a write after storing half of its bytes.
// ErrCrashed fails all later operations too. f must not use the file system.
func (m *FS) Inject(f func(op Op, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inject = f
}

// SetCapacity limits the bytes in all files. Writes past it fail with ENOSPC.
func (m *FS) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the bytes in the files under dir.
func (m *FS) Used(dir string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used(dir)
}

func (m *FS) used(dir string) (bytes int64) {
	for name, n := range m.names {
		if strings.HasPrefix(name, dir) {
			bytes += int64(len(n.data))
		}
	}
	return bytes
}

// Kill ends the process that uses m, and returns the file system as the next
// one finds it: nothing is lost, and nothing has become durable.
func (m *FS) Kill() *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crashed = true
	after := New()
	after.names, after.durable, after.capacity = m.names, m.durable, m.capacity
	return after
}

// Crash cuts the power, and returns the file system as it is found afterwards.
// Each unsynced change of a name is kept or lost, and unsynced bytes are torn.
func (m *FS) Crash(rng *rand.Rand) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crashed = true
	after := New()
	after.capacity = m.capacity
	all := slices.AppendSeq(slices.Collect(maps.Keys(m.names)), maps.Keys(m.durable))
	slices.Sort(all)
	for _, name := range slices.Compact(all) {
		n := m.durable[name]
		if rng.IntN(2) == 0 {
			n = m.names[name]
		}
		if n != nil && after.names[filepath.Dir(name)] != nil {
			data := n.torn(rng)
			after.names[name] = &node{dir: n.dir, data: data, synced: slices.Clone(data)}
		}
	}
	after.durable = maps.Clone(after.names)
	return after
}

// torn returns contents between the synced and the written: some length between
// theirs, and now and then a stretch that never reached the disk.
func (n *node) torn(rng *rand.Rand) []byte {
	short, long := min(len(n.synced), len(n.data)), max(len(n.synced), len(n.data))
	size := []int{short, long, short + rng.IntN(long-short+1)}[rng.IntN(3)]
	old := make([]byte, size)
	copy(old, n.synced)
	data := slices.Clone(old)
	copy(data, n.data)
	if rng.IntN(3) == 0 {
		from := rng.IntN(size + 1)
		copy(data[from:], old[from:from+rng.IntN(size-from+1)])
	}
	return data
}

// admit decides whether a change may go ahead. The caller holds mu.
func (m *FS) admit(op Op, name string) error {
	if m.crashed {
		return ErrCrashed
	}
	if m.inject == nil {
		return nil
	}
	err := m.inject(op, name)
	m.crashed = errors.Is(err, ErrCrashed)
	return err
}

func (m *FS) find(name string) (*node, error) {
	if m.crashed {
		return nil, ErrCrashed
	}
	if n := m.names[name]; n != nil {
		return n, nil
	}
	return nil, &fs.PathError{Op: "find", Path: name, Err: fs.ErrNotExist}
}

// add names a new node.
func (m *FS) add(op Op, name string, n *node) error {
	if _, err := m.find(filepath.Dir(name)); err != nil {
		return err
	}
	if err := m.admit(op, name); err != nil {
		return err
	}
	m.names[name] = n
	return nil
}

func (m *FS) findOrCreate(name string) (*node, error) {
	n, err := m.find(name)
	if errors.Is(err, fs.ErrNotExist) {
		n = &node{}
		err = m.add(Create, name, n)
	}
	return n, err
}

// Create implements vfs.FS.
func (m *FS) Create(name string) (vfs.File, error) { return m.open(name, m.findOrCreate) }

// Open implements vfs.FS.
func (m *FS) Open(name string) (vfs.File, error) { return m.open(name, m.find) }

func (m *FS) open(name string, find func(string) (*node, error)) (vfs.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := find(name)
	if err != nil {
		return nil, err
	}
	return &file{fs: m, name: name, node: n}, nil
}

// Remove implements vfs.FS.
func (m *FS) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.find(name); err != nil {
		return err
	}
	if err := m.admit(Remove, name); err != nil {
		return err
	}
	delete(m.names, name)
	return nil
}

// Rename implements vfs.FS, for files.
func (m *FS) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.find(from)
	if err != nil {
		return err
	}
	if err := m.add(Rename, to, n); err != nil {
		return err
	}
	delete(m.names, from)
	return nil
}

// Mkdir implements vfs.FS.
func (m *FS) Mkdir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.find(dir); err == nil {
		return fs.ErrExist
	}
	return m.add(Mkdir, dir, &node{dir: true})
}

// List implements vfs.FS.
func (m *FS) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.find(dir); err != nil {
		return nil, err
	}
	var names []string
	for name := range m.names {
		if within(dir, name) {
			names = append(names, filepath.Base(name))
		}
	}
	slices.Sort(names)
	return names, nil
}

func within(dir, name string) bool { return name != dir && filepath.Dir(name) == dir }

// SyncDir implements vfs.FS.
func (m *FS) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.admit(SyncDir, dir); err != nil {
		return err
	}
	maps.DeleteFunc(m.durable, func(name string, _ *node) bool { return within(dir, name) })
	for name, n := range m.names {
		if within(dir, name) {
			m.durable[name] = n
		}
	}
	return nil
}

// Lock implements vfs.FS.
func (m *FS) Lock(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.findOrCreate(name)
	if err != nil {
		return nil, err
	}
	if m.locks[n] {
		return nil, vfs.ErrLocked
	}
	m.locks[n] = true
	return lock{m, n}, nil
}

type lock struct {
	fs   *FS
	node *node
}

func (l lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.node)
	return nil
}
