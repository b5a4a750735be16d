// Package relabel rewrites a target's labels by Prometheus's relabel_configs.
//
// Prometheus's own package would tie every module of the workspace to the
// several hundred requirements of its go.mod.
package relabel

import (
	"cmp"
	"crypto/md5" //nolint:gosec // hashmod is defined by it; nothing is protected
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/labels"
)

// Config is one item of relabel_configs. Nil fields take Prometheus's defaults.
type Config struct {
	SourceLabels []string `yaml:"source_labels"`
	Separator    *string  `yaml:"separator"`
	Regex        *string  `yaml:"regex"`
	Modulus      uint64   `yaml:"modulus"`
	TargetLabel  string   `yaml:"target_label"`
	Replacement  *string  `yaml:"replacement"`
	Action       string   `yaml:"action"`
}

// Rules is a compiled list of configs. It is safe for concurrent use.
type Rules []rule

type rule struct {
	action, target         string
	sources                []string
	separator, replacement string
	regex                  *regexp.Regexp
	modulus                uint64
}

// Compile checks and compiles configs.
func Compile(configs []Config) (Rules, error) {
	rules := make(Rules, len(configs))
	for i, c := range configs {
		var err error
		if rules[i], err = compile(c); err != nil {
			return nil, fmt.Errorf("relabel_configs[%d]: %w", i, err)
		}
	}
	return rules, nil
}

func compile(c Config) (r rule, err error) {
	r = rule{
		action: cmp.Or(strings.ToLower(c.Action), "replace"), target: c.TargetLabel, sources: c.SourceLabels,
		separator: *cmp.Or(c.Separator, new(";")), replacement: *cmp.Or(c.Replacement, new("$1")), modulus: c.Modulus,
	}
	switch r.action {
	case "keep", "drop", "labelmap", "labeldrop", "labelkeep":
	case "replace", "hashmod", "lowercase", "uppercase", "keepequal", "dropequal":
		if r.target == "" {
			return r, fmt.Errorf("the action %s needs a target_label", r.action)
		}
	default:
		return r, fmt.Errorf("unknown action %q", c.Action)
	}
	if r.action == "hashmod" && r.modulus == 0 {
		return r, errors.New("the action hashmod needs a modulus")
	}
	r.regex, err = regexp.Compile("^(?s:" + *cmp.Or(c.Regex, new("(.*)")) + ")$")
	return r, err
}

// Apply rewrites set in place and reports whether the target is kept.
// A label with an empty value is no label.
func (rules Rules) Apply(set map[string]string) bool {
	dropEmpty(set)
	for _, r := range rules {
		if !r.apply(set) {
			return false
		}
		dropEmpty(set)
	}
	return true
}

func dropEmpty(set map[string]string) {
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
}

func (r *rule) apply(set map[string]string) bool {
	values := make([]string, len(r.sources))
	for i, name := range r.sources {
		values[i] = set[name]
	}
	value := strings.Join(values, r.separator)
	switch r.action {
	case "keep", "drop":
		return r.regex.MatchString(value) == (r.action == "keep")
	case "keepequal", "dropequal":
		return (value == set[r.target]) == (r.action == "keepequal")
	case "replace":
		if match := r.regex.FindStringSubmatchIndex(value); match != nil {
			if name := string(r.regex.ExpandString(nil, r.target, value, match)); name != "" {
				set[name] = string(r.regex.ExpandString(nil, r.replacement, value, match))
			}
		}
	case "lowercase":
		set[r.target] = strings.ToLower(value)
	case "uppercase":
		set[r.target] = strings.ToUpper(value)
	case "hashmod":
		sum := md5.Sum([]byte(value)) //nolint:gosec // as above
		set[r.target] = strconv.FormatUint(binary.BigEndian.Uint64(sum[8:])%r.modulus, 10)
	case "labelmap":
		before := maps.Clone(set)
		for _, name := range slices.Sorted(maps.Keys(before)) {
			if r.regex.MatchString(name) {
				set[r.regex.ReplaceAllString(name, r.replacement)] = before[name]
			}
		}
	case "labeldrop", "labelkeep":
		maps.DeleteFunc(set, func(name, _ string) bool { return r.regex.MatchString(name) == (r.action == "labeldrop") })
	}
	return true
}

// Public returns the labels that are shipped: those that do not start with two underscores.
func Public(set map[string]string) labels.Set {
	var list []labels.Label
	for name, value := range set {
		if !strings.HasPrefix(name, "__") {
			list = append(list, labels.Label{Name: name, Value: value})
		}
	}
	return labels.New(list...)
}
