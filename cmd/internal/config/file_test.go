package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/alecthomas/kong"
)

type settings struct {
	Config  string
	DataDir string        `default:"data"`
	Listen  []string      `name:"listen"`
	Timeout time.Duration `default:"1s"`
	Open    bool
}

func (*settings) BeforeResolve(ctx *kong.Context) error { return LoadFile(ctx) }

func parse(t testing.TB, file string, args ...string) (settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kerf.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KERF_CONFIG", path)
	var root struct {
		Serve settings `cmd:""`
	}
	_, err := kong.Must(&root, Environment("serve")).Parse(append([]string{"serve"}, args...))
	root.Serve.Config = ""
	return root.Serve, err
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	t.Setenv("KERF_DATA_DIR", "variable")
	t.Setenv("KERF_TIMEOUT", "2s")
	got, err := parse(t, "data-dir: file\ntimeout: 9s\nlisten: [a:1, b:2]\nopen: true", "--timeout=3s")
	want := settings{DataDir: "variable", Listen: []string{"a:1", "b:2"}, Timeout: 3 * time.Second, Open: true}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeffdata-dir: 007\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, file := range []string{"data-dir: 007", "\ufeffdata_dir: 007\r\n\r\n", "---\ndata-dir: '007'\ntimeout:\n---\n", string(wide)} {
		if got, err := parse(t, file); err != nil || got.DataDir != "007" || got.Timeout != time.Second {
			t.Errorf("%q gave %+v, %v", file, got, err)
		}
	}
	if got, err := parse(t, "# nothing yet\n"); err != nil || got.DataDir != "data" {
		t.Errorf("an empty file gave %+v, %v", got, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"open: true\ndatadir: x":       `kerf.yaml: line 2: there is no setting "datadir": did you mean "data-dir"?`,
		"config: other.yaml":           `there is no setting "config"`,
		"data-dir: a\ndata_dir: b":     "line 2: data-dir is set twice",
		"\ntimeout: soon":              "line 2: --timeout",
		"data-dir: [a]":                "line 1: data-dir takes a plain value",
		"- a":                          "line 1: expected settings",
		"open: true\n---\nopen: false": "line 3: a second document",
	} {
		if _, err := parse(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("listen: &a [x]\ndata-dir: *a\n---\n")
	f.Fuzz(func(t *testing.T, file string) {
		if _, err := parse(t, file); err != nil && !strings.Contains(err.Error(), "kerf.yaml") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
