package catalog

import (
	"context"
	"sync"
	"time"
)

// readers counts this process's reads by the oldest version that each may see.
type readers struct {
	mu sync.Mutex
	at map[int64]int
}

// A Read keeps this process's Collect from deleting the objects of any snapshot
// taken after BeginRead. Against other processes there is only the grace period.
type Read struct {
	readers *readers
	version int64
}

// BeginRead opens a read, which the caller must end once.
func (c *Catalog) BeginRead() Read {
	c.readers.mu.Lock()
	defer c.readers.mu.Unlock()
	r := Read{readers: &c.readers}
	if s := c.Latest(); s != nil {
		r.version = s.Version
	}
	c.readers.at[r.version]++
	return r
}

// End ends the read.
func (r Read) End() {
	r.readers.mu.Lock()
	defer r.readers.mu.Unlock()
	if r.readers.at[r.version]--; r.readers.at[r.version] == 0 {
		delete(r.readers.at, r.version)
	}
}

// Reading reports whether this process has a read open.
func (c *Catalog) Reading() bool {
	c.readers.mu.Lock()
	defer c.readers.mu.Unlock()
	return len(c.readers.at) > 0
}

// OldestRead returns a version that no read of this process, open or to come, is behind.
func (c *Catalog) OldestRead(ctx context.Context) (int64, error) {
	s, err := c.Snapshot(ctx)
	if err != nil {
		return 0, err
	}
	c.readers.mu.Lock()
	defer c.readers.mu.Unlock()
	oldest := s.Version
	for version := range c.readers.at {
		oldest = min(oldest, version)
	}
	return oldest, nil
}

// Latest returns the last snapshot that this process took, or nil. It never waits.
func (c *Catalog) Latest() *Snapshot {
	if s := c.cached.Load(); s != nil {
		return s.Snapshot
	}
	return nil
}

// Settle returns once every process's next snapshot has the changes made so far.
func (c *Catalog) Settle(ctx context.Context) error {
	if _, err := c.Snapshot(ctx); err != nil || c.opts.Exclusive {
		return err
	}
	select {
	case <-time.After(maxSnapshotAge):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Exclusive reports whether no other process shares the catalog.
func (c *Catalog) Exclusive() bool { return c.opts.Exclusive }

// Now returns the time by the catalog's clock.
func (c *Catalog) Now() time.Time { return c.opts.Now() }
