package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

// A server is one system under test, running as a child process on loopback.
type server struct {
	dialect
	url string
	cmd *exec.Cmd
}

// startServer runs command with {dir} and {port} filled in, and waits until it is ready.
func startServer(d dialect, command, dir string) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	listener.Close()
	log, err := os.OpenFile(dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command("sh", "-c", "exec "+strings.NewReplacer("{dir}", `"$1"`, "{port}", port).Replace(command), "sh", dir)
	cmd.Stdout, cmd.Stderr = log, log
	harness.DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &server{dialect: d, url: "http://127.0.0.1:" + port, cmd: cmd}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := s.call(http.MethodGet, d.readyPath, nil, nil); err == nil {
			return s, nil
		}
	}
	s.stop()
	printed, _ := os.ReadFile(log.Name())
	return nil, fmt.Errorf("not ready after a minute; it printed:\n%s", printed[max(0, len(printed)-2000):])
}

// stop ends the server gracefully and returns the CPU time of its whole life.
func (s *server) stop() time.Duration {
	if s.cmd.ProcessState == nil {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		killer := time.AfterFunc(2*time.Minute, func() { _ = s.cmd.Process.Kill() })
		defer killer.Stop()
		_ = s.cmd.Wait()
	}
	return s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()
}

// settle waits until background work (merging, indexing) has left the server idle for three seconds.
func (s *server) settle() {
	const idleTicks = 15 // 5% of one core
	before := s.cpuTicks()
	for range 200 {
		time.Sleep(3 * time.Second)
		now := s.cpuTicks()
		if now-before < idleTicks {
			return
		}
		before = now
	}
}

func (s *server) cpuTicks() int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return user + system
}

// watchMemory samples anonymous resident memory (mapped files are page cache, and
// are left out) until the returned function is called, which gives the peak in MB.
func (s *server) watchMemory() (peakMB func() float64) {
	done, peak := make(chan struct{}), make(chan float64)
	go func() {
		most := 0.0
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
			_, rest, _ := strings.Cut(string(status), "RssAnon:")
			var kb float64
			_, _ = fmt.Sscan(rest, &kb)
			most = max(most, kb*1024/1e6)
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() float64 { close(done); return <-peak }
}

// diskMB adds up the files under dir, counting hard links once.
func diskMB(dir string) (float64, error) {
	var total int64
	seen := map[uint64]bool{}
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if inode := info.Sys().(*syscall.Stat_t).Ino; !seen[inode] {
			seen[inode] = true
			total += info.Size()
		}
		return nil
	})
	if total == 0 {
		err = errors.Join(err, errors.New("the server stored nothing under {dir}"))
	}
	return float64(total) / 1e6, err
}
