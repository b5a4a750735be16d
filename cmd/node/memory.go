package node

import (
	"cmp"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	minMemoryMiB = 64
	// assumedMemoryMiB stands in where the system does not say what it has.
	assumedMemoryMiB = 1024
	// Files are in the page cache anyway, so a larger cache buys little.
	stripeCacheMiB = 128
)

// Memory divides a process's memory between its parts. Zero derives a figure from TotalMiB.
type Memory struct {
	TotalMiB       int64 `name:"memory-mib" placeholder:"N" help:"Memory that the process may use, from which the other budgets derive. Unset means the least of the cgroup's limit, the machine's memory and GOMEMLIMIT."`
	AllQueriesMiB  int64 `name:"all-queries-memory-mib" placeholder:"N" help:"Memory that all running queries may hold. Past it a query gets 503. Unset means 30% of memory-mib."`
	QueryMiB       int64 `name:"query-memory-mib" placeholder:"N" help:"Memory that one query may hold. Past it that query alone fails. Unset means two thirds of all-queries-memory-mib."`
	StripeCacheMiB int64 `name:"stripe-cache-mib" placeholder:"N" help:"Memory for stripes' indexes, dictionaries and blocks. Unset means an eighth of memory-mib, up to 128."`
}

// Validate refuses sizes that cannot work.
func (m Memory) Validate() error {
	for _, size := range []int64{m.TotalMiB, m.AllQueriesMiB, m.QueryMiB, m.StripeCacheMiB} {
		if size < 0 || size > math.MaxInt64>>20 {
			return fmt.Errorf("%d MiB is not a size of memory", size)
		}
	}
	if m.TotalMiB != 0 && m.TotalMiB < minMemoryMiB {
		return fmt.Errorf("--memory-mib must be at least %d", minMemoryMiB)
	}
	return nil
}

// GoLimitBytes is the limit for Go's collector. It leaves a tenth for the
// program's own code and for what the kernel charges to the process.
func (m Memory) GoLimitBytes() int64 { return m.TotalMiB << 20 / 10 * 9 }

// Sized returns c with its memory budgets filled in. The services' own defaults
// suit a few gigabytes; on less, each shrinks to a share. The shares leave the
// collector about a third of the total to work in.
func (c Config) Sized() Config {
	m := &c.Memory
	if m.TotalMiB == 0 {
		m.TotalMiB = max(availableMiB(), minMemoryMiB)
	}
	m.AllQueriesMiB = cmp.Or(m.AllQueriesMiB, max(m.TotalMiB*3/10, m.QueryMiB))
	m.QueryMiB = cmp.Or(m.QueryMiB, max(m.AllQueriesMiB*2/3, 1))
	m.StripeCacheMiB = cmp.Or(m.StripeCacheMiB, min(m.TotalMiB/8, stripeCacheMiB))

	defaults := DefaultConfig()
	shrink(&c.Realtime.HeadMemoryMiB, defaults.Realtime.HeadMemoryMiB, m.TotalMiB/8)
	shrink(&c.Gateway.MaxInFlightMiB, defaults.Gateway.MaxInFlightMiB, m.TotalMiB/8)
	shrink(&c.Gateway.MaxPushMiB, defaults.Gateway.MaxPushMiB, m.TotalMiB/8)
	shrink(&c.Engine.PartialCacheMiB, defaults.Engine.PartialCacheMiB, m.TotalMiB/64)
	shrink(&c.Scan.ResultCacheMiB, defaults.Scan.ResultCacheMiB, m.TotalMiB/64)
	return c
}

// shrink lowers a setting to its share, unless someone has changed it.
func shrink[T int | int64](setting *T, byDefault T, share int64) {
	if *setting == byDefault && share < int64(byDefault) {
		*setting = T(share)
	}
}

func availableMiB() int64 {
	least := uint64(debug.SetMemoryLimit(-1)) // reads GOMEMLIMIT, which is MaxInt64 if unset
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil {
			least = min(least, limit)
		}
	}
	if least == math.MaxInt64 {
		return assumedMemoryMiB
	}
	return int64(least >> 20)
}
