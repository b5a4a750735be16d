package cli

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/kerflog/kerf/cmd/internal/config"
)

var update = flag.Bool("update", false, "rewrite the generated part of the settings page")

func TestSettingsPageIsCurrent(t *testing.T) {
	const path, marker = "../../../docs/configuration.md", "<!-- `make generate` writes the rest of this page from the flags. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	commands := newParser(&Console{}).Model.Children
	serve := commands[slices.IndexFunc(commands, func(n *kong.Node) bool { return n.Name == "serve" })]
	written, _, _ := strings.Cut(string(page), marker)
	want := written + marker + config.Reference(serve)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Errorf("the settings page is stale: run go test ./cmd/internal/cli -run %s -update", t.Name())
	}
}
