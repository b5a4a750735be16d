package stage

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/kerflog/kerf/internal/spelling"
)

const (
	maxTemplateBytes = 64 << 10
	templateName     = "template"
)

// A rowTemplate is a Go text/template whose dot is a row's labels.
type rowTemplate struct {
	reads Needs
	// A plain template is its parts, and never meets text/template's reflection.
	plain bool
	parts []templatePart

	program *template.Template
	env     templateEnv
	dot     map[string]string
}

// A templatePart is a label, the line, or else constant text.
type templatePart struct {
	text, label string
	line        bool
}

// IsPlainTemplate reports whether a template holds only constant text,
// {{.label}} and {{__line__}}. Such a template fails only if its output is too large.
func IsPlainTemplate(text []byte) bool {
	t, err := compileTemplate(text)
	return err == nil && t.plain
}

func compileTemplate(text []byte) (*rowTemplate, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("a template may have at most %d KiB", maxTemplateBytes>>10)
	}
	t := &rowTemplate{}
	funcs := t.env.funcs()
	program, err := template.New(templateName).Option("missingkey=zero").Funcs(funcs).Parse(string(text))
	if err != nil {
		return nil, explainTemplateError(err, funcs)
	}
	t.parts, t.plain = plainParts(program)
	t.reads = instrument(program)
	if !t.plain {
		// Added after parsing, so that a template cannot call them itself.
		t.program, t.dot = program.Funcs(t.env.meters()), map[string]string{}
	}
	return t, nil
}

var undefinedFunction = regexp.MustCompile(`function "(\w+)" not defined`)

func explainTemplateError(err error, funcs template.FuncMap) error {
	m := undefinedFunction.FindStringSubmatch(err.Error())
	if m == nil {
		return fmt.Errorf("bad template: line %.200s", strings.TrimPrefix(err.Error(), "template: "+templateName+":"))
	}
	if nearest, ok := spelling.Nearest(m[1], slices.Sorted(maps.Keys(funcs))); ok {
		return fmt.Errorf("bad template: there is no function %s; did you mean %s, or the label .%[1]s?", m[1], nearest)
	}
	return fmt.Errorf("bad template: there is no function %.80s; a label is written with a dot, as .%.80[1]s", m[1])
}

func plainParts(program *template.Template) (parts []templatePart, plain bool) {
	for _, node := range program.Root.Nodes {
		part, ok := plainPart(node)
		if !ok {
			return nil, false
		}
		parts = append(parts, part)
	}
	return parts, true
}

func plainPart(node parse.Node) (templatePart, bool) {
	if text, ok := node.(*parse.TextNode); ok {
		return templatePart{text: string(text.Text)}, true
	}
	action, ok := node.(*parse.ActionNode)
	if !ok || len(action.Pipe.Decl) > 0 || len(action.Pipe.Cmds) != 1 || len(action.Pipe.Cmds[0].Args) != 1 {
		return templatePart{}, false
	}
	switch arg := action.Pipe.Cmds[0].Args[0].(type) {
	case *parse.FieldNode:
		return templatePart{label: arg.Ident[0]}, len(arg.Ident) == 1
	case *parse.IdentifierNode:
		return templatePart{line: true}, arg.Ident == lineFunc
	}
	return templatePart{}, false
}

// render returns the template's output, or sets the row's error and reports false.
func (t *rowTemplate) render(r *Row) (string, bool) {
	r.load() // which may use the arena, and so must not happen midway
	t.env.row, t.env.out = r, r.mem.buf
	var err error
	if t.plain {
		err = t.join(r)
	} else {
		err = t.execute(r)
	}
	switch {
	case err == nil:
		return r.mem.take(t.env.out), true
	case errors.Is(err, errOverAllowance):
		r.fail(TemplateFormatErr, errOverAllowance.Error())
	default:
		r.fail(TemplateFormatErr, fmt.Sprintf("%.300s", strings.TrimPrefix(err.Error(), "template: ")))
	}
	return "", false
}

func (t *rowTemplate) join(r *Row) error {
	for _, part := range t.parts {
		text := part.text
		if part.line {
			text = r.Line
		} else if part.label != "" {
			text = r.Get(part.label)
		}
		if err := t.env.spend(len(text)); err != nil {
			return err
		}
		t.env.out = append(t.env.out, text...)
	}
	return nil
}

func (t *rowTemplate) execute(r *Row) error {
	defer clear(t.dot)
	if t.reads.All {
		maps.Insert(t.dot, r.All())
	}
	for _, name := range t.reads.Labels {
		if value, ok := r.Lookup(name); ok {
			t.dot[name] = value
		}
	}
	return t.program.Execute(&t.env, t.dot)
}
