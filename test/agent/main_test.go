//go:build external

package agent

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process is a program that runs until it is stopped or the test ends.
type process struct{ *exec.Cmd }

// start runs a program, and shows the end of its output if the test fails.
func start(t testing.TB, program string, args ...string) process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	p := process{harness.Command(t, program, args...)}
	p.Stdout, p.Stderr = log, log
	must(t, errors.Join(p.Start(), log.Close()))
	t.Cleanup(func() {
		if p.stop(syscall.SIGKILL); t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("%s:\n%s", filepath.Base(program), text[max(0, len(text)-2000):])
		}
	})
	return p
}

// stop signals the program, unless it has ended, and waits for it.
func (p process) stop(signal syscall.Signal) {
	if p.ProcessState == nil {
		_ = p.Process.Signal(signal)
		_ = p.Wait()
	}
}

// agentArgs saves a configuration, in which DIR stands for dir, and returns the flags that use it.
func agentArgs(t testing.TB, dir, url, config string) []string {
	path := filepath.Join(dir, "agent.yaml")
	config = "positions: {filename: DIR/positions.yaml}\n" + config
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(config, "DIR", dir)), 0o600))
	return []string{"--config", path, "--addr", url}
}

func appendTo(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, errors.Join(err, f.Close()))
}

// await requires that a query comes to give exactly these lines.
func await(t *testing.T, s *harness.Server, query string, want ...string) {
	t.Helper()
	var got []string
	harness.Await(t, query, func() bool {
		got = s.Lines(query)
		return len(got) >= len(want)
	})
	if strings.Join(got, "\x00") != strings.Join(want, "\x00") {
		t.Fatalf("%s: got %q, want %q", query, got, want)
	}
}
