package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
)

// Match runs Stages on the records that a LogQL selector and its filters pick, or drops them.
type Match struct {
	Selector string  `yaml:"selector"`
	Action   string  `yaml:"action"`
	Stages   []Stage `yaml:"stages"`
}

func (c *Match) compile(p *Pipeline) (action, error) {
	matched := Passed
	switch {
	case c.Action == "drop" && len(c.Stages) == 0:
		matched = Dropped
	case c.Action != "" && c.Action != "keep" || len(c.Stages) == 0:
		return nil, errors.New("it needs either stages, or the action drop")
	}
	matches, err := compileQuery(c.Selector)
	if err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	return func(_ *Flow, _ int, r *Record) Outcome {
		if matches(r) {
			return matched
		}
		return Skipped
	}, p.compile(c.Stages)
}

// parseQuery is logql.ParseLogQuery without its rule that a selector must narrow
// the streams, which protects a server but would refuse {level!="debug"} here.
func parseQuery(text string) (*logql.LogQuery, error) {
	query, err := logql.ParseLogQuery(strings.Replace(text, "{", `{narrow="yes", `, 1))
	if err != nil {
		return logql.ParseLogQuery(text) // for an error that points into the user's text
	}
	query.Selector = query.Selector[1:]
	return query, nil
}

func compileQuery(text string) (func(*Record) bool, error) {
	query, err := parseQuery(text)
	if err != nil {
		return nil, err
	}
	selector, err := stage.CompileSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	filters, err := stage.CompileAll(query.Stages, stage.Needs{})
	var row stage.Row
	return func(r *Record) bool {
		if !selector.Matches(r.Stream) {
			return false
		}
		row.Reset(r.Stream, r.Entry)
		for _, filter := range filters {
			if !filter.Apply(&row) {
				return false
			}
		}
		return true
	}, err
}

// Drop drops the records that meet all of its conditions.
type Drop struct {
	Source     Names         `yaml:"source"`
	Separator  *string       `yaml:"separator"`
	Expression string        `yaml:"expression"`
	Value      *string       `yaml:"value"`
	OlderThan  time.Duration `yaml:"older_than"`
	LongerThan string        `yaml:"longer_than"`
}

// Names is a list that may be written as its only item.
type Names []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (n *Names) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*n = Names{node.Value}
		return nil
	}
	return node.Decode((*[]string)(n))
}

func (c *Drop) compile(p *Pipeline) (action, error) {
	var tests []func(*Record) bool
	if c.LongerThan != "" {
		limit, ok := stage.Convert(planv1.Conversion_CONVERSION_BYTES, c.LongerThan)
		if !ok {
			return nil, fmt.Errorf("longer_than is a size such as 8kb, not %q", c.LongerThan)
		}
		tests = append(tests, func(r *Record) bool { return float64(len(r.Line)) > limit })
	}
	if c.OlderThan != 0 {
		tests = append(tests, func(r *Record) bool { return time.Since(time.Unix(0, r.Time)) > c.OlderThan })
	}
	if len(c.Source) > 0 || c.Expression != "" || c.Value != nil {
		test, err := c.textTest(p)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if len(tests) == 0 {
		return nil, errors.New("it has no condition, and would drop everything")
	}
	return func(_ *Flow, _ int, r *Record) Outcome {
		for _, test := range tests {
			if !test(r) {
				return Passed
			}
		}
		return Dropped
	}, nil
}

func (c *Drop) textTest(p *Pipeline) (func(*Record) bool, error) {
	if c.Value != nil && (c.Expression != "" || len(c.Source) == 0) {
		return nil, errors.New("a value needs a source, and no expression")
	}
	re, err := regexp.Compile(c.Expression)
	separator := *cmp.Or(c.Separator, new(";"))
	return func(r *Record) bool {
		text, start := r.Line, len(p.arena)
		for i, name := range c.Source {
			value, ok := r.lookup(name)
			if !ok {
				return false
			} else if i > 0 {
				p.arena = append(p.arena, separator...)
			}
			p.arena = append(p.arena, value...)
			text = p.keep(start)
		}
		if c.Value != nil {
			return text == *c.Value
		}
		return re.MatchString(text)
	}, err
}

// Sampling keeps a random share of the records.
type Sampling struct {
	Rate *float64 `yaml:"rate"`
}

func (c *Sampling) compile(*Pipeline) (action, error) {
	if c.Rate == nil || !(0 <= *c.Rate && *c.Rate <= 1) {
		return nil, errors.New("it needs a rate from 0 to 1")
	}
	return func(*Flow, int, *Record) Outcome {
		if rand.Float64() < *c.Rate {
			return Passed
		}
		return Dropped
	}, nil
}
