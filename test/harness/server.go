package harness

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/wire"
)

// patience bounds every wait. It is long because only a hang should reach it.
const patience = 2 * time.Minute

// A Server is one `kerf serve`, which keeps its address and data across restarts.
type Server struct {
	Client
	// Addr is its host:port.
	Addr    string
	DataDir string

	args    []string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start runs a server with the given extra flags on a free loopback port and an
// empty data folder, and waits until it is ready. It is killed when the test
// ends, and its log is shown if the test has failed.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{
		Client: Client{t: t, HTTP: wire.Client(wire.ClientConfig{})},
		Addr:   "127.0.0.1:0", DataDir: filepath.Join(dir, "data"), args: flags, logPath: filepath.Join(dir, "log"),
	}
	t.Cleanup(func() {
		s.Kill()
		log := s.Log()
		if _, report, raced := strings.Cut(log, "WARNING: DATA RACE"); raced {
			t.Errorf("the server has a data race:%.8000s", report)
		} else if t.Failed() {
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-8<<10):])
		}
	})
	s.Restart()
	return s
}

var listening = regexp.MustCompile(`listening on http://([0-9.]+:[0-9]+)[\s,]`)

// Restart stops the server if it runs, starts it again, and waits until it is ready.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	log, err := os.OpenFile(s.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(s.t, err)
	defer log.Close()
	earlier := len(s.Log())

	cmd := Command(s.t, Binary(s.t, "kerf"), append([]string{"serve", "--data-dir", s.DataDir, "--listen", s.Addr}, s.args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	must(s.t, cmd.Start())
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reads the exit code
		close(exited)
	}()

	Await(s.t, "the server to be ready", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("the server ended while starting: %s", cmd.ProcessState)
		default:
		}
		found := listening.FindStringSubmatch(s.Log()[earlier:])
		if found == nil {
			return false
		}
		s.Addr, s.URL = found[1], "http://"+found[1]
		return s.Get("/ready", nil).Status == http.StatusOK
	})
}

// Stop ends the server with SIGTERM, and requires a clean exit.
func (s *Server) Stop() {
	s.t.Helper()
	if state := s.signal(syscall.SIGTERM); state != nil && !state.Success() {
		s.t.Fatalf("the server did not stop cleanly: %s", state)
	}
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() { s.signal(syscall.SIGKILL) }

// signal returns how the process ended, or nil if none had been started.
func (s *Server) signal(sig syscall.Signal) *os.ProcessState {
	s.t.Helper()
	cmd := s.cmd
	if cmd == nil {
		return nil
	}
	s.cmd = nil
	s.HTTP.CloseIdleConnections()
	_ = cmd.Process.Signal(sig) // fails only if it has ended already
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = cmd.Process.Signal(syscall.SIGQUIT) // puts its stacks in the log
		<-s.exited
	}
	return cmd.ProcessState
}

// PID returns the running server's process id.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Log returns all that the server has printed, over all its runs.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath) // absent until the first start
	return string(text)
}

// AtEachMoment calls check three times, with what was pushed being in the head,
// then replayed from the journal after a crash, then in stripes after a restart.
func (s *Server) AtEachMoment(check func(moment string)) {
	s.t.Helper()
	check("at once")
	s.Kill()
	s.Restart()
	check("after kill -9")
	s.Flush()
	s.Restart()
	check("after a flush and a restart")
}

// Await polls until done reports true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
