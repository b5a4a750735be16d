package memfs

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/vfs"
)

// Crash tests prove nothing unless the double really loses what it may.
func TestACrashKeepsOnlyWhatWasSynced(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(200) {
		m := New()
		if err := vfs.WriteFile(m, "/synced", []byte("old")); err != nil {
			t.Fatal(err)
		}
		f, _ := m.Create("/synced")
		_, _ = f.WriteAt([]byte("tail"), 3)
		unnamed, _ := m.Create("/unnamed")
		_ = unnamed.Sync()

		after := m.Crash(rand.New(rand.NewPCG(seed, 0)))
		data, err := vfs.ReadFile(after, "/synced")
		if err != nil || !strings.HasPrefix(string(data), "old") {
			t.Fatalf("seed %d: synced bytes became %q, %v", seed, data, err)
		}
		seen[string(data)] = true
		if _, err := after.Open("/unnamed"); err != nil {
			seen["a lost name"] = true
		}
		if f.Sync() == nil {
			t.Fatal("a file works after the crash")
		}
	}
	for _, outcome := range []string{"old", "oldta", "oldtail", "old\x00ail", "a lost name"} {
		if !seen[outcome] {
			t.Errorf("no crash left %q", outcome)
		}
	}
}
