package spool

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Spool {
	s, err := Open(dir, 1<<20, slog.New(slog.DiscardHandler))
	must(t, err)
	return s
}

// crash lets go of the directory without saving anything.
func crash(t *testing.T, s *Spool) *Spool {
	must(t, s.lock.Close())
	return open(t, s.dir)
}

// fill makes a batch of each line, with the line as the position too.
func fill(t *testing.T, s *Spool, lines ...string) {
	w := NewWriter(s, 1, 100)
	for _, line := range lines {
		must(t, w.Write(t.Context(), func(tx *Tx) {
			tx.Add("", entry.Entry{Line: line})
			tx.SetPosition("source", []byte(line))
		}))
	}
	must(t, w.Flush())
}

func next(t *testing.T, s *Spool) (Batch, *ingestv1.PushRequest) {
	batch, err := s.Next(t.Context())
	must(t, err)
	message, err := io.ReadAll(s2.NewReader(bytes.NewReader(batch.Request)))
	request := new(ingestv1.PushRequest)
	must(t, errors.Join(err, proto.Unmarshal(message, request)))
	return batch, request
}

func drain(t *testing.T, s *Spool) (lines []string) {
	for size, _ := s.Size(); size > 0; size, _ = s.Size() {
		batch, request := next(t, s)
		must(t, s.Ack(batch))
		for _, e := range request.GetStreams()[0].GetEntries() {
			lines = append(lines, e.GetLine())
		}
	}
	return lines
}

func TestCrashResendsTheSameRequest(t *testing.T) {
	s := open(t, t.TempDir())
	fill(t, s, "1", "2", "3")
	first, _ := next(t, s)
	must(t, s.Ack(first))
	_, before := next(t, s)
	s = crash(t, s)
	if _, after := next(t, s); !proto.Equal(before, after) || string(s.Positions()["source"]) != "3" {
		t.Errorf("sent %v, then %v, from %q", before, after, s.Positions())
	}
}

func TestDamagedBatchMovesThePositionBack(t *testing.T) {
	s := open(t, t.TempDir())
	fill(t, s, "1", "2", "3")
	data, err := os.ReadFile(s.path(2))
	must(t, errors.Join(err, os.WriteFile(s.path(2), data[:len(data)-1], 0o600)))
	s = crash(t, s)
	if lines := drain(t, s); !slices.Equal(lines, []string{"1", "3"}) {
		t.Errorf("sent %q", lines)
	}
	if position := string(crash(t, s).Positions()["source"]); position != "1" {
		t.Errorf("the position is %q, past the lost batch", position)
	}
}

func TestEveryPrefixOfThePositionsIsAnEarlierState(t *testing.T) {
	s := open(t, t.TempDir())
	fill(t, s, "1", "2", "3")
	drain(t, s)
	data, err := os.ReadFile(s.acked.path)
	must(t, err)
	var states []string
	for n := range len(data) + 1 {
		must(t, os.WriteFile(s.acked.path, data[:n], 0o600))
		l, _ := readLedger(s.acked.path)
		states = append(states, string(l.positions["source"]))
	}
	if states = slices.Compact(states); !slices.Equal(states, []string{"", "1", "2", "3"}) {
		t.Errorf("states: %q", states)
	}
}

func TestUnwritableBufferLosesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	buffer := filepath.Join(s.dir, "buffer")
	must(t, os.Remove(buffer))
	w := NewWriter(s, 1, 100)
	must(t, w.Write(t.Context(), func(tx *Tx) { tx.Add("", entry.Entry{Line: "1"}) }))
	must(t, w.Write(t.Context(), func(tx *Tx) { tx.Add("", entry.Entry{Line: "2"}) }))
	if !w.failed {
		t.Error("the sources are not held back")
	}
	must(t, os.Mkdir(buffer, 0o700))
	must(t, w.Write(t.Context(), func(tx *Tx) { tx.Add("", entry.Entry{Line: "3"}) }))
	must(t, w.Flush())
	if lines := drain(t, s); !slices.Equal(lines, []string{"1", "2", "3"}) {
		t.Errorf("sent %q", lines)
	}
}

func TestOneAgentForEachDirectory(t *testing.T) {
	s := open(t, t.TempDir())
	if _, err := Open(s.dir, 1, s.log); !errors.Is(err, vfs.ErrLocked) {
		t.Errorf("got %v", err)
	}
	must(t, s.Close())
}

func TestRequestEncoding(t *testing.T) {
	s := open(t, t.TempDir())
	w, a, b := NewWriter(s, 1, 9), labels.FromStrings("app", "a"), labels.FromStrings("app", "b\xff")
	must(t, w.Write(t.Context(), func(tx *Tx) {
		tx.Add(a, entry.Entry{Time: -1, Line: "\xff", Metadata: labels.FromStrings("k", "v")})
		tx.Add(b, entry.Entry{Time: 1e18 + 1, Line: "b"})
		tx.Add(a, entry.Entry{Line: strings.Repeat("é", 5)})
	}))
	must(t, w.Flush())
	_, request := next(t, s)
	streams := request.GetStreams()
	if len(streams) != 2 || streams[1].GetLabels()["app"] != "b\uFFFD" || streams[1].GetEntries()[0].GetTime().AsTime().UnixNano() != 1e18+1 {
		t.Fatalf("got %v", request)
	}
	e := streams[0].GetEntries()
	if len(e) != 3 || e[0].GetTime().CheckValid() != nil || e[0].GetTime().AsTime().UnixNano() != -1 || string(e[0].GetLineBytes()) != "\xff" ||
		!maps.Equal(e[0].GetMetadata(), map[string]string{"k": "v"}) || e[1].GetLine() != "éééé" || e[2].GetLine() != "é" {
		t.Errorf("got %v", e)
	}
}

func FuzzDecodeBatch(f *testing.F) {
	valid, _ := writeBatch(nil, filepath.Join(f.TempDir(), "batch"), Batch{Request: []byte("request"), sequence: 1})
	f.Add(valid)
	f.Fuzz(func(t *testing.T, data []byte) {
		if batch, err := decodeBatch(data); err == nil && !bytes.HasSuffix(data, batch.Request) {
			t.Errorf("the request %q is not from the file", batch.Request)
		}
	})
}
