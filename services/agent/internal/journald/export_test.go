package journald

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

const export = "__CURSOR=s=1;i=1\nMESSAGE=a=b\n\nMESSAGE\n\x04\x00\x00\x00\x00\x00\x00\x00a\n\nb\nPRIORITY=6\n\nMESSAGE=cut off\n"

func readAll(text string) (entries []fields) {
	groups := make(chan []fields, len(text))
	_ = readGroups(bufio.NewReader(strings.NewReader(text)), groups) // it always ends with an error
	close(groups)
	for group := range groups {
		entries = append(entries, group...)
	}
	return entries
}

func TestExportFormat(t *testing.T) {
	const want = `[map["MESSAGE":"a=b" "__CURSOR":"s=1;i=1"] map["MESSAGE":"a\n\nb" "PRIORITY":"6"]]`
	if got := fmt.Sprintf("%q", readAll(export)); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzExportFormat(f *testing.F) {
	f.Add(export)
	f.Fuzz(func(t *testing.T, text string) {
		for _, e := range readAll(text) {
			if !strings.Contains(text, e["MESSAGE"]) {
				t.Errorf("%q is not in the input", e["MESSAGE"])
			}
		}
	})
}
