package logql

import planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"

// numberOps are the operators that compare a label with a number, a duration or a size.
var numberOps = map[string]planv1.Op{
	"=": planv1.Op_OP_EQUAL, "==": planv1.Op_OP_EQUAL, "!=": planv1.Op_OP_NOT_EQUAL,
	"<": planv1.Op_OP_LESS, "<=": planv1.Op_OP_LESS_OR_EQUAL, ">": planv1.Op_OP_GREATER, ">=": planv1.Op_OP_GREATER_OR_EQUAL,
}

func labelFilterStage(f *planv1.LabelFilter) *planv1.Stage {
	return &planv1.Stage{Kind: &planv1.Stage_LabelFilter{LabelFilter: f}}
}

func (p *parser) labelFilter() *planv1.LabelFilter {
	f := p.conjunction()
	for p.accept("or") {
		f = &planv1.LabelFilter{Kind: &planv1.LabelFilter_Or{Or: &planv1.LabelFilterPair{Left: f, Right: p.conjunction()}}}
	}
	return f
}

// conjunction reads tests joined by "and", a comma or just a space, which all mean the same.
func (p *parser) conjunction() *planv1.LabelFilter {
	f := p.labelTest()
	for p.accept("and") || p.accept(",") || p.peek().kind == tokenName || p.peek().is("(") {
		f = &planv1.LabelFilter{Kind: &planv1.LabelFilter_And{And: &planv1.LabelFilterPair{Left: f, Right: p.labelTest()}}}
	}
	return f
}

func (p *parser) labelTest() *planv1.LabelFilter {
	if p.accept("(") {
		p.enter()
		defer p.leave()
		f := p.labelFilter()
		p.expect(")")
		return f
	}
	p.countPart()
	start := p.peek()
	if start.kind != tokenName && start.kind != tokenKeyword {
		p.unexpected(`a stage, or a label filter such as status>=500`)
	}
	name, op, value := p.labelName(), p.peek(), p.ahead(1)
	_, isTextOp := textOps[op.text]
	_, isNumberOp := numberOps[op.text]
	switch {
	case start.is("not") && !isTextOp && !isNumberOp:
		p.failAt(start, `LogQL has no "not": use the opposite operator, such as != or !~`)
	case !isTextOp && !isNumberOp:
		p.failAt(start, "there is no stage %s%s", start, stageHint(name))
	case value.is("ip") && p.ahead(2).is("("):
		return p.ipTest(name)
	case value.kind == tokenString && !isTextOp:
		p.failAt(op, "%s compares numbers, which take no quotes; compare text with =, !=, =~ or !~", op)
	case isNumberOp && (value.kind == tokenNumber || value.kind == tokenQuantity || value.is("-") || value.is("+") || !isTextOp):
		return &planv1.LabelFilter{Kind: &planv1.LabelFilter_Number{Number: p.numberTest(name)}}
	}
	f := &planv1.LabelFilter{Kind: &planv1.LabelFilter_Text{Text: p.matcher(name)}}
	p.checked(value, labelFilterStage(f))
	return f
}

func (p *parser) ipTest(name string) *planv1.LabelFilter {
	op := p.next()
	if !op.is("=") && !op.is("!=") {
		p.failAt(op, "ip() works only with = and !=")
	}
	start := p.peek()
	f := &planv1.LabelFilter{Kind: &planv1.LabelFilter_Ip{Ip: &planv1.IpTest{Name: name, Addresses: p.addresses(), Negated: op.is("!=")}}}
	p.checked(start, labelFilterStage(f))
	return f
}

func (p *parser) numberTest(name string) *planv1.NumberTest {
	test := &planv1.NumberTest{Name: name, Op: numberOps[p.next().text]}
	sign := float64(p.sign())
	if p.peek().kind != tokenQuantity {
		test.Value = sign * p.number()
		return test
	}
	t := p.next()
	if d, ok := parseAnyDuration(t.text); ok {
		test.Value, test.Conversion = sign*d.Seconds(), planv1.Conversion_CONVERSION_DURATION
	} else if size, ok := parseSize(t.text); ok && sign > 0 {
		test.Value, test.Conversion = size, planv1.Conversion_CONVERSION_BYTES
	} else {
		p.failAt(t, "%s is not a number, a duration (250ms, 1m30s) or a size (20kB, 1.5MiB; mind the capitals); text needs quotes", t)
	}
	return test
}
