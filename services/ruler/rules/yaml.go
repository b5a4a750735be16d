package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
)

const maxFileBytes = 4 * MaxGroupBytes

type fileYAML struct {
	Namespace string      `yaml:"namespace"`
	Groups    []GroupYAML `yaml:"groups"`
}

// GroupYAML is a group as rule files and Loki's ruler API spell it.
type GroupYAML struct {
	Name        string            `yaml:"name"`
	Interval    string            `yaml:"interval,omitempty"`
	QueryOffset string            `yaml:"query_offset,omitempty"`
	Limit       int32             `yaml:"limit,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Rules       []ruleYAML        `yaml:"rules"`
}

type ruleYAML struct {
	Alert         string            `yaml:"alert,omitempty"`
	Record        string            `yaml:"record,omitempty"`
	Expr          string            `yaml:"expr,omitempty"`
	Window        string            `yaml:"window,omitempty"`
	For           string            `yaml:"for,omitempty"`
	KeepFiringFor string            `yaml:"keep_firing_for,omitempty"`
	Labels        map[string]string `yaml:"labels,omitempty"`
	Annotations   map[string]string `yaml:"annotations,omitempty"`
}

// ToYAML returns a group in the form that marshals as YAML.
func ToYAML(g *rulerv1.Group) GroupYAML {
	y := GroupYAML{Name: g.GetName(), Interval: g.GetInterval(), QueryOffset: g.GetQueryOffset(), Limit: g.GetLimit(), Labels: g.GetLabels()}
	for _, r := range g.GetRules() {
		y.Rules = append(y.Rules, ruleYAML{
			Alert: r.GetAlert(), Record: r.GetRecord(), Expr: r.GetExpr(), Window: r.GetWindow(),
			For: r.GetFor(), KeepFiringFor: r.GetKeepFiringFor(), Labels: r.GetLabels(), Annotations: r.GetAnnotations(),
		})
	}
	return y
}

// checked returns the group, if it is valid.
func (y GroupYAML) checked(namespace string) (*rulerv1.Group, error) {
	g := &rulerv1.Group{Namespace: namespace, Name: y.Name, Interval: y.Interval, QueryOffset: y.QueryOffset, Limit: y.Limit, Labels: y.Labels}
	for _, r := range y.Rules {
		g.Rules = append(g.Rules, &rulerv1.Rule{
			Alert: r.Alert, Record: r.Record, Expr: r.Expr, Window: r.Window,
			For: r.For, KeepFiringFor: r.KeepFiringFor, Labels: r.Labels, Annotations: r.Annotations,
		})
	}
	_, err := Compile(g)
	return g, err
}

// ParseGroup reads and checks one group, as Loki's ruler API takes it.
func ParseGroup(namespace string, text []byte) (*rulerv1.Group, error) {
	docs, err := decode[GroupYAML](text)
	if err != nil {
		return nil, err
	}
	if len(docs) != 1 {
		return nil, fault.Invalid.Errorf("the body must be one group, and has %d documents", len(docs))
	}
	return docs[0].checked(namespace)
}

// readFile reads and checks a rule file. Unless the file names its groups'
// namespace, that is the file's name without its ending.
func readFile(path string) ([]*rulerv1.Group, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	if len(text) > maxFileBytes {
		return nil, fault.TooLarge.Errorf("%s: a rule file may have at most %d MiB", path, maxFileBytes>>20)
	}
	groups, err := parseFile(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return groups, nil
}

// ReadFiles reads and checks rule files, which may not define one group twice.
func ReadFiles(paths []string) (all []*rulerv1.Group, err error) {
	seen := map[[2]string]string{}
	for _, path := range paths {
		groups, err := readFile(path)
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			key := [2]string{g.GetNamespace(), g.GetName()}
			if first, ok := seen[key]; ok {
				return nil, fault.Invalid.Errorf("%s: namespace %q has a group %q already, in %s", path, key[0], key[1], first)
			}
			seen[key] = path
		}
		all = append(all, groups...)
	}
	return all, nil
}

func parseFile(namespace string, text []byte) (groups []*rulerv1.Group, err error) {
	docs, err := decode[fileYAML](text)
	if err != nil {
		return nil, err
	}
	for _, doc := range docs {
		for _, y := range doc.Groups {
			g, err := y.checked(cmp.Or(doc.Namespace, namespace))
			if err != nil {
				return nil, err
			}
			groups = append(groups, g)
		}
	}
	return groups, nil
}

var unknownField = regexp.MustCompile(`field (\S+) not found in type \S+`)

// decode reads every document. An unknown key is an error, since a misspelt "for" would change what fires.
func decode[T any](text []byte) (docs []T, err error) {
	d := yaml.NewDecoder(bytes.NewReader(text))
	d.KnownFields(true)
	for {
		var doc T
		switch err := d.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return docs, nil
		case err != nil:
			message := unknownField.ReplaceAllString(err.Error(), `the key "$1" has no meaning here`)
			if strings.Contains(message, "!!map into string") || strings.Contains(message, "did not find expected") {
				message += " (a value that starts with { needs quotes)"
			}
			return nil, fault.Invalid.Errorf("%.2000s", message)
		}
		docs = append(docs, doc)
	}
}
