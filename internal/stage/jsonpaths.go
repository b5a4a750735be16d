package stage

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

const maxJSONPathSteps = 100

// jsonPaths is `| json a="path"`. It reads a line only as far as it must, and
// minds broken JSON only within a value that was asked for.
type jsonPaths struct {
	root    pathNode
	targets []pathTarget
	ends    []*pathNode // the nodes at which a path ends
	missing int         // how many of them the current line has not yet given
	cursor  jsonCursor
}

type pathTarget struct {
	label string
	node  *pathNode
}

// A pathNode is a place in a tree of all the paths.
type pathNode struct {
	children map[pathStep]*pathNode
	keys     nameFilter
	end      bool

	found bool // in the current line
	value string
}

// A pathStep is an object's key or, if index is not -1, an array's element.
type pathStep struct {
	key   string
	index int
}

// errPathsDone ends a walk that has nothing more to find.
var errPathsDone = errors.New("no more paths can be found")

func newJSONPaths(extractions []*planv1.Extraction) (Stage, error) {
	p := &jsonPaths{}
	for _, e := range extractions {
		steps, err := parseJSONPath(string(e.GetSource()))
		if err != nil {
			return nil, err
		}
		node := &p.root
		for _, step := range steps {
			node = node.grow(step)
		}
		if !node.end {
			node.end = true
			p.ends = append(p.ends, node)
		}
		p.targets = append(p.targets, pathTarget{e.GetLabel(), node})
	}
	return p, nil
}

func (n *pathNode) grow(step pathStep) *pathNode {
	if n.children == nil {
		n.children = map[pathStep]*pathNode{}
	}
	if n.children[step] == nil {
		n.children[step] = &pathNode{}
		n.keys.add(step.key)
	}
	return n.children[step]
}

// pathStepSyntax matches .key, [0] or ["key"].
var pathStepSyntax = regexp.MustCompile(`^\s*(?:\.\s*([\pL_][\pL\d_]*)|\[\s*(\d+)\s*\]|\[\s*"((?:[^"\\]|\\.)*)"\s*\])\s*`)

func parseJSONPath(path string) ([]pathStep, error) {
	rest := strings.TrimSpace(path)
	if !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	var steps []pathStep
	for rest != "" {
		step, width, ok := readPathStep(rest)
		if !ok {
			return nil, fmt.Errorf(`%.80q is not a JSON path: write keys as a.b, elements as a[0], and keys with other characters as a["x-y"]`, path)
		}
		if len(steps) == maxJSONPathSteps {
			return nil, fmt.Errorf("a JSON path may have at most %d steps", maxJSONPathSteps)
		}
		steps, rest = append(steps, step), rest[width:]
	}
	return steps, nil
}

func readPathStep(s string) (step pathStep, width int, ok bool) {
	m := pathStepSyntax.FindStringSubmatch(s)
	if m == nil {
		return pathStep{}, 0, false
	}
	if m[2] != "" {
		index, err := strconv.Atoi(m[2])
		return pathStep{index: index}, len(m[0]), err == nil
	}
	key, ok := unescape(nil, m[1]+m[3])
	return pathStep{string(key), -1}, len(m[0]), ok
}

func (p *jsonPaths) Apply(r *Row) bool {
	if r.Line == "" {
		return true
	}
	p.cursor = jsonCursor{text: r.Line, mem: &r.mem}
	if first := p.cursor.peek(); first != '{' && first != '[' {
		r.fail(JSONParserErr, "")
		return true
	}
	for _, node := range p.ends {
		node.found = false
	}
	p.missing = len(p.ends)
	if err := p.walk(&p.root); err != nil && !errors.Is(err, errPathsDone) {
		r.fail(JSONParserErr, err.Error())
	}
	for _, t := range p.targets {
		if t.node.found {
			r.extract(t.label, t.node.value)
		} else {
			r.ensure(t.label)
		}
	}
	return true
}

// walk reads the value at the cursor, which is at node n, or off the paths if n is nil.
func (p *jsonPaths) walk(n *pathNode) error {
	c := &p.cursor
	if n != nil && n.end && !n.found {
		start := c.at
		if err := p.take(n); err != nil || n.children == nil {
			return err
		}
		c.at = start
	}
	if n != nil && n.children != nil {
		switch {
		case c.accept('{'):
			return p.walkItems(n, '}')
		case c.accept('['):
			return p.walkItems(n, ']')
		}
	}
	var skipped jsonValue
	if c.value(&skipped) != nil {
		return errPathsDone
	}
	return nil
}

func (p *jsonPaths) take(n *pathNode) error {
	var v jsonValue
	if err := p.cursor.value(&v); err != nil {
		return err
	}
	if n.found, n.value = true, ""; v.kind != JSONNull {
		n.value = p.cursor.decode(&v)
	}
	if p.missing--; p.missing == 0 {
		return errPathsDone
	}
	return nil
}

func (p *jsonPaths) walkItems(n *pathNode, closing byte) error {
	for i := 0; ; i++ {
		more, err := p.cursor.more(i == 0, closing)
		step := pathStep{index: i}
		if more && closing == '}' {
			step.index = -1
			step.key, err = p.cursor.key()
		}
		if err != nil {
			return errPathsDone
		}
		if !more {
			return nil
		}
		var child *pathNode
		if n.keys.mayHold(step.key) {
			child = n.children[step]
		}
		if err := p.walk(child); err != nil {
			return err
		}
	}
}
