package follow

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/services/agent/internal/charset"
	"github.com/kerflog/kerf/services/agent/internal/pipeline"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// A bench drives a follower tick by tick, on a clock of its own.
type bench struct {
	*testing.T
	dir, stateDir, glob string
	live                string // the name that rotate rotates
	now                 time.Time
	writes              int
	spool               *spool.Spool
	out                 *spool.Writer
	f                   *Follower
	got                 strings.Builder
}

func newBench(t *testing.T, glob string) *bench {
	t.Parallel()
	b := &bench{T: t, dir: t.TempDir(), stateDir: t.TempDir(), glob: glob, live: "web.log", now: time.Now()}
	b.start()
	t.Cleanup(b.crash)
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) start() {
	log := slog.New(slog.NewTextHandler(b.Output(), nil))
	var err error
	b.spool, err = spool.Open(b.stateDir, 1<<30, log)
	b.must(err)
	b.out = spool.NewWriter(b.spool, 1<<30, 1<<30)
	p, err := pipeline.Compile(nil, log)
	b.must(err)
	b.f = New(b.spool, b.out, Imported{}, log)
	b.f.SetTargets(0, []Target{{Pattern: b.path(b.glob), Pipeline: p}})
}

// crash loses whatever was not collected.
func (b *bench) crash() {
	b.f.close()
	b.must(b.spool.Close())
}

func (b *bench) restart() {
	b.crash()
	b.start()
}

func (b *bench) tick(d time.Duration) {
	b.now = b.now.Add(d)
	b.f.poll(b.Context(), b.now)
	for more := true; more; {
		more = b.f.readBusy(b.Context(), func() time.Time { return b.now })
	}
}

// collect acknowledges everything that was read.
func (b *bench) collect() {
	b.must(b.out.Flush())
	for size, _ := b.spool.Size(); size > 0; size, _ = b.spool.Size() {
		batch, err := b.spool.Next(context.Background())
		b.must(err)
		message, err := io.ReadAll(s2.NewReader(bytes.NewReader(batch.Request)))
		var request ingestv1.PushRequest
		b.must(errors.Join(err, proto.Unmarshal(message, &request), b.spool.Ack(batch)))
		for _, s := range request.GetStreams() {
			for _, e := range s.GetEntries() {
				b.got.WriteString(e.GetLine() + "\n")
			}
		}
	}
}

func (b *bench) want(text string) {
	b.Helper()
	for range 3 {
		b.tick(tickInterval)
	}
	b.collect()
	if got := b.got.String(); got != text {
		at := 0
		for at < min(len(got), len(text)) && got[at] == text[at] {
			at++
		}
		at = max(at-30, 0)
		b.Fatalf("from byte %d got %.100q, want %.100q", at, got[at:], text[at:])
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// append dates the file too: a test writes faster than the file system's clock ticks.
func (b *bench) append(name, text string) {
	b.Helper()
	b.must(os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	f, err := os.OpenFile(b.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	b.must(err)
	_, err = f.WriteString(text)
	b.writes++
	b.must(errors.Join(err, f.Close(), os.Chtimes(b.path(name), time.Time{}, b.now.Add(time.Duration(b.writes)))))
}

func (b *bench) read(name string) string {
	data, err := os.ReadFile(b.path(name))
	b.must(err)
	return string(data)
}

func (b *bench) rename(from, to string) { b.must(os.Rename(b.path(from), b.path(to))) }

func gzipped(text string) string {
	var buf strings.Builder
	w, _ := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return buf.String()
}

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	return text.String()
}

// rotate does as logrotate does, and calls pause between its steps.
func (b *bench) rotate(generations int, copyTruncate, compress bool, pause func()) {
	for n := generations; n >= 1; n-- {
		for _, suffix := range []string{"", ".gz"} {
			if os.Rename(b.path(fmt.Sprint(b.live, ".", n, suffix)), b.path(fmt.Sprint(b.live, ".", n+1, suffix))) == nil {
				pause()
			}
		}
	}
	inSteps := func(name, text string) {
		for _, part := range []string{"", text[:len(text)/2], text[len(text)/2:]} {
			b.append(name, part)
			pause()
		}
	}
	if copyTruncate {
		inSteps(b.live+".1", b.read(b.live))
		b.must(os.Truncate(b.path(b.live), 0))
	} else {
		b.rename(b.live, b.live+".1")
		pause()
		b.append(b.live, "")
	}
	if pause(); compress {
		inSteps(b.live+".1.gz", gzipped(b.read(b.live+".1")))
		b.must(os.Remove(b.path(b.live + ".1")))
	}
}

func TestRandomRotation(t *testing.T) {
	for seed := range uint64(64) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			// A log's own name may look like a generation's.
			live := []string{"web.log", "web.log", "10.0.0.1.log", "web-2024-01-31.log"}[seed/16]
			b := newBench(t, []string{live, live + "*", "*.log", "*.log*"}[seed%2+seed/4%2*2])
			b.live = live
			b.append(b.live, "line 1\n")
			b.want("line 1\n")
			alertness := []int{4, 30}[seed/2%2]
			pause := func() {
				if rng.IntN(alertness) == 0 {
					b.tick(tickInterval / 10)
				}
				switch rng.IntN(60) {
				case 0:
					b.collect()
				case 1:
					b.restart()
				}
			}
			last := 1
			for generations := range 12 {
				for range rng.IntN(4) {
					n := 1 + rng.IntN([]int{3, 200, 5000}[rng.IntN(3)])
					text := numbered(last+1, last+n)
					cut := rng.IntN(len(text))
					b.append(b.live, text[:cut])
					pause()
					b.append(b.live, text[cut:])
					pause()
					last += n
				}
				b.rotate(generations, rng.IntN(2) == 0, rng.IntN(2) == 0, pause)
			}
			b.want(numbered(1, last))
			b.restart()
			b.tick(time.Hour)
			b.want(numbered(1, last))
		})
	}
}

func TestNumberedLogsKeepTheirOwnTargets(t *testing.T) {
	b := newBench(t, "worker.1.log")
	first := b.f.targets[0][0]
	second := Target{Pattern: b.path("worker.2.log"), Pipeline: first.Pipeline}
	second.Charset, _ = charset.Named("windows-1252")
	b.f.SetTargets(1, []Target{second})
	b.append("worker.1.log", "one\n")
	b.want("one\n")
	b.append("worker.2.log", "caf\xe9\n")
	b.append("worker.3.log", "not asked for\n")
	b.want("one\ncafé\n")
}

func TestCopiedThenCompressedWhileStopped(t *testing.T) {
	b := newBench(t, "web.log")
	b.append("web.log", "one\n")
	b.want("one\n")
	b.crash()
	b.append("web.log", "two\n")
	b.rotate(0, true, false, func() {})
	b.append("web.log", "three\n")
	b.rotate(1, false, true, func() {})
	b.start()
	b.want("one\ntwo\nthree\n")
}

func TestShortHeadMatchesAfterTruncation(t *testing.T) {
	b := newBench(t, "web.log")
	b.append("web.log", "line")
	b.want("")
	b.append("web.log", " 1\n")
	b.rotate(0, true, false, func() {})
	b.append("web.log", "line 2\n")
	b.want(numbered(1, 2))
}

func TestLinesReadBetweenCopyAndTruncate(t *testing.T) {
	b := newBench(t, "web.log*")
	b.append("web.log", numbered(1, 60))
	b.append("web.log.1", numbered(1, 50))
	b.want(numbered(1, 60))
	b.must(os.Truncate(b.path("web.log"), 0))
	b.append("web.log", numbered(61, 70))
	b.tick(time.Hour)
	b.want(numbered(1, 70))
}

func TestLookalikeIsReadAfterAll(t *testing.T) {
	b := newBench(t, "web.log*")
	b.append("web.log", "same\n")
	b.append("web.log.1", "same\n")
	b.want("same\n")
	b.tick(copyGrace)
	b.want("same\nsame\n")
}

func TestHoleAfterTruncation(t *testing.T) {
	b := newBench(t, "web.log")
	b.append("web.log", numbered(1, 9))
	b.want(numbered(1, 9))
	b.must(os.WriteFile(b.path("web.log"), []byte(strings.Repeat("\x00", 63)+"line 10\n"), 0o600))
	b.want(numbered(1, 10))
}

func TestGenerationsFromBeforeTheStart(t *testing.T) {
	for glob, want := range map[string]string{"web.log": "new\n", "web.log*": "oldest\nold\nnew\n"} {
		t.Run(glob, func(t *testing.T) {
			b := newBench(t, glob)
			b.now = b.now.Add(-time.Hour)
			b.append("web.log.2.gz", gzipped("oldest"))
			b.append("web.log.1", "old\n")
			b.append("web.log", "new\n")
			b.want(want)
		})
	}
}

func TestMovedFiles(t *testing.T) {
	for _, to := range []string{"web.old", "other.log", "archive/web.log"} {
		t.Run(to, func(t *testing.T) {
			b := newBench(t, "**/*.log")
			b.append("archive/README", "")
			b.append("web.log", "one\n")
			b.want("one\n")
			b.crash()
			b.append("web.log", "two\n")
			b.rename("web.log", to)
			b.start()
			b.want("one\ntwo\n")
			b.append("web.log", "three\n")
			b.want("one\ntwo\nthree\n")
		})
	}
}

func TestLinksAreOneFile(t *testing.T) {
	b := newBench(t, "*.log")
	b.append("day1.log", "one\n")
	b.must(os.Symlink("day1.log", b.path("current.log")))
	b.want("one\n")
	b.append("day1.log", "two\n")
	b.append("day2.log", "")
	b.must(errors.Join(os.Remove(b.path("current.log")), os.Symlink("day2.log", b.path("current.log"))))
	b.want("one\ntwo\n")
	b.append("day2.log", "three\n")
	b.want("one\ntwo\nthree\n")
	b.restart()
	b.want("one\ntwo\nthree\n")
}

func TestDeletedFileIsDrainedThenForgotten(t *testing.T) {
	b := newBench(t, "*/*.log")
	b.append("pod/0.log", "one\n")
	b.want("one\n")
	b.append("pod/0.log", "two\n")
	b.must(os.RemoveAll(b.path("pod")))
	b.want("one\ntwo\n")
	for range 5 {
		b.tick(forgetVanished)
	}
	b.collect()
	if b.f.descriptors != 0 || len(b.f.dirs) != 0 || len(b.f.owners) != 0 {
		t.Errorf("left: %d descriptors, %d directories, %d files", b.f.descriptors, len(b.f.dirs), len(b.f.owners))
	}
	if b.restart(); len(b.spool.Positions()) != 0 {
		t.Errorf("positions left: %q", b.spool.Positions())
	}
}

func TestLastLineWithoutEnding(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell whether a file has a writer")
	}
	b := newBench(t, "*.log")
	writer, err := os.Create(b.path("web.log"))
	b.must(err)
	b.append("web.log", "one\nhalf")
	b.want("one\n")
	b.tick(time.Hour)
	b.want("one\n")
	b.append("web.log", " and half")
	b.must(writer.Close())
	b.want("one\n")
	b.tick(unknownPatience)
	b.want("one\nhalf and half\n")
}

func TestLongLines(t *testing.T) {
	b := newBench(t, "*.log")
	long, tooLong := strings.Repeat("a", 3*chunkBytes), "a"+strings.Repeat("é", charset.MaxLineBytes/2)
	b.append("web.log", long+"\n"+tooLong+"\n")
	b.want(long + "\n" + tooLong[:len(tooLong)-2] + "\né\n")
}

func TestFewDescriptors(t *testing.T) {
	b := newBench(t, "*.log")
	b.f.maxDescriptors = 3
	for i := range 20 {
		b.append(fmt.Sprint(i, ".log"), "x\n")
	}
	if b.want(strings.Repeat("x\n", 20)); b.f.descriptors > 3 {
		t.Errorf("%d descriptors are open", b.f.descriptors)
	}
}

func TestParseName(t *testing.T) {
	for name, want := range map[string]generation{
		"web.log": {base: "web.log"}, "web-2.log": {base: "web-2.log"}, "0.log": {base: "0.log"}, "v1.2024": {base: "v1.2024"},
		"web.log.gz":                         {base: "web.log"},
		"web.log.12.gz":                      {base: "web.log", number: 12},
		"web.3.log":                          {base: "web.log", number: 3},
		"10.0.0.1.log.2.gz":                  {base: "10.0.0.log", origin: "10.0.0.1.log", number: 3},
		"syslog-20240131":                    {base: "syslog", date: "20240131"},
		"0.log.20240131-101500.gz":           {base: "0.log", date: "20240131-101500"},
		"web-2024-01-31T10-15-00.000.log.gz": {base: "web.log", date: "2024-01-31T10-15-00.000"},
	} {
		if got := parseName(name); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func FuzzParseName(f *testing.F) {
	f.Add("web-2024-01-31.1.log.gz")
	f.Fuzz(func(t *testing.T, name string) {
		if base := parseName(name).base; len(base) > len(name) || base == "" && name != "" {
			t.Errorf("%q has the base %q", name, base)
		}
	})
}

func TestRewrittenLogIsNotItsOwnCopy(t *testing.T) {
	b := newBench(t, "*.log")
	banner := strings.Repeat("=", 2*firstMark) + "\n"
	b.append("web-2024-01-31.log", banner+numbered(1, 500))
	b.want(banner + numbered(1, 500))
	b.must(os.WriteFile(b.path("web-2024-01-31.log"), []byte(banner+"again\n"), 0o600))
	b.want(banner + numbered(1, 500) + banner + "again\n")
}

func TestGenerationWithAWriterKeepsItsLinesWhole(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell whether a file has a writer")
	}
	b := newBench(t, "*.log")
	writer, err := os.Create(b.path("worker.1.log"))
	b.must(err)
	defer writer.Close()
	b.append("worker.1.log", "half")
	b.append("worker.log", "one\n")
	b.want("one\n")
	b.append("worker.1.log", " and half\n")
	b.want("one\nhalf and half\n")
}
