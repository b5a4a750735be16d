package httpapi

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

// params reads a request's parameters. It keeps the first error, so a handler
// reads all that it needs and then checks err once. An empty parameter counts as absent.
type params struct {
	form url.Values
	now  time.Time
	err  error
}

func newParams(r *http.Request) *params {
	p := &params{now: time.Now()}
	if err := r.ParseForm(); err != nil {
		p.err = fault.Invalid.Errorf("read the parameters: %w", err)
	}
	p.form = r.Form
	return p
}

func (p *params) note(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *params) refuse(name, want string) {
	p.note(fault.Invalid.Errorf("%s: %.64q is not %s", name, p.form.Get(name), want))
}

func (p *params) required(name string) string {
	text := p.form.Get(name)
	if text == "" {
		p.note(fault.Invalid.Errorf("the %s parameter is missing", name))
	}
	return text
}

// integer reads a whole number that is not below least.
func (p *params) integer(name string, fallback, least int) int {
	text := p.form.Get(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		p.refuse(name, "a whole number of at least "+strconv.Itoa(least))
	}
	return n
}

// choice reads one of the given words, in any case. The first is the default.
func (p *params) choice(name string, words ...string) string {
	text := p.form.Get(name)
	for _, word := range words {
		if text == "" || strings.EqualFold(text, word) {
			return word
		}
	}
	p.refuse(name, strings.Join(words, " or "))
	return ""
}

// time reads a time, and gives nil if it is absent.
func (p *params) time(name string) *time.Time {
	text := p.form.Get(name)
	if text == "" {
		return nil
	}
	t, ok := stamp.ParseParam(text)
	if !ok {
		p.refuse(name, "a time in RFC 3339, Unix seconds or Unix nanoseconds")
	}
	return &t
}

// span reads start, end and since.
func (p *params) span() read.Range {
	span, err := read.NewRange(p.time("start"), p.time("end"), p.form.Get("since"), p.now)
	p.note(err)
	return span
}

func (p *params) step(span read.Range) time.Duration {
	step, err := span.Step(p.form.Get("step"))
	p.note(err)
	return step
}

func (p *params) duration(name string) time.Duration {
	d, err := read.Duration(name, p.form.Get(name), 0)
	p.note(err)
	return d
}

func (p *params) expr() logql.Expr {
	expr, err := logql.Parse(p.required("query"))
	p.note(err)
	return expr
}

func (p *params) logQuery() *logql.LogQuery {
	q, err := logql.ParseLogQuery(p.required("query"))
	p.note(err)
	return q
}

func (p *params) selector(text string) read.Selector {
	selector, err := read.ParseSelector(text)
	p.note(err)
	return selector
}
