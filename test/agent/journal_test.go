//go:build external

package agent

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kerflog/kerf/test/harness"
)

const journalConfig = `
scrape_configs:
  - job_name: journal
    journal: {path: DIR/journal, max_age: 1h, matches: _TRANSPORT=stdout, labels: {service_name: system}}
    relabel_configs:
      - {source_labels: [__journal__systemd_unit], target_label: unit}
      - {source_labels: [__journal_priority_keyword], target_label: priority}
`

func TestJournal(t *testing.T) {
	dir, server := t.TempDir(), harness.Start(t)
	must(t, os.Mkdir(filepath.Join(dir, "journal"), 0o700))
	// systemd's own importer writes real journal files, with no journald running.
	record := func(age time.Duration, transport, message string) {
		at := time.Now().Add(-age).UnixMicro()
		cmd := harness.Command(t, "/lib/systemd/systemd-journal-remote", "--output", filepath.Join(dir, "journal", "test.journal"), "-")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(
			"__REALTIME_TIMESTAMP=%d\n__MONOTONIC_TIMESTAMP=%[1]d\n_BOOT_ID=%032d\n_TRANSPORT=%s\n_SYSTEMD_UNIT=web.service\nPRIORITY=4\nMESSAGE\n%s%s\n\n",
			at, 1, transport, binary.LittleEndian.AppendUint64(nil, uint64(len(message))), message))
		harness.Output(t, cmd)
	}
	const query = `{service_name="system", unit="web.service", priority="warning"}`
	record(2*time.Hour, "stdout", "too old")
	record(0, "stdout", "one")
	record(0, "kernel", "not matched")
	args := agentArgs(t, dir, server.URL, journalConfig)
	agent := start(t, harness.Binary(t, "kerf-agent"), args...)
	await(t, server, query, "one")
	record(0, "stdout", "two\nlines")
	await(t, server, query, "one", "two\nlines")

	agent.stop(syscall.SIGKILL)
	record(0, "stdout", "three")
	start(t, harness.Binary(t, "kerf-agent"), args...)
	await(t, server, query, "one", "two\nlines", "three")
}
