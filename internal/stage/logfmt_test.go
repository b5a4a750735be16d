package stage_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/stage"
)

func TestLogfmt(t *testing.T) {
	const strictErr = "__error__=LogfmtParserErr"
	check(t, []pipelineCase{
		{"| logfmt", "wood=oak\t note=\"a \\\"b\\\"\" dir=C:\\x\r\n", `dir=C:\x note=a "b" wood=oak`},
		{"| logfmt", `flag a= a=2 a=3 b.c=4 5=6`, "_5=6 a=2 b_c=4"},
		{"| logfmt --keep-empty", `flag a= a=2`, "a= flag="},
		{"| logfmt", `=1 a=x=y b"=1 c=x"y d="\q" ok=1 e="open f=2`, "ok=1"},
		{"| logfmt --strict", `a=1 b=x=y c=3`, strictErr + " a=1"},
		{"| logfmt --strict", `a=1 words alone`, "a=1"},
		{`| logfmt x="b_c", y="b_c", gone`, `b-c=1 b-c=2 d=3`, "gone= x=1 y=1"},
		{`| logfmt --strict a, c`, `a=1 "x" c=3`, strictErr + " a=1 c="},
	})
}

func TestFieldCaseQ5_ControlByteInQuotedValue(t *testing.T) {
	check(t, []pipelineCase{{"| logfmt --strict", "msg=\"a\x1bb\" n=1", "msg=a\x1bb n=1"}})
}

func ExampleLogfmtScanner() {
	var s stage.LogfmtScanner
	for s.Reset(`blade.mm=3 note="very dry" =lost done`); s.Next(); {
		fmt.Printf("%s %s %q\n", s.Key(), s.Name(), s.Value())
	}
	// Output:
	// blade.mm blade_mm "3"
	// note note "very dry"
	// done done ""
}

// FuzzLogfmtScanner checks that a quoted value comes back, whatever follows it.
func FuzzLogfmtScanner(f *testing.F) {
	f.Add("a \"b\"\n\\ 🪵", `x=1 y="2\`)
	var s stage.LogfmtScanner
	f.Fuzz(func(t *testing.T, value, rest string) {
		quoted, err := json.Marshal(value)
		if err != nil || !utf8.ValidString(value) {
			return
		}
		if s.Reset("k=" + string(quoted) + " " + rest); !s.Next() || s.Key() != "k" || s.Value() != value {
			t.Fatalf("got %q=%q", s.Key(), s.Value())
		}
		for s.Next() {
			if s.Key() == "" {
				t.Fatal("a pair has no key")
			}
		}
	})
}
