package logql

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/stage"
)

// textOps are the operators that compare a label with a string.
var textOps = map[string]planv1.Op{
	"=": planv1.Op_OP_EQUAL, "!=": planv1.Op_OP_NOT_EQUAL, "=~": planv1.Op_OP_MATCH, "!~": planv1.Op_OP_NOT_MATCH,
}

// A lineFilterOp is the meaning of |= and its kin.
type lineFilterOp struct {
	test    byte // the operator's second character
	negated bool
}

var lineFilterOps = map[string]lineFilterOp{
	"|=": {'=', false}, "|~": {'~', false}, "|>": {'>', false},
	"!=": {'=', true}, "!~": {'~', true}, "!>": {'>', true},
}

func (p *parser) logQuery() *LogQuery {
	log := &LogQuery{Selector: p.selector(), Stages: p.stages()}
	if p.atUnwrap() {
		p.failAt(p.ahead(1), "unwrap works only within a range aggregation, as in sum_over_time(... | unwrap size [5m])")
	}
	return log
}

func (p *parser) selector() []*planv1.Matcher {
	p.regexps = 0
	start := p.peek()
	matchers := p.matchers()
	if p.err != nil {
		return nil
	}
	selector, err := stage.CompileSelector(matchers)
	p.check(start, err)
	if !slices.ContainsFunc(selector, func(m *stage.Matcher) bool { return !m.Matches("") }) {
		p.failAt(start, `a selector needs one matcher that an empty value fails, such as app="web"; for every stream, write {service_name=~".+"}`)
	}
	return matchers
}

func (p *parser) matchers() (matchers []*planv1.Matcher) {
	if !p.accept("{") {
		p.unexpected(`a stream selector such as {app="web"}`)
	}
	if !p.peek().is("}") {
		p.list(func() {
			p.countPart()
			matchers = append(matchers, p.matcher(p.labelName()))
		})
	}
	if !p.accept("}") {
		p.unexpected(`"," or "}"`)
	}
	return matchers
}

// matcher reads the operator and the string that follow a label's name.
func (p *parser) matcher(name string) *planv1.Matcher {
	op, ok := textOps[p.peek().text]
	if !ok {
		p.unexpected("=, !=, =~ or !~")
	}
	p.next()
	if op == planv1.Op_OP_MATCH || op == planv1.Op_OP_NOT_MATCH {
		return &planv1.Matcher{Name: name, Op: op, Value: []byte(p.regexp())}
	}
	return &planv1.Matcher{Name: name, Op: op, Value: []byte(p.text())}
}

func (p *parser) atUnwrap() bool { return p.peek().is("|") && p.ahead(1).is("unwrap") }

func (p *parser) atStage() bool {
	_, isLineFilter := lineFilterOps[p.peek().text]
	return isLineFilter || p.peek().is("|")
}

// stages reads a pipeline, up to any unwrap.
func (p *parser) stages() (stages []*planv1.Stage) {
	for p.atStage() && !p.atUnwrap() {
		if p.accept("|") {
			stages = append(stages, p.stage())
		} else {
			stages = append(stages, p.lineFilter())
		}
	}
	return stages
}

// checked returns s, having blamed a token if s does not compile. So what is
// valid is decided in one place, by the code that runs it.
func (p *parser) checked(t token, s *planv1.Stage) *planv1.Stage {
	if p.err == nil {
		_, err := stage.Compile(s)
		p.check(t, err)
	}
	return s
}

func (p *parser) lineFilter() *planv1.Stage {
	op := lineFilterOps[p.next().text]
	var tests []*planv1.LineTest
	for more := true; more; more = p.accept("or") {
		p.countPart()
		start, test := p.peek(), p.lineTest(op)
		p.checked(start, lineFilterStage(false, test))
		tests = append(tests, test)
	}
	if p.peek().is("and") {
		p.failAt(p.peek(), `line filters take no "and": chain them, as in |= "a" |= "b"`)
	}
	return lineFilterStage(op.negated, tests...)
}

func lineFilterStage(negated bool, tests ...*planv1.LineTest) *planv1.Stage {
	return &planv1.Stage{Kind: &planv1.Stage_LineFilter{LineFilter: &planv1.LineFilter{Tests: tests, Negated: negated}}}
}

func (p *parser) lineTest(op lineFilterOp) *planv1.LineTest {
	switch {
	case p.atCall("ip"):
		if op.test != '=' {
			p.failAt(p.peek(), "ip() works only with |= and !=")
		}
		return &planv1.LineTest{Kind: &planv1.LineTest_Ip{Ip: p.addresses()}}
	case op.test == '~':
		return &planv1.LineTest{Kind: &planv1.LineTest_Regexp{Regexp: []byte(p.regexp())}}
	case op.test == '>':
		return &planv1.LineTest{Kind: &planv1.LineTest_Pattern{Pattern: []byte(p.text())}}
	}
	return &planv1.LineTest{Kind: &planv1.LineTest_Contains{Contains: []byte(p.text())}}
}

func (p *parser) atCall(name string) bool { return p.peek().is(name) && p.ahead(1).is("(") }

// addresses reads ip("...").
func (p *parser) addresses() string {
	p.expect("ip")
	p.expect("(")
	text := p.text()
	p.expect(")")
	return text
}

// stage reads what follows a "|".
func (p *parser) stage() *planv1.Stage {
	name, s := p.peek(), &planv1.Stage{}
	if !slices.Contains(stageNames, name.value) || name.kind != tokenKeyword {
		return labelFilterStage(p.labelFilter())
	}
	// "| pattern=..." is a label filter that lacks a legal name.
	if after := p.ahead(1); after.is("=") || after.is("=~") {
		p.labelName()
	}
	p.countPart()
	p.next()
	argument := p.peek()
	switch name.value {
	case "json":
		s.Kind = &planv1.Stage_Json{Json: &planv1.JsonParser{Extractions: p.extractions()}}
	case "logfmt":
		s.Kind = &planv1.Stage_Logfmt{Logfmt: p.logfmt()}
	case "pattern":
		s.Kind = &planv1.Stage_Pattern{Pattern: &planv1.PatternParser{Pattern: []byte(p.text())}}
	case "regexp":
		s.Kind = &planv1.Stage_Regexp{Regexp: &planv1.RegexpParser{Regexp: []byte(p.regexp())}}
	case "unpack":
		s.Kind = &planv1.Stage_Unpack{Unpack: &planv1.UnpackParser{}}
	case "line_format":
		s.Kind = &planv1.Stage_LineFormat{LineFormat: &planv1.LineFormat{Template: []byte(p.text())}}
	case "label_format":
		s.Kind = &planv1.Stage_LabelFormat{LabelFormat: p.labelFormat()}
	case "drop":
		s.Kind = &planv1.Stage_Drop{Drop: p.labelList()}
	case "keep":
		s.Kind = &planv1.Stage_Keep{Keep: p.labelList()}
	case "decolorize":
		s.Kind = &planv1.Stage_Decolorize{Decolorize: &planv1.Decolorize{}}
	}
	return p.checked(argument, s)
}

func (p *parser) logfmt() *planv1.LogfmtParser {
	m := &planv1.LogfmtParser{}
	for p.peek().kind == tokenFlag {
		switch flag := p.next(); flag.value {
		case "--strict":
			m.Strict = true
		case "--keep-empty":
			m.KeepEmpty = true
		default:
			p.failAt(flag, "logfmt has no flag %s, only --strict and --keep-empty", flag)
		}
	}
	m.Extractions = p.extractions()
	return m
}

func (p *parser) extractions() (extractions []*planv1.Extraction) {
	if t := p.peek(); t.kind == tokenName || t.kind == tokenString {
		p.list(func() {
			p.countPart()
			e := &planv1.Extraction{Label: p.labelName()}
			if e.Source = []byte(e.GetLabel()); p.accept("=") {
				e.Source = []byte(p.text())
			}
			extractions = append(extractions, e)
		})
	}
	if p.peek().kind == tokenFlag {
		p.failAt(p.peek(), "only logfmt takes flags, and they come before its labels")
	}
	return extractions
}

func (p *parser) labelFormat() *planv1.LabelFormat {
	m := &planv1.LabelFormat{}
	p.list(func() {
		p.countPart()
		a := &planv1.LabelAssignment{Label: p.labelName()}
		p.expect("=")
		if kind := p.peek().kind; kind == tokenName || kind == tokenKeyword {
			a.Source = &planv1.LabelAssignment_Rename{Rename: p.labelName()}
		} else {
			a.Source = &planv1.LabelAssignment_Template{Template: []byte(p.text())}
		}
		m.Assignments = append(m.Assignments, a)
	})
	return m
}

func (p *parser) labelList() *planv1.LabelList {
	m := &planv1.LabelList{}
	p.list(func() {
		p.countPart()
		item := &planv1.Matcher{Name: p.labelName()}
		if _, ok := textOps[p.peek().text]; ok {
			item = p.matcher(item.GetName())
		}
		m.Labels = append(m.Labels, item)
	})
	return m
}

var conversions = map[string]planv1.Conversion{
	"bytes":            planv1.Conversion_CONVERSION_BYTES,
	"duration":         planv1.Conversion_CONVERSION_DURATION,
	"duration_seconds": planv1.Conversion_CONVERSION_DURATION,
}

// unwrap reads "| unwrap" and its filters, or returns nil.
func (p *parser) unwrap() *planv1.Unwrap {
	if !p.atUnwrap() {
		return nil
	}
	p.expect("|")
	p.expect("unwrap")
	u := &planv1.Unwrap{}
	if p.ahead(1).is("(") {
		name, ok := p.next(), false
		if u.Conversion, ok = conversions[name.value]; !ok {
			p.failAt(name, "there is no conversion %s, only duration, duration_seconds and bytes", name)
		}
		p.expect("(")
		u.Label = p.labelName()
		p.expect(")")
	} else {
		u.Label = p.labelName()
	}
	for p.atStage() {
		if t := p.next(); !t.is("|") || p.peek().kind == tokenKeyword {
			p.failAt(t, "only label filters may follow unwrap: move this stage before it")
		}
		u.Filters = append(u.Filters, p.labelFilter())
	}
	return u
}
