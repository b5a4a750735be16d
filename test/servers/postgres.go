package servers

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// A PostgresServer is a PostgreSQL server that trusts every connection.
type PostgresServer struct{ *Process }

// Postgres starts a server.
func Postgres(t testing.TB) PostgresServer {
	t.Helper()
	s, bin := PostgresServer{newProcess(t)}, postgresFolder(t)
	owner := s.unprivileged(t)
	run := func(name string, args ...string) *exec.Cmd {
		cmd := s.program(filepath.Join(bin, name), args...)
		if owner != nil {
			cmd.SysProcAttr.Credential = owner
		}
		return cmd
	}
	if out, err := run("initdb", "-D", "data", "-U", "kerf", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.command = func() *exec.Cmd {
		// The lock file names a process that was killed, but may not have been reaped.
		_ = os.Remove(filepath.Join(s.dir, "data", "postmaster.pid"))
		// A killed server leaves its writes with the system, so syncing would only cost time.
		return run("postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port(), "-k", "", "-c", "fsync=off",
			"-c", "max_connections=200", "-c", "shared_buffers=32MB", "-c", "dynamic_shared_memory_type=mmap")
	}
	s.ready = func() error { return s.exec("SELECT 1") }
	s.Restart(t)
	return s
}

// postgresFolder finds the server's programs, which Debian keeps off the PATH.
func postgresFolder(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		t.Fatal("PostgreSQL is not installed: run scripts/install-servers.sh")
	}
	return filepath.Dir(found[len(found)-1])
}

// unprivileged gives the folder to another user if this one is root, as which
// PostgreSQL does not run. Otherwise it returns nil.
func (s PostgresServer) unprivileged(t testing.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	must(t, err)
	must(t, os.Chown(s.dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (s PostgresServer) url(database string) string {
	return "postgres://kerf@" + s.Addr + "/" + database + "?sslmode=disable"
}

func (s PostgresServer) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// NewDatabase returns the URL of an empty database.
func (s PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	name := newName()
	must(t, s.exec("CREATE DATABASE "+name))
	return s.url(name)
}
