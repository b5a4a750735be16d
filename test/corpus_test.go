//go:build external

package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

func TestRealLogsComeBackLineForLine(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(harness.Shared(t, "corpus/loghub"), "*.log"))
	if len(files) == 0 {
		t.Fatal("the corpus has no logs")
	}
	s := harness.Start(t)
	want := map[string][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		app := filepath.Base(file)
		for line := range strings.Lines(string(text)) {
			want[app] = append(want[app], strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		s.Kerf("push", "--app", app, file)
	}
	s.AtEachMoment(func(moment string) {
		for app, lines := range want {
			sameLines(t, app+" "+moment, s.Kerf("query", "-o", "raw", "--limit", "0", "--forward", `{app="`+app+`"}`), lines)
		}
	})
}
