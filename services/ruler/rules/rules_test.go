package rules

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

func TestMistakesAreNamed(t *testing.T) {
	for rule, want := range map[string]string{
		`{expr: vector(1)}`:                                        "either alert or record",
		`{alert: A, expr: vector(1), sql: x}`:                      `the key "sql" has no meaning here`,
		`{alert: A}`:                                               "needs an expr",
		`{alert: A, expr: {app="x"}}`:                              "needs quotes",
		`{alert: A, expr: vector(1), fro: 1m}`:                     `"fro"`,
		`{alert: A, expr: vector(1), for: soon}`:                   "for:",
		`{alert: A, expr: vector(1), window: 5m}`:                  "has its own",
		`{alert: A, expr: '{a="b"}', window: 5s}`:                  "shorter",
		`{alert: A, expr: 'rate({a="b"}[1m] offset -1m)'}`:         "negative offset",
		`{alert: A, expr: vector(1), labels: {a-b: c}}`:            `"a-b"`,
		`{alert: A, expr: vector(1), annotations: {a: "{{ x }}"}}`: "no function x",
		`{record: a b, expr: vector(1)}`:                           "metric's name",
		`{record: a, expr: vector(1), for: 1m}`:                    "only for alerts",
	} {
		_, err := ParseGroup("n", []byte("{name: g, rules: ["+rule+"]}"))
		if fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}

const file = "groups:\n  - name: g\n    rules:\n      - alert: A\n        expr: |\n          vector(1)\n        labels: {n: 1}\n"

func TestAFileAsWindowsSavesIt(t *testing.T) {
	want, _ := parseFile("n", []byte(file))
	got, err := parseFile("n", []byte("\uFEFF"+strings.ReplaceAll(file, "\n", "\r\n")))
	if err != nil || len(got) != 1 || !proto.Equal(got[0], want[0]) {
		t.Errorf("got %v, %v", got, err)
	}
}

func annotated(t *testing.T, text string) *Rule {
	g, err := Compile(&rulerv1.Group{Namespace: "n", Name: "g", Rules: []*rulerv1.Rule{
		{Alert: "A", Expr: "vector(1)", Annotations: map[string]string{"a": text}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return g.Rules[0]
}

func TestTemplates(t *testing.T) {
	for text, want := range map[string]string{
		`{{ $labels.host | stripPort }}{{ $labels.none }} {{ .Value }}`:      "db 1234.5",
		`{{ humanize $value }} {{ humanize 0.002 }} {{ humanize1024 2048 }}`: "1.234k 2m 2ki",
		`{{ humanizeDuration $value }}, {{ humanizeDuration 0.25 }}`:         "20m 34s, 250ms",
		`{{ humanizePercentage 0.125 }} {{ printf "%.1f" $value }}`:          "12.5% 1234.5",
		`{{ reReplaceAll ":.*" "!" $labels.host }} {{ match "^d" "db" }}`:    "db! true",
		`{{ range $k, $v := $labels }}{{ $k }}={{ $v }}{{ end }}`:            "host=db:5432",
		`{{ range 1000000000 }}{{ range 1000000000 }}{{ end }}{{ end }}`:     "<error expanding template",
	} {
		if got := annotated(t, text).Annotations(Site{}, labels.FromStrings("host", "db:5432"), 1234.5)["a"]; !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestLogsCannotChooseAnAlertsNameOrTenant(t *testing.T) {
	series := labels.FromStrings("alertname", "B", "kerf_tenant", "other", "a.b", "\xff", "empty", "")
	for tenant, want := range map[string]labels.Set{
		"default": labels.FromStrings("alertname", "A", "a_b", "\uFFFD"),
		"team":    labels.FromStrings("alertname", "A", "a_b", "\uFFFD", "kerf_tenant", "team"),
	} {
		if got := annotated(t, "").Labels(Site{Tenant: tenant}, series, 1); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add(file)
	f.Fuzz(func(t *testing.T, text string) {
		groups, _ := parseFile("n", []byte(text))
		for _, g := range groups {
			again, _ := yaml.Marshal(ToYAML(g))
			if got, err := ParseGroup(g.GetNamespace(), again); err != nil || !proto.Equal(got, g) {
				t.Errorf("%v came back as %v, %v", g, got, err)
			}
		}
	})
}
