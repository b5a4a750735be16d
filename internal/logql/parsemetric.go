package logql

import (
	"slices"
	"strconv"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

const (
	vectorFunc       = "vector"
	labelReplaceFunc = "label_replace"
)

// A rangeRule says what a range aggregation accepts.
type rangeRule struct{ lines, unwrap, grouping bool }

var rangeRules = map[RangeOp]rangeRule{
	CountOverTime:    {lines: true},
	BytesOverTime:    {lines: true},
	BytesRate:        {lines: true},
	Rate:             {lines: true, unwrap: true},
	AbsentOverTime:   {lines: true, unwrap: true},
	RateCounter:      {unwrap: true},
	SumOverTime:      {unwrap: true},
	AvgOverTime:      {unwrap: true, grouping: true},
	MinOverTime:      {unwrap: true, grouping: true},
	MaxOverTime:      {unwrap: true, grouping: true},
	FirstOverTime:    {unwrap: true, grouping: true},
	LastOverTime:     {unwrap: true, grouping: true},
	StddevOverTime:   {unwrap: true, grouping: true},
	StdvarOverTime:   {unwrap: true, grouping: true},
	QuantileOverTime: {unwrap: true, grouping: true},
}

var vectorOps = []VectorOp{Sum, Avg, Min, Max, Count, Stddev, Stdvar, TopK, BottomK, ApproxTopK, Sort, SortDesc}

func (op VectorOp) takesK() bool { return op == TopK || op == BottomK || op == ApproxTopK }

// expression reads operands joined by operators that bind at least as tightly as loosest.
func (p *parser) expression(loosest int) Expr {
	left := p.operand()
	for {
		t := p.peek()
		op := BinaryOp(t.value)
		if t.kind == tokenString || op.precedence() < loosest {
			return left
		}
		p.countPart()
		p.next()
		b := &Binary{Op: op, Left: left, Bool: p.accept("bool") && op.IsComparison(), Matching: p.matching(op)}
		if op == Power { // the one operator that groups from the right
			b.Right = p.expression(precedencePower)
		} else {
			b.Right = p.expression(op.precedence() + 1)
		}
		p.checkOperands(t, b)
		left = b
	}
}

func (p *parser) checkOperands(op token, b *Binary) {
	switch {
	case isLog(b.Left) && isLog(b.Right) && b.Op == Or:
		p.failAt(op, `selectors cannot be joined: use a regex, as in {app=~"a|b"}`)
	case isLog(b.Left) || isLog(b.Right):
		p.failAt(op, "%s works on metrics, not on lines: wrap the log query, as in count_over_time(... [5m])", op)
	case b.Op.IsSet() && (IsScalar(b.Right) || IsScalar(b.Left)):
		p.failAt(op, "%s works on series, not on numbers: write a number as vector(0)", op)
	}
}

func isLog(e Expr) bool {
	_, ok := e.(*LogQuery)
	return ok
}

func (p *parser) matching(op BinaryOp) *Matching {
	m := &Matching{On: p.accept("on")}
	if !m.On && !p.accept("ignoring") {
		return nil
	}
	m.Labels = p.labelNames()
	switch {
	case p.accept("group_left"):
		m.Group = GroupLeft
	case p.accept("group_right"):
		m.Group = GroupRight
	default:
		return m
	}
	// Parentheses here hold labels, unless they hold the right operand.
	if p.peek().is("(") && (p.ahead(1).is(")") || p.ahead(1).kind == tokenName && (p.ahead(2).is(",") || p.ahead(2).is(")"))) {
		m.Include = p.labelNames()
	}
	if op.IsSet() { // which match many to many in any case
		m.Group, m.Include = OneToOne, nil
	}
	return m
}

func (p *parser) operand() Expr {
	switch t := p.peek(); {
	case t.is("{"):
		return p.logQuery()
	case t.is("("):
		p.open()
		defer p.close()
		return p.expression(precedenceOr)
	case t.kind == tokenName:
		return p.call()
	case (t.is("-") || t.is("+")) && p.ahead(1).kind != tokenNumber:
		p.failAt(t, "a sign belongs to a number; to negate anything else, write -1 * (...)")
	case t.kind != tokenNumber && !t.is("-") && !t.is("+"):
		p.unexpected(`a query such as {app="web"} or rate({app="web"}[5m])`)
	}
	return &Number{Value: float64(p.sign()) * p.number()}
}

func (p *parser) open() {
	p.enter()
	p.expect("(")
}

func (p *parser) close() {
	p.expect(")")
	p.leave()
}

func (p *parser) call() Expr {
	name := p.next()
	_, isRange := rangeRules[RangeOp(name.value)]
	_, isMatcher := textOps[p.peek().text]
	switch {
	case isMatcher:
		p.failAt(name, `a selector needs braces, as in {%s="value"}`, name.text)
	case isRange:
		return p.rangeAggregation(name)
	case slices.Contains(vectorOps, VectorOp(name.value)):
		return p.vectorAggregation(name)
	case name.is(labelReplaceFunc):
		return p.labelReplace(name)
	case name.is(vectorFunc):
		p.expect("(")
		defer p.expect(")")
		return &Vector{Value: p.number()}
	case p.peek().is("(") || p.atGrouping():
		p.failAt(name, "there is no function %s%s", name, functionHint(name.value))
	default:
		p.failAt(name, `a query starts with a selector or a function; to search for text, write {app="web"} |= %s`, name)
	}
	return &Number{}
}

// series reads a function's argument, which must give series.
func (p *parser) series(function token) Expr {
	start, arg := p.peek(), p.expression(precedenceOr)
	switch {
	case isLog(arg):
		p.failAt(start, "%s works on metrics, not on lines: wrap the log query, as in count_over_time(... [5m])", function.value)
	case IsScalar(arg):
		p.failAt(start, "%s needs series here, not a number", function.value)
	}
	return arg
}

func (p *parser) atGrouping() bool { return p.peek().is("by") || p.peek().is("without") }

// grouping reads "by (...)" or "without (...)", or returns nil.
func (p *parser) grouping() *planv1.Grouping {
	if !p.atGrouping() {
		return nil
	}
	return &planv1.Grouping{Without: p.next().is("without"), Labels: p.labelNames()}
}

func (p *parser) vectorAggregation(name token) Expr {
	a := &VectorAggregation{Op: VectorOp(name.value), Grouping: p.grouping()}
	p.open()
	if a.Op.takesK() {
		k := p.next()
		if a.K, _ = strconv.Atoi(k.text); a.K <= 0 {
			p.failAt(k, "%s needs a whole number above 0 first, as in %[1]s(10, ...)", a.Op)
		}
		p.expect(",")
	}
	a.Arg = p.series(name)
	p.close()
	if a.Grouping == nil {
		a.Grouping = p.grouping()
	}
	if p.atGrouping() {
		p.failAt(p.peek(), "%s has a grouping already", a.Op)
	}
	if a.Grouping != nil && (a.Op == Sort || a.Op == SortDesc || a.Op == ApproxTopK) {
		p.failAt(name, `%s takes no "by" or "without"`, a.Op)
	}
	return a
}

func (p *parser) labelReplace(name token) Expr {
	p.open()
	defer p.close()
	r := &LabelReplace{Arg: p.series(name)}
	argument := func(read func() string) string {
		if !p.accept(",") {
			p.unexpected(`five arguments, as in label_replace(..., "target", "$1", "source", "(.*)")`)
		}
		return read()
	}
	r.Destination, r.Replacement, r.Source, r.Regexp = argument(p.text), argument(p.text), argument(p.text), argument(p.regexp)
	return r
}

func (p *parser) rangeAggregation(name token) Expr {
	a := &RangeAggregation{Op: RangeOp(name.value)}
	rule := rangeRules[a.Op]
	if p.atGrouping() {
		p.failAt(p.peek(), "a grouping cannot come here: put it after the call, or wrap the call, as in sum by (app) (%s(...))", a.Op)
	}
	p.open()
	if a.Op == QuantileOverTime {
		if p.peek().kind != tokenNumber {
			p.unexpected("a quantile from 0 to 1 first, as in quantile_over_time(0.99, ...)")
		}
		a.Quantile = p.number()
		p.expect(",")
	}
	p.logRange(a)
	p.close()
	grouping := p.peek()
	switch a.Grouping = p.grouping(); {
	case a.Unwrap == nil && !rule.lines:
		p.failAt(name, "%s needs a label to take numbers from: add | unwrap NAME before the range", a.Op)
	case a.Unwrap != nil && !rule.unwrap:
		p.failAt(name, "%s works on lines and takes no unwrap; to add up a label, use sum_over_time", a.Op)
	case a.Grouping != nil && !rule.grouping:
		p.failAt(grouping, "%s takes no grouping: wrap it, as in sum by (app) (%[1]s(...))", a.Op)
	}
	return a
}

// logRange reads a log query with its range. The stages may stand before or
// after the range, and parentheses may close before or after it.
func (p *parser) logRange(a *RangeAggregation) {
	opened := 0
	for ; p.peek().is("("); opened++ {
		p.open()
	}
	if p.peek().kind == tokenName && p.ahead(1).is("(") {
		p.failAt(p.peek(), "%s takes a log query, not a metric: LogQL has no subqueries", a.Op)
	}
	a.Log = &LogQuery{Selector: p.selector(), Stages: p.stages()}
	a.Unwrap = p.unwrap()
	for ; opened > 0 && p.peek().is(")"); opened-- {
		p.close()
	}
	a.Range, a.Offset = p.window(), p.offset()
	if a.Log.Stages == nil && a.Unwrap == nil {
		a.Log.Stages, a.Unwrap = p.stages(), p.unwrap()
	}
	for ; opened > 0; opened-- {
		p.close()
	}
}

func (p *parser) window() time.Duration {
	if !p.accept("[") {
		p.unexpected("a range such as [5m]")
	}
	t := p.next()
	d, err := ParseDuration(t.text)
	p.check(t, err)
	if d == 0 {
		p.failAt(t, "a range must be longer than 0")
	}
	p.expect("]")
	return d
}

func (p *parser) offset() time.Duration {
	if !p.accept("offset") {
		return 0
	}
	sign := p.sign()
	d, ok := parseAnyDuration(p.peek().text)
	if !ok {
		p.unexpected("a duration such as 1h")
	}
	p.next()
	return time.Duration(sign) * d
}
