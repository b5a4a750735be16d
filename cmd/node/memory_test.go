package node

import (
	"runtime/debug"
	"testing"
)

func TestBudgetsFitTheMemory(t *testing.T) {
	for _, total := range []int64{minMemoryMiB, 512, 1024, 1 << 20} {
		cfg := DefaultConfig()
		cfg.Memory.TotalMiB = total
		cfg = cfg.Sized()
		sum := cfg.Memory.AllQueriesMiB + cfg.Memory.StripeCacheMiB + cfg.Realtime.HeadMemoryMiB +
			int64(cfg.Gateway.MaxInFlightMiB) + cfg.Engine.PartialCacheMiB + cfg.Scan.ResultCacheMiB
		if err := cfg.Validate(); err != nil || sum > total*3/4 || cfg.Memory.QueryMiB >= cfg.Memory.AllQueriesMiB {
			t.Errorf("%d MiB: the budgets add up to %d, %v: %+v", total, sum, err, cfg.Memory)
		}
	}
}

func TestChosenBudgetsAreKept(t *testing.T) {
	cfg := DefaultConfig()
	cfg.Memory, cfg.Realtime.HeadMemoryMiB = Memory{TotalMiB: 256, QueryMiB: 100}, 99
	if got := cfg.Sized(); got.Realtime.HeadMemoryMiB != 99 || got.Memory != (Memory{256, 100, 100, 32}) {
		t.Errorf("got a head of %d MiB and %+v", got.Realtime.HeadMemoryMiB, got.Memory)
	}
}

func TestGoMemoryLimitBoundsTheTotal(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(100 << 20))
	if got := DefaultConfig().Sized().Memory.TotalMiB; got != 100 {
		t.Errorf("got %d MiB", got)
	}
}
