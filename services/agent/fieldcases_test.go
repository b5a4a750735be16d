package agent_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var banner = strings.Repeat("# the same banner at the start of every file, forever and ever #\n", 32)

func TestFieldCaseA1_SameBanner(t *testing.T) {
	r := newRig(t, "*.log")
	r.append("a.log", banner)
	r.start()
	r.want(banner)
	r.append("b.log", banner+"only b\n")
	r.append("a.log", "only a\n")
	r.want(banner+"only a\n", "filename", r.path("a.log"))
	r.finish(banner+"only b\n", "filename", r.path("b.log"))
}

func TestFieldCaseA1_NameAndInodeReused(t *testing.T) {
	r := newRig(t, "*.log")
	texts := []string{banner, banner + numbered(1, 20), banner + numbered(21, 90)}
	r.append("a.log", texts[0])
	r.start()
	r.finish(texts[0])

	// Most file systems hand out the freed inode again.
	r.must(os.Remove(r.path("a.log")))
	r.append("a.log", texts[1])
	r.start()
	r.finish(texts[0] + texts[1])

	// This keeps it on all.
	r.must(os.WriteFile(r.path("a.log"), []byte(texts[2]), 0o600))
	r.start()
	r.finish(strings.Join(texts, ""))
}

func TestFieldCaseA2_CopyTruncate(t *testing.T) {
	for _, glob := range []string{"web.log*", "web.log"} {
		for _, agent := range []string{"running", "stopped"} {
			t.Run(glob+" "+agent, func(t *testing.T) {
				r := newRig(t, glob)
				r.append("web.log", numbered(1, 50))
				r.start()
				if r.want(numbered(1, 50)); agent == "stopped" {
					r.stop()
				}
				r.append("web.log", numbered(51, 55))
				r.append("web.log.1", numbered(1, 55))
				r.must(os.Truncate(r.path("web.log"), 0))
				if r.append("web.log", numbered(56, 200)); agent == "stopped" {
					r.start()
				}
				r.finish(numbered(1, 200), "filename", r.path("web.log"))
				r.want(numbered(1, 200))
			})
		}
	}
}

func TestFieldCaseA3_CRIPartialLines(t *testing.T) {
	for _, between := range []string{"nothing", "rotate", "restart", "rotate and restart"} {
		t.Run(between, func(t *testing.T) {
			r := newRig(t)
			r.stages("[cri: {}]")
			r.append("0.log", "2024-05-01T10:00:00.1Z stdout P pay\n2024-05-01T10:00:00.2Z stderr F oops\n")
			r.start()
			r.want("oops\n")
			if strings.Contains(between, "restart") {
				r.stop()
			}
			if strings.Contains(between, "rotate") {
				r.must(os.Rename(r.path("0.log"), r.path("0.log.20240501-100000")))
			}
			r.append("0.log", "2024-05-01T10:00:00.3Z stdout F ment ok\n")
			if strings.Contains(between, "restart") {
				r.start()
			}
			r.finish("payment ok\n", "stream", "stdout")
			r.want("oops\n", "stream", "stderr")
			if nanos := r.received()[1].GetTime().GetNanos(); nanos != 1e8 {
				t.Errorf("the joined line has nanos %d, not its first part's", nanos)
			}
		})
	}
}

func TestFieldCaseA4_LastMultilineRecord(t *testing.T) {
	const trace = "ERROR boom\n\tat a\n\tat b\n\tat c\n\tat d\n\tat e\n"
	for _, name := range []string{"quiet", "restart"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if name == "restart" {
				r.stages(`[multiline: {firstline: '^\S', max_wait_time: 1h}]`)
				r.append("a.log", "INFO fine\n"+trace[:17])
				r.start()
				r.finish("INFO fine\n")
				r.append("a.log", trace[17:])
			} else {
				r.append("a.log", "INFO fine\n"+trace)
			}
			r.stages(`[multiline: {firstline: '^\S', max_wait_time: 200ms}]`)
			r.start()
			r.finish("INFO fine\n" + trace)
			if n := len(r.received()); n != 2 {
				t.Errorf("%d entries, want 2", n)
			}
		})
	}
}

func TestFieldCaseA5_UTF16(t *testing.T) {
	// U+0A0A and U+0100 hold the bytes of a line feed, and the emoji is a surrogate pair.
	const text = "first é\r\nਊĀ second\r\nthird 😀\r\nfourth\r\n"
	for name, bom := range map[string]unicode.BOMPolicy{"marked": unicode.UseBOM, "configured": unicode.IgnoreBOM} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "*.log")
			if name == "configured" {
				r.job("*.log", "encoding: UTF-16LE")
			}
			raw, err := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
			r.must(err)
			midCharacter := strings.Index(raw, "\x3d\xd8") + 3
			r.append("a.log", raw[:midCharacter])
			r.start()
			r.finish("first é\nਊĀ second\n")
			r.append("a.log", raw[midCharacter:len(raw)-1])
			r.start()
			r.want("first é\nਊĀ second\nthird 😀\n")
			r.append("a.log", raw[len(raw)-1:])
			r.finish(strings.ReplaceAll(text, "\r", ""))
		})
	}
}

func TestFieldCaseA6_DamagedPositions(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"zeroes": func(b []byte) []byte { return make([]byte, len(b)) },
		"empty":  func([]byte) []byte { return nil },
		"half":   func(b []byte) []byte { return b[:len(b)/2] },
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "*.log")
			restart := func(files ...string) {
				for _, file := range files {
					saved, err := os.ReadFile(r.path(file))
					r.must(err)
					r.must(os.WriteFile(r.path(file), damage(saved), 0o600))
				}
				r.start()
			}
			r.append("a.log", numbered(1, 10))
			restart()
			r.finish(numbered(1, 10))

			r.append("a.log", numbered(11, 20))
			restart("state/positions")
			r.finish(numbered(1, 20))

			r.append("a.log", numbered(21, 30))
			restart("state/positions", "state/positions.bak")
			r.finish(numbered(1, 20) + numbered(1, 30))
			if n := strings.Count(r.logged(), "positions are damaged"); n != 2 {
				t.Errorf("%d warnings, want 2:\n%s", n, r.logged())
			}
		})
	}
}
