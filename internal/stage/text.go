package stage

import (
	"fmt"
	"maps"
	"text/template"
)

// A Text is a template over data other than a row, such as an alert. It has the
// functions of line_format, and the same bound on its work. It belongs to one goroutine.
type Text struct {
	program *template.Template
	env     templateEnv
}

// CompileText compiles a template that may also call the extra functions, whose
// results must be not much larger than their arguments.
func CompileText(text string, extra template.FuncMap) (*Text, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("a template may have at most %d KiB", maxTemplateBytes>>10)
	}
	t := &Text{env: templateEnv{row: new(Row)}}
	funcs := t.env.funcs()
	delete(funcs, lineFunc)
	delete(funcs, timestampFunc)
	// Prometheus's spellings are here because a regex must be charged for.
	replace := funcs["regexReplaceAll"].(func(expr, s, replacement string) (string, error))
	funcs["reReplaceAll"] = func(expr, replacement, s string) (string, error) { return replace(expr, s, replacement) }
	funcs["match"] = func(expr, s string) (bool, error) {
		re, err := t.env.regexp(expr, s)
		return err == nil && re.MatchString(s), err
	}
	maps.Copy(funcs, extra)
	program, err := template.New(templateName).Option("missingkey=zero").Funcs(funcs).Parse(text)
	if err != nil {
		return nil, explainTemplateError(err, funcs)
	}
	instrument(program)
	t.program = program.Funcs(t.env.meters())
	return t, nil
}

// Render returns the template's output for a dot.
func (t *Text) Render(dot map[string]any) (string, error) {
	t.env.row.allowance, t.env.out = baseAllowance, t.env.out[:0]
	err := t.program.Execute(&t.env, dot)
	return string(t.env.out), err
}
