package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/stage"
)

// A parser runs a LogQL parser and copies its labels to the extracted values.
type parser struct {
	source    string
	names     []rename
	keepEmpty bool // off for JSON, where LogQL gives "" for a path that is not there
	stage     stage.Stage
	row       stage.Row
}

// A rename is a value's name in the source, and its name in the result.
type rename struct{ from, to string }

// renames lists a stage's mapping of result names to source names. An empty source means the same name.
func renames(mapping map[string]string) (list []rename) {
	for _, to := range slices.Sorted(maps.Keys(mapping)) {
		list = append(list, rename{cmp.Or(mapping[to], to), to})
	}
	return list
}

// extractions asks for each source under a label of the parser's own, since any text can name an extracted value.
func (p *parser) extractions(list []rename) (result []*planv1.Extraction) {
	for i, n := range list {
		label := "v" + strconv.Itoa(i)
		p.names = append(p.names, rename{label, n.to})
		result = append(result, &planv1.Extraction{Label: label, Source: []byte(n.from)})
	}
	return result
}

func (p *parser) apply(_ *Flow, _ int, r *Record) Outcome {
	text, ok := r.input(p.source)
	if !ok {
		return Passed
	}
	p.row.Reset("", entry.Entry{Line: text})
	p.stage.Apply(&p.row)
	for _, n := range p.names {
		if value, ok := p.row.Lookup(n.from); value != "" || ok && p.keepEmpty {
			r.extract(n.to, value)
		}
	}
	return Passed
}

// JSON extracts values by the JMESPath expressions that are plain paths.
type JSON struct {
	Expressions   map[string]string `yaml:"expressions"`
	Source        string            `yaml:"source"`
	DropMalformed bool              `yaml:"drop_malformed"`
}

const jmesKey = `(?:[A-Za-z_]\w*|"(?:[^"\\]|\\.)*")`

var (
	jmesPath      = regexp.MustCompile(`^\s*(?:` + jmesKey + `|\[\d+\])(?:\.` + jmesKey + `|\[\d+\])*\s*$`)
	jmesQuotedKey = regexp.MustCompile(`\.?("(?:[^"\\]|\\.)*")`)
)

func (c *JSON) compile(*Pipeline) (_ action, err error) {
	list := renames(c.Expressions)
	if len(list) == 0 {
		return nil, errors.New("it needs expressions")
	}
	for i, n := range list {
		if !jmesPath.MatchString(n.from) {
			return nil, fmt.Errorf(`the expression %q is not supported: of JMESPath, only paths such as a.b[0]."x-y" are`, n.from)
		}
		list[i].from = jmesQuotedKey.ReplaceAllString(n.from, "[$1]")
	}
	p := &parser{source: c.Source}
	p.stage, err = stage.Compile(&planv1.Stage{Kind: &planv1.Stage_Json{Json: &planv1.JsonParser{Extractions: p.extractions(list)}}})
	if !c.DropMalformed {
		return p.apply, err
	}
	return func(f *Flow, at int, r *Record) Outcome {
		if text, ok := r.input(c.Source); ok && !json.Valid(alias.Bytes(text)) {
			return Dropped
		}
		return p.apply(f, at, r)
	}, err
}

// Logfmt extracts the values of the keys in Mapping.
type Logfmt struct {
	Mapping map[string]string `yaml:"mapping"`
	Source  string            `yaml:"source"`
}

func (c *Logfmt) compile(*Pipeline) (action, error) {
	list := renames(c.Mapping)
	if len(list) == 0 {
		return nil, errors.New("it needs a mapping")
	}
	var scanner stage.LogfmtScanner
	return func(_ *Flow, _ int, r *Record) Outcome {
		text, _ := r.input(c.Source)
		for scanner.Reset(text); scanner.Next(); {
			for _, n := range list {
				if n.from == scanner.Key() {
					r.extract(n.to, scanner.Value())
				}
			}
		}
		return Passed
	}, nil
}

// Regex extracts the named groups of an expression's first match.
type Regex struct {
	Expression string `yaml:"expression"`
	Source     string `yaml:"source"`
}

func (c *Regex) compile(*Pipeline) (action, error) {
	re, err := regexp.Compile(c.Expression)
	if err != nil {
		return nil, err
	}
	p := &parser{source: c.Source, keepEmpty: true}
	for _, name := range re.SubexpNames() {
		if name != "" {
			p.names = append(p.names, rename{stage.LabelName(name), name})
		}
	}
	p.stage, err = stage.Compile(&planv1.Stage{Kind: &planv1.Stage_Regexp{Regexp: &planv1.RegexpParser{Regexp: []byte(c.Expression)}}})
	return p.apply, err
}
