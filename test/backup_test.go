package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

func stripesIn(dir string) []string {
	found, _ := filepath.Glob(filepath.Join(dir, "*.stripe"))
	return found
}

func TestBackupRestoreAndRebuildKeepLinesEditsAndPolicies(t *testing.T) {
	t.Parallel()
	s, backup := harness.Start(t, "--edit-delay", "1h"), t.TempDir()
	s.Kerf("retention", "set", "30d")
	s.Push(harness.App("web"), harness.Line(time.Now(), "one"), harness.Line(time.Now(), "deleted"))
	s.Kerf("edit", "delete", "--from", "1h", "--yes", `{app="web"} |= "deleted"`)
	s.Kerf("backup", "--data-dir", s.DataDir, backup)
	s.Push(harness.App("web"), harness.Line(time.Now(), "deleted, but later"))
	s.Kerf("backup", "--data-dir", s.DataDir, "--prune", backup)
	check := func(s *harness.Server, want ...string) {
		t.Helper()
		got, policy := s.Lines(`{app="web"}`), s.Kerf("retention", "show")
		if !slices.Equal(got, append([]string{"one", "deleted, but later"}, want...)) || !strings.Contains(policy, "30d") {
			t.Errorf("got %q under\n%s", got, policy)
		}
	}

	restored := harness.Start(t)
	restored.Kerf("restore", "--data-dir", restored.DataDir, backup)
	restored.Kerf("retention", "show") // has the running server look at its catalog
	restored.Push(harness.App("web"), harness.Line(time.Now(), "new"))
	check(restored, "new")
	if again := harness.Run(t, restored.Command("restore", "--data-dir", restored.DataDir, backup)); again.Code != 2 {
		t.Errorf("restoring over logs gave %+v", again)
	}

	fresh := harness.Start(t)
	fresh.Stop()
	if err := os.RemoveAll(fresh.DataDir); err != nil {
		t.Fatal(err)
	}
	fresh.Kerf("restore", "--data-dir", fresh.DataDir, backup)
	fresh.Restart()
	if segments, _ := filepath.Glob(filepath.Join(fresh.DataDir, "journal", "0", "*")); len(segments) != 1 || !strings.HasSuffix(segments[0], "02.log") {
		t.Errorf("the new journal is %q, and should begin after the two restored records", segments)
	}
	fresh.Push(harness.App("web"), harness.Line(time.Now(), "new"))
	check(fresh, "new")

	s.Stop()
	files, _ := filepath.Glob(filepath.Join(s.DataDir, "catalog.db*"))
	for _, file := range files {
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
	}
	s.Kerf("rebuild", "--data-dir", s.DataDir)
	s.Restart()
	check(s)
}

func TestVerifyFindsDamageAndSetsItAside(t *testing.T) {
	t.Parallel()
	s, aside := harness.Start(t), t.TempDir()
	s.Push(harness.App("web"), harness.Line(time.Now(), "lost"))
	s.Flush()
	victim := stripesIn(filepath.Join(s.DataDir, "stripes"))[0]
	s.Push(harness.App("web"), harness.Line(time.Now(), "sound"))
	s.Flush()
	content, err := os.ReadFile(victim)
	if err != nil {
		t.Fatal(err)
	}
	content[len(content)/4] ^= 1
	if err := os.WriteFile(victim, content, 0o600); err != nil {
		t.Fatal(err)
	}
	if res := harness.Run(t, s.Command("verify", "--data-dir", s.DataDir)); res.Code != 1 || !strings.Contains(res.Stderr, filepath.Base(victim)) {
		t.Errorf("verify gave %+v", res)
	}
	s.Kerf("verify", "--data-dir", s.DataDir, "--set-aside", aside)
	s.Restart()
	if got := s.Lines(`{app="web"}`); !slices.Equal(got, []string{"sound"}) || len(stripesIn(aside)) != 1 {
		t.Errorf("got %q, with %q set aside", got, stripesIn(aside))
	}
}
