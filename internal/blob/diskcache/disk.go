package diskcache

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/kerflog/kerf/internal/vfs"
)

// entryBytes is the size of a slot's entry in the index file, in little-endian:
//
//	| hash of the key, 16 bytes | block number u32 | length u32 | checksum u64 |
//
// The checksum is XXH3 of the block, seeded with that of the 24 bytes before it.
// A length of zero marks a free slot.
const entryBytes = 32

type objectID [16]byte

func objectOf(key string) objectID { return xxh3.HashString128(key).Bytes() }

type blockID struct {
	object objectID
	number int64
}

type entry [entryBytes]byte

func newEntry(id blockID, block []byte) (e entry) {
	copy(e[:], id.object[:])
	binary.LittleEndian.PutUint32(e[16:], uint32(id.number))
	binary.LittleEndian.PutUint32(e[20:], uint32(len(block)))
	binary.LittleEndian.PutUint64(e[24:], xxh3.HashSeed(block, xxh3.Hash(e[:24])))
	return e
}

func (e *entry) object() objectID { return objectID(e[:16]) }
func (e *entry) number() uint32   { return binary.LittleEndian.Uint32(e[16:]) }
func (e *entry) length() uint32   { return binary.LittleEndian.Uint32(e[20:]) }

type slot struct {
	entry
	used bool // read since the clock's hand last passed
	busy bool // being written
}

// A disk is a file of equal slots, and an index file that says what they hold.
// It evicts by the clock algorithm, so a block that was read only once goes first.
type disk struct {
	blocks, index vfs.File
	lock          io.Closer
	capacity      int

	mu    sync.Mutex
	slots []slot // grows to capacity
	free  []int32
	hand  int
	where map[objectID]map[uint32]int32
}

func openDisk(fsys vfs.FS, dir string, capacity int) (_ *disk, err error) {
	if err := vfs.MkdirAll(fsys, dir); err != nil {
		return nil, err
	}
	d := &disk{capacity: capacity, where: map[objectID]map[uint32]int32{}}
	if d.lock, err = fsys.Lock(filepath.Join(dir, "lock")); err != nil {
		return nil, err
	}
	if d.blocks, err = openUpTo(fsys, filepath.Join(dir, "blocks"), int64(capacity)*blockBytes); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	if d.index, err = openUpTo(fsys, filepath.Join(dir, "index"), int64(capacity)*entryBytes); err != nil {
		return nil, errors.Join(err, d.blocks.Close(), d.lock.Close())
	}
	d.load()
	return d, nil
}

// openUpTo opens a file, and cuts it if the cache has been made smaller.
func openUpTo(fsys vfs.FS, name string, limit int64) (vfs.File, error) {
	f, err := fsys.Create(name)
	if err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err == nil && size > limit {
		err = f.Truncate(limit)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// load reads as much of the index as it can.
func (d *disk) load() {
	r := bufio.NewReaderSize(io.NewSectionReader(d.index, 0, int64(d.capacity)*entryBytes), 1<<20)
	for i := int32(0); ; i++ {
		var e entry
		if _, err := io.ReadFull(r, e[:]); err != nil {
			return
		}
		d.slots = append(d.slots, slot{})
		if _, twice := d.where[e.object()][e.number()]; twice || e.length() == 0 || e.length() > blockBytes {
			d.free = append(d.free, i)
		} else {
			d.link(i, e)
		}
	}
}

func (d *disk) close() error { return errors.Join(d.blocks.Close(), d.index.Close(), d.lock.Close()) }

func (d *disk) has(id blockID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, ok := d.where[id.object][uint32(id.number)]
	return ok
}

// get returns a block, in buf.
func (d *disk) get(id blockID, buf *[blockBytes]byte) ([]byte, bool) {
	d.mu.Lock()
	i, ok := d.where[id.object][uint32(id.number)]
	if !ok {
		d.mu.Unlock()
		return nil, false
	}
	d.slots[i].used = true
	e := d.slots[i].entry
	d.mu.Unlock()

	block := buf[:e.length()]
	n, _ := d.blocks.ReadAt(block, int64(i)*blockBytes)
	return block, n == len(block) && newEntry(id, block) == e
}

// put stores a block if it can, in the place of any damaged copy.
func (d *disk) put(id blockID, block []byte) {
	e := newEntry(id, block)
	i, ok := d.claim(e)
	if !ok {
		return
	}
	// The rest of the slot may hold an evicted block, which no erase would find.
	if len(block) < blockBytes {
		block = slices.Concat(block, make([]byte, blockBytes-len(block)))
	}
	_ = d.write(i, e, block) // what a failure leaves does not pass the checksum
	d.mu.Lock()
	d.slots[i].busy = false
	d.mu.Unlock()
}

func (d *disk) write(i int32, e entry, block []byte) error {
	_, err := d.blocks.WriteAt(block, int64(i)*blockBytes)
	if err == nil {
		_, err = d.index.WriteAt(e[:], int64(i)*entryBytes)
	}
	return err
}

// claim gives an entry a slot, and marks that busy.
func (d *disk) claim(e entry) (i int32, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i, ok = d.where[e.object()][e.number()]; !ok {
		i, ok = d.vacate()
	}
	if !ok || d.slots[i].busy {
		return 0, false
	}
	d.link(i, e)
	d.slots[i].busy = true
	return i, true
}

// vacate returns an empty slot. The caller holds mu.
func (d *disk) vacate() (i int32, ok bool) {
	if last := len(d.free) - 1; last >= 0 {
		i, d.free = d.free[last], d.free[:last]
		return i, true
	}
	if len(d.slots) < d.capacity {
		d.slots = append(d.slots, slot{})
		return int32(len(d.slots) - 1), true
	}
	for range 2 * len(d.slots) {
		i, d.hand = int32(d.hand), (d.hand+1)%len(d.slots)
		if s := &d.slots[i]; s.used || s.busy {
			s.used = false
			continue
		}
		d.unlink(i)
		return i, true
	}
	return 0, false
}

func (d *disk) link(i int32, e entry) {
	if d.where[e.object()] == nil {
		d.where[e.object()] = map[uint32]int32{}
	}
	d.where[e.object()][e.number()], d.slots[i] = i, slot{entry: e}
}

func (d *disk) unlink(i int32) {
	s := &d.slots[i]
	if delete(d.where[s.object()], s.number()); len(d.where[s.object()]) == 0 {
		delete(d.where, s.object())
	}
	*s = slot{}
}

// erase overwrites an object's blocks, since they may hold lines that an edit
// removed. A block that is being written meanwhile is left to the next sweep.
func (d *disk) erase(object objectID) (err error) {
	var claimed []int32
	d.mu.Lock()
	for _, i := range d.where[object] {
		if !d.slots[i].busy {
			d.slots[i].busy, claimed = true, append(claimed, i)
		}
	}
	d.mu.Unlock()
	zeros := make([]byte, blockBytes)
	for _, i := range claimed {
		if err == nil {
			err = d.write(i, entry{}, zeros)
		}
		d.mu.Lock()
		if d.slots[i].busy = false; err == nil {
			d.unlink(i)
			d.free = append(d.free, i)
		}
		d.mu.Unlock()
	}
	return err
}

func (d *disk) objects() map[objectID]bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	set := make(map[objectID]bool, len(d.where))
	for object := range d.where {
		set[object] = true
	}
	return set
}

func (d *disk) usedBytes() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return int64(len(d.slots)-len(d.free)) * blockBytes
}
