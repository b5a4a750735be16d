package lines_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/transform"

	"github.com/kerflog/kerf/internal/lines"
)

func read(src io.Reader, maxBytes int) (got []string, err error) {
	for r := lines.NewReader(src, maxBytes); ; {
		line, err := r.Next()
		if errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		got = append(got, strings.Clone(line))
	}
}

func all(t *testing.T, saved string) (got []string) {
	text, _, err := transform.String(lines.Decoder(), saved)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines.All(text) {
		got = append(got, line)
	}
	return got
}

var saved = map[string][]string{
	"":                                      nil,
	"a\né\n":                                {"a", "é"},
	"a\né":                                  {"a", "é"},
	"a\r\né\r\n":                            {"a", "é"},
	"a\ré\r":                                {"a", "é"},
	"\xef\xbb\xbfa\r\né\n":                  {"a", "é"},
	"\xff\xfea\x00\r\x00\n\x00\xe9\x00":     {"a", "é"},
	"\xfe\xff\x00a\x00\n\x00\xe9\x00\n":     {"a", "é"},
	"\xef\xbb\xbf\xe9\x00 \n\n10%\r20%\r\n": {"\xe9\x00 ", "", "10%\r20%"},
}

func TestSavedForms(t *testing.T) {
	for text, want := range saved {
		if got := all(t, text); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestLimit(t *testing.T) {
	got, err := read(strings.NewReader("1234\r\n12345\n"), 4)
	if !slices.Equal(got, []string{"1234"}) || !errors.Is(err, lines.ErrTooLong) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := read(strings.NewReader(strings.Repeat("x", 1<<20)), 100<<10); !errors.Is(err, lines.ErrTooLong) {
		t.Errorf("an endless line gives %v", err)
	}
	if got, err := read(strings.NewReader(strings.Repeat("x\r", 1<<16)), 100); len(got) != 1<<16 || err != nil {
		t.Errorf("a long text with CR endings gives %d lines, %v", len(got), err)
	}
}

func FuzzReaderAgreesWithAll(f *testing.F) {
	for text := range saved {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := read(iotest.OneByteReader(strings.NewReader(text)), 3*len(text))
		if want := all(t, text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	})
}
