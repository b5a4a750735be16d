// Package harness runs the real kerf binary for end-to-end tests.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestKept(t *testing.T) {
//		s := harness.Start(t)
//		s.Push(harness.App("web"), harness.Line(time.Now(), "hello"))
//		s.AtEachMoment(func(moment string) { ... s.Lines(`{app="web"}`) ... })
//	}
//
// Its methods fail the test on any error that they do not return, so call them
// from the test's own goroutine.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	binDir string
	builds sync.Map // command name -> func() (string, error)
)

// Main runs a package's tests, then removes the binaries that they built.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "kerf-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binDir = dir
	m.Run()
}

// Binary returns the path of a command under cmd/, which it builds on first use.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if binDir == "" {
		t.Fatal("TestMain must call harness.Main")
	}
	root := Root(t)
	build, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		path := filepath.Join(binDir, name)
		cmd := exec.Command("go", "build", "-ldflags=-w", "-o", path, "./cmd/"+name)
		cmd.Dir = root
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
		}
		return path, nil
	}))
	path, err := build.(func() (string, error))()
	must(t, err)
	return path
}

// Root returns the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.work above the test's folder")
	return ""
}

// Shared returns a path in the folder of outside test data: $KERF_SHARED, or
// else "shared" beside the repository. Only tests tagged external may use it.
func Shared(t testing.TB, path string) string {
	t.Helper()
	dir := os.Getenv("KERF_SHARED")
	if dir == "" {
		dir = filepath.Join(Root(t), "..", "shared")
	}
	path = filepath.Join(dir, path)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: set KERF_SHARED to the folder of outside test data", err)
	}
	return path
}

// Command prepares a program that ends with the test. It sees none of the KERF_
// variables of whoever runs the tests, which could point it at a real server.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KERF_") })
	DieWithParent(cmd)
	return cmd
}

// A Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs cmd to its end, whatever its exit code.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs cmd, which must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	r := Run(t, cmd)
	if r.Code != 0 {
		t.Fatalf("%s: exit code %d\n%s%s", cmd, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
