package logql

import (
	"fmt"
	"strconv"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stage"
)

// Limits on a query. They bound the recursion of whatever walks its tree, and
// the memory that its compiled stages take.
const (
	MaxQueryBytes = 256 << 10
	// maxNesting counts parentheses and calls within each other.
	maxNesting = 200
	// maxParts counts stages, filter alternatives, label tests and binary operators together.
	maxParts = 2000
	// maxRegexps is for each log query. A regex may keep megabytes of states on each worker.
	maxRegexps = 100
)

// Parse returns the tree of a valid query. Its errors are fault.Invalid and,
// unless the query is too long, wrap an *Error.
func Parse(query string) (Expr, error) {
	return parseWith(query, func(p *parser) Expr { return p.expression(precedenceOr) })
}

// ParseLogQuery is Parse for callers that need lines, not numbers.
func ParseLogQuery(query string) (*LogQuery, error) {
	return parseWith(query, func(p *parser) *LogQuery {
		start := p.peek()
		log, ok := p.expression(precedenceOr).(*LogQuery)
		if !ok {
			p.failAt(start, `this is a metric query, but a log query is needed here, such as {app="web"} |= "error"`)
		}
		return log
	})
}

// ParseSelector reads a bare stream selector. Unlike one in a query, it may
// match every stream, and may be "{}".
func ParseSelector(selector string) ([]*planv1.Matcher, error) {
	return parseWith(selector, (*parser).matchers)
}

func parseWith[T any](query string, rule func(*parser) T) (result T, err error) {
	if len(query) > MaxQueryBytes {
		return result, fault.Invalid.Errorf("the query has %d bytes; the limit is %d KiB", len(query), MaxQueryBytes>>10)
	}
	p := &parser{query: query, tokens: tokenize(query)}
	parsed := rule(p)
	if p.peek().kind != tokenEnd {
		p.unexpected("the end of the query")
	}
	if p.err != nil {
		return result, fault.Invalid.Wrap(p.err)
	}
	return parsed, nil
}

// A parser descends recursively, one method for each rule. It keeps its first
// error and from then on sees only the end of the query, so that every rule
// returns at once and none has to check.
type parser struct {
	query  string
	tokens []token // those not yet read
	err    *Error

	nesting, parts, regexpSize int
	regexps                    int // since the last selector began
}

func (p *parser) peek() token { return p.tokens[0] }

// ahead returns the token n places past the next.
func (p *parser) ahead(n int) token { return p.tokens[min(n, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept reads the next token if it is the given symbol or word.
func (p *parser) accept(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(strconv.Quote(text))
	}
}

func (p *parser) expectKind(kind tokenKind, want string) token {
	if p.peek().kind != kind {
		p.unexpected(want)
	}
	return p.next()
}

func (p *parser) failAt(t token, format string, args ...any) {
	if p.err != nil {
		return
	}
	message := fmt.Sprintf(format, args...)
	if t.kind == tokenBad {
		message = t.value
	}
	p.err, p.tokens = newError(p.query, t.offset, message), p.tokens[len(p.tokens)-1:]
}

func (p *parser) unexpected(want string) {
	t := p.peek()
	p.failAt(t, "expected %s, but found %s%s", want, t, misplacedHint(t))
}

// enter opens a level of nesting, which leave closes.
func (p *parser) enter() {
	if p.nesting++; p.nesting > maxNesting {
		p.failAt(p.peek(), "the query is nested more than %d deep", maxNesting)
	}
}

func (p *parser) leave() { p.nesting-- }

func (p *parser) countPart() {
	if p.parts++; p.parts > maxParts {
		p.failAt(p.peek(), "the query has more than %d stages, tests and operators; one regex can hold many alternatives", maxParts)
	}
}

// list reads one or more items with commas between them.
func (p *parser) list(item func()) {
	for item(); p.peek().is(","); item() {
		comma := p.next()
		if t := p.peek(); t.kind == tokenEnd || t.is("}") || t.is(")") || t.is("|") {
			p.failAt(comma, "nothing follows this comma: remove it")
		}
	}
}

func (p *parser) labelName() string {
	t := p.peek()
	switch {
	case t.kind == tokenKeyword:
		p.failAt(t, `%s is a keyword and cannot name a label; extract such a field under another name, as in | json my_%s=%[1]s`, t, t.value)
	case t.kind == tokenString:
		p.failAt(t, "a label name takes no quotes")
	case t.kind == tokenName && p.ahead(1).is("-") && p.ahead(2).kind == tokenName:
		p.failAt(p.ahead(1), "a label name has _ in place of a dash")
	}
	return p.expectKind(tokenName, "a label name").text
}

// labelNames reads a list in parentheses, which may be empty.
func (p *parser) labelNames() (names []string) {
	if !p.accept("(") {
		p.unexpected("labels in parentheses, as in (app, env)")
	}
	if !p.peek().is(")") {
		p.list(func() { names = append(names, p.labelName()) })
	}
	p.expect(")")
	return names
}

// text reads a string.
func (p *parser) text() string {
	if t := p.peek(); t.kind == tokenName || t.kind == tokenNumber || t.kind == tokenQuantity {
		p.failAt(t, "expected a string: write %s with its quotes", t)
	}
	return p.expectKind(tokenString, "a string").value
}

// regexp reads a string that holds a regex.
func (p *parser) regexp() string {
	t := p.peek()
	expr := p.text()
	size, err := stage.RegexpSize(expr)
	p.check(t, err)
	if p.regexpSize += size; p.regexpSize > stage.MaxRegexpSize {
		p.failAt(t, "the query's regexes are too large: with their repeats written out they have over %d parts", stage.MaxRegexpSize)
	}
	if p.regexps++; p.regexps > maxRegexps {
		p.failAt(t, "a log query may have at most %d regexes; join alternatives into one with |", maxRegexps)
	}
	return expr
}

// number reads a number without a sign.
func (p *parser) number() float64 {
	t := p.expectKind(tokenNumber, "a number")
	value, err := strconv.ParseFloat(t.text, 64)
	if err != nil {
		p.failAt(t, "the number %s is out of range", t)
	}
	return value
}

// sign reads an optional + or -, and returns 1 or -1.
func (p *parser) sign() int {
	if !p.accept("+") && p.accept("-") {
		return -1
	}
	return 1
}

// check blames a token for err, unless that is nil.
func (p *parser) check(t token, err error) {
	if err != nil {
		p.failAt(t, "%s", err)
	}
}
