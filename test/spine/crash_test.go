package spine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kerflog/kerf/internal/journal/local"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/scan/scantest"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

const (
	crashSeeds     = 50
	crashesPerSeed = 20
)

// A sender pushes numbered lines, and repeats a request until it is acknowledged.
type sender struct {
	*machine
	rng     *rand.Rand
	acked   int            // lines 1 to acked
	pending []scantest.Row // sent without an answer, so each may be there or not
	last    []scantest.Row // the last acknowledged request
}

func (s *sender) send() {
	if s.pending == nil {
		s.pending = numbered(s.acked+1, s.acked+1+s.rng.IntN(6))
	}
	if s.tryPush(s.pending...) == nil {
		s.acked, s.last, s.pending = s.acked+len(s.pending), s.pending, nil
	}
}

// verify lets a query fail, but not be wrong.
func (s *sender) verify() {
	s.Helper()
	rows, err := scantest.Rows(s.ctx, s.scanner, everything())
	if err != nil {
		return
	}
	got, want := lines(rows), lines(numbered(1, s.acked))
	for _, line := range lines(s.pending) {
		if slices.Contains(got, line) {
			want = append(want, line)
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("with %d lines acknowledged and %d pending, got %q\n%s", s.acked, len(s.pending), got, &s.log)
	}
}

// live runs one process until the given operation, at which it dies. On the way, some operations fail.
func (s *sender) live(fatalOperation int) {
	faults, die := rand.New(rand.NewPCG(s.rng.Uint64(), 0)), s.cancel
	s.fs.Inject(func(memfs.Op, string) error {
		if fatalOperation--; fatalOperation < 0 {
			die()
			return memfs.ErrCrashed
		}
		if faults.IntN(100) == 0 {
			return errors.New("an I/O error")
		}
		return nil
	})
	if s.tryBoot() != nil {
		return
	}
	for s.ctx.Err() == nil {
		switch s.rng.IntN(8) {
		case 0:
			_ = s.realtime.Flush(s.ctx)
		case 1, 2:
			s.verify()
		case 3:
			_ = s.tryPush(s.last...) // its acknowledgement was lost on the way
		default:
			s.send()
		}
	}
}

func TestCrashesLoseAndRepeatNothing(t *testing.T) {
	for seed := range uint64(crashSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &sender{machine: newMachine(t), rng: rand.New(rand.NewPCG(seed, 0))}
			s.opts = local.Options{Partitions: 1 + s.rng.IntN(2), SegmentBytes: 600}
			s.cfg.ChunkRows, s.cfg.StripeBytes = 2+s.rng.IntN(20), 100+s.rng.Int64N(3000)
			for range crashesPerSeed {
				if s.live(s.rng.IntN(70)); s.rng.IntN(4) == 0 {
					s.kill()
				} else {
					s.replaceDisk(s.fs.Crash(s.rng))
				}
			}
			s.boot()
			s.send()
			s.flush()

			// Once the orphans are collected, the store holds the live stripes and no more.
			must(s.catalog.Collect(s.ctx, 0, s.store.Delete))
			s.want(lines(numbered(1, s.acked))...)
			var live []string
			for _, section := range must(s.catalog.Snapshot(s.ctx)).Sections(tenant, scan.Everything()) {
				live = append(live, section.GetKey())
			}
			if slices.Sort(live); !slices.Equal(s.objects(), slices.Compact(live)) {
				t.Errorf("the store holds %q, and the catalog %q", s.objects(), live)
			}
		})
	}
}
