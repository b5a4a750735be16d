package stage_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

func TestReads(t *testing.T) {
	for pipeline, want := range map[string]stage.Needs{
		`|= "a"`:                         {Line: true},
		`| json a`:                       {Line: true},
		`| b="1" or a>1 and b=ip("::1")`: {Labels: []string{"__error__", "a", "b"}},
		`| drop a, b="1"`:                {Labels: []string{"b"}},
		`| label_format a=b, c="{{.d}}"`: {Labels: []string{"b", "d"}},
		`| line_format "{{now}}{{$.a}}"`: {Time: true, Labels: []string{"a"}},
		`| line_format "{{len .}}"`:      {All: true},
		`| line_format "{{$x := $}}"`:    {All: true},
		`| line_format "{{with .a}}{{.}}{{.x}}{{else}}{{.b}}{{end}}"`:         {Labels: []string{"a", "b"}},
		`| line_format "{{range (fromJson __line__).l}}{{.x}}{{$.a}}{{end}}"`: {Line: true, Labels: []string{"a"}},
	} {
		if got := stage.Reads(parseStages(t, pipeline)[0]); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s reads %+v, want %+v", pipeline, got, want)
		}
	}
}

var (
	someStages = []string{
		` | json`, ` | logfmt`, ` | logfmt --strict --keep-empty`, ` | unpack`, ` | json a, b="o.a"`, ` | logfmt host, b="a"`, ` | decolorize`,
		` | pattern "<a> <host>=<b>"`, " | regexp `(?P<shift>\\w+)=(?P<a>\\d)?`", ` |= ip("::/0") or ip("0.0.0.0/0") or "a"`,
		` | a!="1"`, ` | b>0 or host_extracted!=""`, ` | shift_extracted!="2"`, ` | drop a`, ` | drop shift, b="2"`, ` | keep a, b="2", host_extracted`,
		` | label_format a=b`, ` | label_format b="{{.a}}{{.o_a}}"`, ` | line_format "a={{.b}} b={{div 2 .a}}"`, ` | line_format "{{.}}"`,
	}
	someLines = []string{
		`{"a":1,"b":2,"host":3,"o":{"a":0}}`, `{"shift":2,"b":"x","a":`, `{"a":"\u0031","_entry":"a=2 b=2"}`,
		`a=1 b=2 host=3 shift=2 shift_extracted=4`, `host_extracted=1 host=2 a b="x" "`, "\x1b[1mb=::1", ``,
	}
	someNames = []string{"a", "b", "o_a", "host", "host_extracted", "shift_extracted", "shift_extracted_extracted"}
)

// checkPruning holds a pipeline that builds only the needed labels equal to one that builds all.
func checkPruning(t *testing.T, seed uint64, line string) {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 0))
	pipeline, name := randomText(rng, 5, someStages...), someNames[rng.IntN(len(someNames))]
	later := stage.Needs{All: rng.IntN(4) == 0, Labels: []string{name}}
	full, pruned, stays := newRow(line), newRow(line), true
	for _, message := range parseStages(t, pipeline) {
		s, err := stage.Compile(message)
		if err != nil {
			t.Fatal(err)
		}
		stays = stays && s.Apply(full)
	}
	if stage.ApplyAll(compile(t, pipeline, later), pruned) != stays {
		t.Fatalf("%s on %q: pruning changes whether the row stays", pipeline, line)
	}
	view := func(r *stage.Row) string {
		if later.All {
			return r.Line + groups(r)
		}
		return fmt.Sprint(r.Line, r.Get(labels.Error), r.Get(labels.ErrorDetails)) + fmt.Sprint(r.Lookup(name))
	}
	if stays && view(full) != view(pruned) {
		t.Fatalf("%s on %q for %+v\n  full: %s\npruned: %s", pipeline, line, later, view(full), view(pruned))
	}
	if _, err := labels.Decode(full.AppendLabels(nil)); err != nil {
		t.Fatalf("%s on %q: %v", pipeline, line, err)
	}
}

func TestPruningChangesNothing(t *testing.T) {
	for seed := range 3000 {
		checkPruning(t, uint64(seed), someLines[seed%len(someLines)])
	}
}

func FuzzPipeline(f *testing.F) {
	for i, line := range someLines {
		f.Add(uint64(i), line)
	}
	f.Fuzz(checkPruning)
}
