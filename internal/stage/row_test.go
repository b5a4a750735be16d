package stage_test

import (
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

func groups(r *stage.Row) (text string) {
	for _, g := range []stage.Group{stage.Stream, stage.Metadata, stage.Parsed} {
		text += labels.View(r.AppendGroup(nil, g)).String()
	}
	return text
}

func TestGroupsAndClashes(t *testing.T) {
	var r stage.Row // reused, as in a query
	for pipeline, want := range map[string]string{
		``:                           `{a="s"}{a_extracted="m", b="m"}{}`,
		`| logfmt`:                   `{a="s"}{b="m"}{a_extracted="p", b_extracted="p"}`,
		`| drop a | logfmt a`:        `{}{b="m"}{a_extracted="p"}`,
		`| label_format c=a, b="x"`:  `{}{a_extracted="m"}{b="x", c="s"}`,
		`| keep a, b="other"`:        `{a="s"}{}{}`,
		`| drop a_extracted, b!="m"`: `{a="s"}{b="m"}{}`,
		`| json | keep b`:            `{}{b="m"}{__error__="JSONParserErr", __error_details__="the line is not a JSON object"}`,
	} {
		r.Reset(labels.FromStrings("a", "s"), entry.Entry{Line: "a=p b=p", Metadata: labels.FromStrings("a", "m", "b", "m")})
		if stage.ApplyAll(compile(t, pipeline, stage.Needs{All: true}), &r); groups(&r) != want {
			t.Errorf("%s\n got: %s\nwant: %s", pipeline, groups(&r), want)
		}
	}
}

func TestLabelFormat(t *testing.T) {
	check(t, []pipelineCase{
		{`| logfmt | label_format a=a`, "a=1", "a=1"},
		{`| logfmt | label_format b=a, c=b, a=gone`, "a=1", "c=1"},
		{`| logfmt | label_format b=a, c="{{.a}}/{{.b}}"`, "a=1", "b=1 c=/1"},
		{`| logfmt | label_format a="new", b="{{.a}}"`, "a=1", "a=new b=1"},
		{`| logfmt | label_format a="new", b=a`, "a=1", "b=new"},
		{`| label_format a="first" | logfmt`, "a=1", "a=first"},
		{`| label_format a="{{mod 1 0}}", b="x"`, "", "__error__=TemplateFormatErr b=x"},
	})
}

func TestDecolorize(t *testing.T) {
	check(t, []pipelineCase{
		{"| decolorize", "\x1b[38;2;1;2;3ma\x1b(B\x1b[m \x1b[?25lb", "-> a b"},
		{"| decolorize", "\x1b]8;;file:///x\x1b\\link\x1b]8;;\a!", "-> link!"},
		{"| decolorize", "\x1b]open \x1b[1\x1b[0m \x1b", "-> \x1b]open \x1b[1 \x1b"},
		{"| decolorize", "[31m", ""},
	})
}

func TestUnwrap(t *testing.T) {
	took := &planv1.Unwrap{Label: "took", Conversion: planv1.Conversion_CONVERSION_DURATION}
	clean := &planv1.Unwrap{Label: "took", Filters: []*planv1.LabelFilter{parseStages(t, `| __error__=""`)[0].GetLabelFilter()}}
	for _, c := range []struct {
		unwrap      *planv1.Unwrap
		line, error string
		sample      float64
		ok          bool
	}{
		{took, "took=1.5s", "", 1.5, true},
		{took, "took=", "", 0, false},
		{took, "took=long", stage.SampleExtractionErr, 0, true},
		{clean, "took=long", stage.SampleExtractionErr, 0, false},
	} {
		u, err := stage.CompileUnwrap(c.unwrap)
		if err != nil {
			t.Fatal(err)
		}
		r := run(t, "| logfmt --keep-empty", c.line)
		if sample, ok := u.Sample(r); sample != c.sample || ok != c.ok || r.Get(labels.Error) != c.error {
			t.Errorf("%s: got %v, %v, error %q", c.line, sample, ok, r.Get(labels.Error))
		}
	}
}
