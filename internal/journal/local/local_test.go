package local

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/journaltest"
	"github.com/kerflog/kerf/internal/vfs"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

const firstSegment = "/j/0/00000000000000000000.log"

var start journal.Position

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, fsys vfs.FS, dir string, opts Options) *Journal {
	t.Helper()
	j, err := Open(fsys, dir, opts)
	check(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func tryAppend(t *testing.T, j *Journal, value string) error {
	_, err := j.Append(t.Context(), []journal.Record{{Value: []byte(value)}})
	return err
}

func edit(t *testing.T, fsys vfs.FS, name string, change func([]byte) []byte) {
	t.Helper()
	data, err := vfs.ReadFile(fsys, name)
	check(t, err)
	check(t, vfs.WriteFile(fsys, name, change(data)))
}

func TestSuite(t *testing.T) {
	t.Run("disk", func(t *testing.T) {
		journaltest.Run(t, func(t *testing.T) journal.Journal {
			return open(t, vfs.OS{}, t.TempDir()+"/a/b", Options{Partitions: journaltest.Partitions})
		})
	})
	t.Run("tiny segments", func(t *testing.T) {
		journaltest.Run(t, func(t *testing.T) journal.Journal {
			return open(t, memfs.New(), "/j", Options{Partitions: journaltest.Partitions, SegmentBytes: 1})
		})
	})
}

func TestOneProcessAtATime(t *testing.T) {
	dir := t.TempDir()
	first := open(t, vfs.OS{}, dir, Options{})
	if _, err := Open(vfs.OS{}, dir, Options{}); !errors.Is(err, vfs.ErrLocked) {
		t.Fatalf("a second Open gave %v", err)
	}
	check(t, first.Close())
	open(t, vfs.OS{}, dir, Options{})
}

func TestTornTailIsCutAndReported(t *testing.T) {
	for cut := 1; cut < headerBytes+len("third"); cut++ {
		fsys := memfs.New()
		journaltest.Append(t, open(t, fsys, "/j", Options{}), 0, "first", "second", "third")
		fsys = fsys.Kill()
		edit(t, fsys, firstSegment, func(data []byte) []byte { return data[:len(data)-cut] })
		for restart := range 2 {
			var log bytes.Buffer
			j := open(t, fsys, "/j", Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			if reported := strings.Contains(log.String(), "torn"); reported != (restart == 0) {
				t.Fatalf("start %d after a cut of %d bytes logged %q", restart, cut, log.String())
			}
			journaltest.WantValues(t, j, 0, start, "first", "second")
			check(t, j.Close())
		}
	}
}

func TestDamageCostsOnlyItsRecord(t *testing.T) {
	// The damaged record holds a frame of another journal, which must not be believed.
	impostor := newFrame([]byte("impostor"))
	newCodec("other").stamp(impostor, 1, time.Now())
	for at := range headerBytes + len(impostor) {
		fsys := memfs.New()
		journaltest.Append(t, open(t, fsys, "/j", Options{}), 0, "a", string(impostor), "c")
		fsys = fsys.Kill()
		edit(t, fsys, firstSegment, func(data []byte) []byte {
			data[headerBytes+len("a")+at] ^= 0x10
			return data
		})
		var log bytes.Buffer
		journaltest.WantValues(t, open(t, fsys, "/j", Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}), 0, start, "a", "c")
		if !strings.Contains(log.String(), "records=1") {
			t.Fatalf("damage at byte %d logged %q", at, log.String())
		}
	}
}

func TestReadingPastALostEndTakesTheNewRecords(t *testing.T) {
	fsys := memfs.New()
	j := open(t, fsys, "/j", Options{})
	journaltest.Append(t, j, 0, "a", "b", "c")
	committed := j.ends()[0]
	fsys = fsys.Kill()
	edit(t, fsys, firstSegment, func(data []byte) []byte { return data[:headerBytes+1] })
	j = open(t, fsys, "/j", Options{})
	journaltest.Append(t, j, 0, "new")
	journaltest.WantValues(t, j, 0, committed, "new")
}

func TestSegmentsWithoutTheirTopicAreLeftAlone(t *testing.T) {
	fsys := memfs.New()
	journaltest.Append(t, open(t, fsys, "/j", Options{}), 0, "a")
	fsys = fsys.Kill()
	check(t, fsys.Remove("/j/topic"))
	if _, err := Open(fsys, "/j", Options{}); fault.KindOf(err) != fault.Corrupt || fsys.Used("/j/0") == 0 {
		t.Fatalf("Open gave %v and left %d bytes", err, fsys.Used("/j/0"))
	}
}

func TestTrimEmptiesTheDirectory(t *testing.T) {
	fsys := memfs.New()
	j := open(t, fsys, "/j", Options{SegmentBytes: 100})
	for range 20 {
		journaltest.Append(t, j, 0, "a record")
	}
	end := j.ends()[0]
	check(t, j.Trim(t.Context(), 0, end))
	if used := fsys.Used("/j/0"); used != 0 {
		t.Errorf("%d bytes are left", used)
	}
	if got := open(t, fsys.Crash(rand.New(rand.NewPCG(1, 1))), "/j", Options{}).ends()[0]; got != end {
		t.Errorf("the end moved from %v to %v", end, got)
	}
}

func TestWritingResumesWhenSpaceReturns(t *testing.T) {
	fsys := memfs.New()
	j := open(t, fsys, "/j", Options{})
	journaltest.Append(t, j, 0, "before")
	fsys.SetCapacity(fsys.Used("/") + 10)
	if err := tryAppend(t, j, "refused"); fault.KindOf(err) != fault.Unavailable {
		t.Fatalf("an append to a full disk gave %v", err)
	}
	journaltest.WantValues(t, j, 0, start, "before")
	fsys.SetCapacity(1 << 20)
	journaltest.Append(t, j, 0, "after")
	journaltest.WantValues(t, open(t, fsys.Kill(), "/j", Options{}), 0, start, "before", "after")
}

func TestAppendsWaitForALaggingReader(t *testing.T) {
	j := open(t, memfs.New(), "/j", Options{MaxLagBytes: 1, MaxLagWait: 10 * time.Millisecond})
	journaltest.Append(t, j, 0, "a")
	if err := tryAppend(t, j, "refused"); fault.KindOf(err) != fault.Unavailable {
		t.Fatalf("an append past the lag limit gave %v", err)
	}
	journaltest.WantValues(t, j, 0, start, "a")
	journaltest.Append(t, j, 0, "b")
	journaltest.WantValues(t, j, 0, start, "a", "b")
}

// Any operation may fail, and the machine may stop at any time. What was
// acknowledged and not trimmed must stay at its offset.
func TestFaultsAndCrashesKeepWhatWasAcknowledged(t *testing.T) {
	for seed := range uint64(200) {
		rng, fsys := rand.New(rand.NewPCG(seed, 0)), memfs.New()
		acked := map[int64]string{}
		var committed journal.Position
		for life := range 6 {
			j := open(t, fsys, "/j", Options{SegmentBytes: 150})
			values, offsets := journaltest.Read(t, j, 0, committed)
			for offset, want := range acked {
				if i := slices.Index(offsets, offset); offset >= committed.Offset && (i < 0 || values[i] != want) {
					t.Fatalf("seed %d: offset %d lost %q; found %q at %v", seed, offset, want, values, offsets)
				}
			}
			fsys.Inject(func(memfs.Op, string) error {
				return []error{memfs.ErrCrashed, errors.New("I/O error"), errors.New("I/O error"), nil}[min(rng.IntN(25), 3)]
			})
			for i := range 15 {
				value := fmt.Sprint(life, "/", i, strings.Repeat("x", rng.IntN(40)))
				if offsets, err := j.Append(t.Context(), []journal.Record{{Value: []byte(value)}}); err == nil {
					if offsets[0] < committed.Offset || acked[offsets[0]] != "" {
						t.Fatalf("seed %d: offset %d was given out twice", seed, offsets[0])
					}
					acked[offsets[0]] = value
				}
				if rng.IntN(8) == 0 {
					committed = j.ends()[0]
					_ = j.Trim(t.Context(), 0, committed)
				}
			}
			if rng.IntN(3) == 0 {
				fsys = fsys.Kill()
			} else {
				fsys = fsys.Crash(rng)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	c := newCodec("topic")
	frame := newFrame([]byte("value"))
	c.stamp(frame, 0, time.Unix(1, 0))
	f.Add(slices.Concat(frame[:20], frame, []byte(frameMagic)))
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, end := c.parse(data, 0)
		if again, _ := c.parse(data[:end], 0); len(again) != len(messages) {
			t.Fatalf("%d records became %d when the tail was cut", len(messages), len(again))
		}
	})
}
