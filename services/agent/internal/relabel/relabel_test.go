package relabel

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestRules(t *testing.T) {
	for configs, want := range map[string]string{
		`{source_labels: [a, __b], separator: /, target_label: c}`:                           `{a="Foo", c="Foo/bar"}`,
		`{source_labels: [a], regex: 'F(?P<n>.)(.)', target_label: 'x_$n', replacement: $2}`: `{a="Foo", x_o="o"}`,
		`{source_labels: [a], regex: o, target_label: c}`:                                    `{a="Foo"}`,
		`{target_label: a, replacement: ''}`:                                                 `{}`,
		`{action: labelmap, regex: '__(.*)'}, {action: labeldrop, regex: a}`:                 `{b="bar"}`,
		`{action: labelkeep, regex: z}`:                                                      `{}`,
		`{action: lowercase, source_labels: [a], target_label: a}`:                           `{a="foo"}`,
		`{action: Uppercase, source_labels: [a], target_label: a}`:                           `{a="FOO"}`,
		// The MD5 of "bar" ends in the byte 0xf2.
		`{action: hashmod, source_labels: [__b], modulus: 256, target_label: a}`: `{a="242"}`,
		`{action: keep, source_labels: [a], regex: F.*}`:                         `{a="Foo"}`,
		`{action: keep, source_labels: [a], regex: F}`:                           "dropped",
		`{action: drop, source_labels: [missing], regex: ''}`:                    "dropped",
		`{action: keepequal, source_labels: [a], target_label: __b}`:             "dropped",
		`{action: dropequal, source_labels: [a], target_label: a}`:               "dropped",
		`{action: rename}`:                   `relabel_configs[0]: unknown action "rename"`,
		`{source_labels: [a]}`:               "relabel_configs[0]: the action replace needs a target_label",
		`{action: hashmod, target_label: a}`: "relabel_configs[0]: the action hashmod needs a modulus",
	} {
		var list []Config
		if err := yaml.NewDecoder(strings.NewReader("[" + configs + "]")).Decode(&list); err != nil {
			t.Fatal(err)
		}
		set, got := map[string]string{"a": "Foo", "__b": "bar"}, "dropped"
		if rules, err := Compile(list); err != nil {
			got = err.Error()
		} else if rules.Apply(set) {
			got = Public(set).String()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", configs, got, want)
		}
	}
}
