package stage_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

const templateLine = `{"wood":"Red oak","u":"épée","n":"12","f":"-2.25","doc":"{\"l\":[1,\"b\"]}"}`

func render(t *testing.T, template string) *stage.Row {
	t.Helper()
	return run(t, "| json | line_format "+strconv.Quote(template), templateLine)
}

func TestTemplateFunctions(t *testing.T) {
	for template, want := range map[string]string{
		``:                               "",
		`{{.wood}}|{{.gone}}|{{.shift}}`: "Red oak||night",
		`{{len __line__}} {{index . "n"}} {{$.n}}`:                                           strconv.Itoa(len(templateLine)) + " 12 12",
		`{{lower .wood}} {{ToUpper .u}} {{title .wood}}`:                                     "red oak ÉPÉE Red Oak",
		`{{trimAll "Rk" .wood}}|{{TrimSuffix .wood "ak"}}|{{trunc -3 .wood}}`:                "ed oa|Red o|oak",
		`{{substr 1 3 .wood}} {{replace "o" "00" .wood}} {{Replace "aaa" "a" "b" 2}}`:        "ed Red 00ak bba",
		`{{repeat 2 .n}}{{indent 1 "a\nb"}}{{nindent 0 "c"}}`:                                "1212 a\n b\nc",
		`[{{alignLeft 2 .u}}][{{alignLeft 5 .u}}][{{alignRight 2 .u}}][{{alignRight 5 .u}}]`: "[ép][épée ][ée][ épée]",
		`{{.gone | default "-"}} {{hasSuffix "oak" .wood}} {{count "[aeo]" .wood}}`:          "- true 3",
		`{{b64enc .n}} {{b64dec "MTI"}} {{urlencode .wood}} {{urldecode "%41+"}}`:            "MTI= 12 Red+oak A ",
		`{{regexReplaceAll "(\\w+) (\\w+)" .wood "$2 $1"}}`:                                  "oak Red",
		`{{regexReplaceAllLiteral " " .wood "$1"}}`:                                          "Red$1oak",
		`{{add .n 1 .f}} {{div .n 5}} {{int .wood}} {{max .n 3}}`:                            "11 2 0 12",
		`{{addf 0.1 0.2}} {{subf 1 .f}} {{mulf .n 1e6}} {{minf .f 0}} {{floor .f}}`:          "0.3 3.25 1.2e+07 -2.25 -3",
		`{{round .f 1}} {{round .f 0}} {{round -0.2 0}} {{round 1250 -2}}`:                   "-2.3 -2 0 1300",
		`{{int "010"}} {{float64 "010"}}`:                                                    "8 10",
		`{{bytes "2KiB"}} {{duration "1m1s"}}`:                                               "2048 61",
		`{{range $i, $v := (fromJson .doc).l}}{{$i}}={{$v}}/{{len $.n}};{{end}}`:             "0=1/2;1=b/2;",
		`{{range 1}}{{(fromJson $.doc).gone}} {{default "-" (fromJson $.doc).gone}}{{end}}`:  "<no value> -",
		`{{define "x"}}<{{.}}>{{end}}{{template "x" .n}}`:                                    "<12>",
		`{{__timestamp__}} {{date "15:04" 3600}} {{unixEpochMillis __timestamp__}}`:          "2021-03-04 05:06:07.5 +0000 UTC 01:00 1614834367500",
		`{{__timestamp__.Format "Jan 2"}} {{(unixToTime "1614834367").Year}}`:                "Mar 4 2021",
		`{{toDateInZone "2006-01-02" "Asia/Tokyo" "2021-03-04" | date "02 15h"}}`:            "03 15h",
		`{{printf "%4s|%-3d|%*d|%[1]s" .n 5 3 7}} {{print 1 2}} {{html "<"}}`:                "  12|5  |  7|12 1 2 &lt;",
	} {
		if r := render(t, template); r.Line != want || r.Get(labels.Error) != "" {
			t.Errorf("%s\n got: %q %s\nwant: %q", template, r.Line, r.Get(labels.ErrorDetails), want)
		}
	}
}

func TestTemplateFailureKeepsTheLine(t *testing.T) {
	for _, template := range []string{
		`x{{div 1 0}}`, `{{divf 1 0}}`, `{{substr 50 2 .wood}}`, `{{repeat -1 "a"}}`, `{{b64dec "!"}}`, `{{bytes .wood}}`,
		`{{date "15" .wood}}`, `{{unixToTime "12"}}`, `{{count "(" .wood}}`, `{{template "gone"}}`, `{{.wood.deeper}}`,
	} {
		if r := render(t, template); r.Line != templateLine || r.Get(labels.Error) != stage.TemplateFormatErr {
			t.Errorf("%s gives %q, error %q", template, r.Line, r.Get(labels.Error))
		}
	}
}

func TestTemplateWorkIsBounded(t *testing.T) {
	const big = `{{$big := repeat 300000 "a"}}`
	for _, template := range []string{
		`{{repeat 9223372036854775807 "ab"}}`,
		`{{indent 100000 (repeat 100000 "\n")}}`,
		`{{alignLeft 9000000000 "a"}}`,
		`{{alignRight 9000000000 "a"}}`,
		`{{range 9000000000}}{{end}}`,
		`{{range 1000}}{{range 1000}}{{continue}}{{end}}{{end}}`,
		`{{define "a"}}{{template "a"}}{{template "a"}}{{end}}{{template "a"}}`,
		`{{template "template"}}`,
		`{{$s := "1"}}` + strings.Repeat(`{{$s = __timestamp__.Format (print $s "2006002")}}{{$s = print $s $s}}`, 60),
		`{{$s := "aa"}}{{range 100}}{{$s = b64enc $s}}{{end}}`,
		`{{printf (repeat 10000 "%999999[1]d") 1}}`,
		`{{printf (repeat 10000 "%[1]*[1]d") 999999}}`,
		`{{printf "%999999v" (fromJson (print "[" (repeat 10000 "1,") "1]"))}}`,
		big + `{{printf (repeat 10000 "%[1]s") $big}}`,
		big + `{{print` + strings.Repeat(" $big", 10000) + `}}`,
		big + `{{replace "a" $big $big}}`,
		big + `{{regexReplaceAll "a" $big $big}}`,
		big + `{{regexReplaceAll ".*" $big (repeat 10000 "$0")}}`,
		big + `{{range 5000}}{{if int $big}}{{end}}{{end}}`,
		big + strings.Repeat(`{{if $big | int}}{{end}}`, 2000),
		strings.Repeat("{{__line__}}", 5000) + big + `{{$big}}{{$big}}`,
	} {
		if details := render(t, template).Get(labels.ErrorDetails); !strings.Contains(details, "too much text") {
			t.Errorf("%.100s: details are %q", template, details)
		}
	}
}

func TestTemplatesShareOneAllowance(t *testing.T) {
	r := run(t, strings.Repeat(`| line_format "{{__line__}}{{__line__}}"`, 100), "x")
	if len(r.Line) > 1<<20 || r.Get(labels.Error) != stage.TemplateFormatErr {
		t.Errorf("the line has %d bytes, error %q", len(r.Line), r.Get(labels.Error))
	}
}

func TestLongLinesCanBeFormatted(t *testing.T) {
	line := strings.Repeat("ab ", 1<<20)
	r := run(t, "| line_format `{{__line__ | upper | replace \" \" \"__\" | printf \"%s!\"}}`", line)
	if want := strings.Repeat("AB__", 1<<20) + "!"; r.Line != want {
		t.Errorf("the line has %d bytes, details %q", len(r.Line), r.Get(labels.ErrorDetails))
	}
}

func TestIsPlainTemplate(t *testing.T) {
	for template, want := range map[string]bool{
		``: true, `a {{- .b }}{{/* c */}}{{__line__}}`: true,
		`{{.a.b}}`: false, `{{.}}`: false, `{{$x := .a}}`: false, `{{.a | upper}}`: false, `{{now}}`: false, `{{`: false,
	} {
		if stage.IsPlainTemplate([]byte(template)) != want {
			t.Errorf("IsPlainTemplate(%q) is not %v", template, want)
		}
	}
}
