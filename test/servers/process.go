// Package servers runs real Kafka, PostgreSQL and S3 servers on loopback, each
// for the length of a test, and can kill, pause and restart them.
//
// scripts/install-servers.sh installs them in $KERF_SERVERS, by default .cache/servers.
package servers

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

// patience is long because only a hang should reach it.
const patience = 2 * time.Minute

// A Process is a server, which keeps its address and its data across restarts.
type Process struct {
	// Addr is its host:port.
	Addr string

	dir     string
	command func() *exec.Cmd
	ready   func() error

	cmd    *exec.Cmd // nil while it is down
	exited chan struct{}
}

func newProcess(t testing.TB) *Process {
	t.Helper()
	// Not t.TempDir, whose parent is closed to the user that PostgreSQL runs as.
	dir, err := os.MkdirTemp("", "kerf-server-") //nolint:usetesting // see above
	must(t, err)
	p := &Process{Addr: "127.0.0.1:" + freePort(), dir: dir}
	t.Cleanup(func() {
		if p.Kill(t); t.Failed() {
			t.Logf("the end of the log of the server at %s:\n%s", p.Addr, p.logEnd())
		}
		must(t, os.RemoveAll(dir))
	})
	return p
}

func (p *Process) port() string { return p.Addr[strings.IndexByte(p.Addr, ':')+1:] }

func (p *Process) logEnd() []byte {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return log[max(0, len(log)-4<<10):]
}

// Restart kills the server if it runs, starts it, and waits until it answers.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Kill(t)
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(t, err)
	defer log.Close()
	cmd, exited := p.command(), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it only ever ends by a signal or by failing to start
	}()
	p.cmd, p.exited = cmd, exited
	for deadline := time.After(patience); p.ready() != nil; {
		select {
		case <-exited:
			t.Fatalf("%s ended as it started", cmd.Path)
		case <-deadline:
			t.Fatalf("%s does not answer: %v", cmd.Path, p.ready())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Kill ends the server with SIGKILL, if it runs.
func (p *Process) Kill(t testing.TB) {
	t.Helper()
	if p.cmd == nil {
		return
	}
	children := p.signal(syscall.SIGKILL)
	<-p.exited
	p.cmd = nil
	harness.Await(t, "the server's children have ended", func() bool { return !anyRuns(children) })
}

// Pause freezes the server. Its connections stay open.
func (p *Process) Pause(testing.TB) { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume(testing.TB) { p.signal(syscall.SIGCONT) }

// signal signals the server and returns its children, which it signals too.
// PostgreSQL's each lead a process group, so they must be found one by one.
func (p *Process) signal(sig syscall.Signal) (children []string) {
	if p.cmd == nil || p.cmd.Process.Signal(syscall.SIGSTOP) != nil { // it must start no more
		return nil
	}
	pid := strconv.Itoa(p.cmd.Process.Pid)
	list, _ := os.ReadFile(filepath.Join("/proc", pid, "task", pid, "children"))
	children = strings.Fields(string(list))
	for _, child := range children {
		if n, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(n, sig) // it may have ended
		}
	}
	_ = p.cmd.Process.Signal(sig)
	return children
}

func anyRuns(pids []string) bool {
	for _, pid := range pids {
		if stat, err := os.ReadFile(filepath.Join("/proc", pid, "stat")); err == nil && !strings.Contains(string(stat), ") Z ") {
			return true
		}
	}
	return false
}

// program prepares a program that ends with this process at the latest.
func (p *Process) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...) //nolint:noctx // Kill ends it
	cmd.Dir = p.dir
	harness.DieWithParent(cmd)
	return cmd
}

// installed returns a path in the folder of installed servers.
func installed(t testing.TB, path string) string {
	t.Helper()
	dir := os.Getenv("KERF_SERVERS")
	if dir == "" {
		dir = filepath.Join(harness.Root(t), ".cache", "servers")
	}
	path = filepath.Join(dir, path)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run scripts/install-servers.sh", err)
	}
	return path
}

// freePort returns one below those that the system hands out, so that nothing takes it while its server is down.
func freePort() string {
	for {
		port := strconv.Itoa(12000 + mathrand.IntN(20000))
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil { //nolint:noctx // it cannot block
			_ = l.Close()
			return port
		}
	}
}

func newName() string { return "kerf" + strings.ToLower(rand.Text()[:12]) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
