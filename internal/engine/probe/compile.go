package probe

import (
	"math"
	"slices"
	"strconv"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/plain"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A Subject is a set of rows to compile for: those of one form, in streams with the same label names.
type Subject struct {
	Form *chunk.Form
	// Slots bounds the values of the form's slots.
	Slots       []Slot
	StreamNames []string
	// Fixed holds the refs whose value is known.
	Fixed map[Ref]string
}

// A Compiler makes programs of one pipeline. It and its programs belong to one goroutine.
type Compiler struct {
	// rules holds one rule per stage, and one for the output of a metric query.
	rules []rule
	run   run
}

// A rule takes a run through one stage.
type rule func(r *run)

// NewCompiler prepares the stages and, in a metric query, the aggregate that follows them.
func NewCompiler(stages []*planv1.Stage, aggregate *planv1.Aggregate) (*Compiler, error) {
	var sampler *plain.Sampler
	var needs stage.Needs
	if aggregate != nil {
		var err error
		if sampler, err = plain.NewSampler(aggregate); err != nil {
			return nil, err
		}
		needs = sampler.Needs()
	}
	compiled, err := stage.CompileAll(stages, needs)
	if err != nil {
		return nil, err
	}
	c := &Compiler{}
	for i, s := range stages {
		next, err := ruleFor(s, compiled[i])
		if err != nil {
			return nil, err
		}
		c.rules = append(c.rules, next)
	}
	if aggregate != nil {
		last, err := outputRule(aggregate, sampler)
		if err != nil {
			return nil, err
		}
		c.rules = append(c.rules, last)
	}
	return c, nil
}

func ruleFor(s *planv1.Stage, apply stage.Stage) (rule, error) {
	switch kind := s.GetKind().(type) {
	case *planv1.Stage_LineFilter:
		return lineFilterRule(kind.LineFilter)
	case *planv1.Stage_LabelFilter:
		return labelFilterRule(kind.LabelFilter)
	case *planv1.Stage_Json:
		return jsonRule(apply, kind.Json.GetExtractions()), nil
	case *planv1.Stage_Unpack:
		return unpackRule(apply), nil
	case *planv1.Stage_Logfmt:
		return logfmtRule(apply, kind.Logfmt), nil
	case *planv1.Stage_Pattern:
		return patternRule(apply, kind.Pattern.GetPattern())
	case *planv1.Stage_Regexp:
		return regexpRule(apply, string(kind.Regexp.GetRegexp()))
	}
	return rewriteRule(apply, s), nil
}

// A run is one compilation in progress.
type run struct {
	Subject
	program *Program
	ended   bool
	row     stage.Row
	line    Expr
	// stored is set while the line is the stored one, which is cut only at word boundaries.
	stored bool
	// owed holds the guards that a ref needs only if a label that holds it is read.
	owed    map[Ref][]*Predicate
	scratch []byte
}

// Compile returns the program for a subject.
func (c *Compiler) Compile(s Subject) *Program {
	r := &c.run
	r.Subject, r.program, r.ended, r.stored, r.owed = s, &Program{}, false, true, nil
	if s.Form.Packed || len(s.Slots)+len(s.StreamNames) > maxRefs {
		r.end(Plain)
		return r.program
	}
	r.start()
	for i, next := range c.rules {
		r.program.Stage = i
		if next(r); r.ended {
			break
		}
	}
	return r.program
}

// start puts the probe entry in the row.
func (r *run) start() {
	buf := r.scratch[:0]
	for i, name := range r.StreamNames {
		buf = labels.Append(buf, name, r.spell(len(r.Slots)+i))
	}
	streamEnd := len(buf)
	for _, item := range r.Form.Metadata {
		value := item.Value
		if item.Slot >= 0 {
			value = r.spell(item.Slot)
		}
		buf = labels.Append(buf, item.Name, value)
	}
	metadataEnd := len(buf)
	buf = append(buf, r.Form.Text[0]...)
	for ref, text := range r.Form.Text[1:] {
		buf = append(append(buf, r.spell(ref)...), text...)
	}
	r.scratch = buf
	r.row.Reset(labels.View(buf[:streamEnd]), entry.Entry{Line: alias.String(buf[metadataEnd:]), Metadata: labels.View(buf[streamEnd:metadataEnd])})
	if r.line = (Expr{r.Form.Text, slices.Clip(everyRef()[:len(r.Form.Text)-1])}); len(r.Fixed) > 0 {
		r.line = parse(r.row.Line)
	}
}

// spell returns what stands for a ref in the probe.
func (r *run) spell(ref Ref) string {
	if value, ok := r.Fixed[ref]; ok {
		return value
	}
	return markers()[ref*markerBytes():][:markerBytes()]
}

func (r *run) slot(ref Ref) Slot {
	if ref < len(r.Slots) {
		return r.Slots[ref]
	}
	return anyLabel
}

func (r *run) end(e End) {
	if !r.ended {
		r.program.End, r.ended = e, true
	}
}

// split ends the run if there are refs whose values must be known. It reports whether it did.
func (r *run) split(refs []Ref) bool {
	if len(refs) > 0 && !r.ended {
		r.program.Split = distinct(refs)
		r.end(Split)
	}
	return r.ended
}

func distinct(refs []Ref) []Ref { return slices.Compact(slices.Sorted(slices.Values(refs))) }

// filter adds a step, or ends the run if the condition leaves no rows to the column path.
func (r *run) filter(c *Cond) {
	switch {
	case r.ended || c == yes:
	case c == no:
		r.end(Drop)
	case c == fails:
		r.end(Plain)
	default:
		r.program.Steps = append(r.program.Steps, Step{Stage: r.program.Stage, Cond: c})
	}
}

func (r *run) guard(ref Ref, p *Predicate) {
	if !r.ended {
		r.program.Steps = append(r.program.Steps, Step{Stage: r.program.Stage, Cond: &Cond{Value: exprOf(ref), Predicate: p}, Guard: true})
	}
}

// require guards a ref, unless all its values have the property.
func (r *run) require(ref Ref, p *property) {
	if !p.holds(r.slot(ref)) {
		r.guard(ref, &p.Predicate)
	}
}

// requireOnUse is require for a property that affects only the labels that hold the ref.
func (r *run) requireOnUse(ref Ref, p *property) {
	if !p.holds(r.slot(ref)) {
		if r.owed == nil {
			r.owed = map[Ref][]*Predicate{}
		}
		r.owed[ref] = append(r.owed[ref], &p.Predicate)
	}
}

// read returns the expression of a text that came from labels.
func (r *run) read(text string) Expr {
	e := parse(text)
	for _, ref := range e.Refs {
		for _, p := range r.owed[ref] {
			r.guard(ref, p)
		}
		delete(r.owed, ref)
	}
	return e
}

// rewritten takes note of a line that a stage may have replaced.
func (r *run) rewritten() { r.line, r.stored = r.read(r.row.Line), false }

// requireLine guards against the empty line, which parsers treat apart.
func (r *run) requireLine() {
	if len(r.line.Refs) > 0 && !slices.ContainsFunc(r.line.Text, func(text string) bool { return text != "" }) {
		r.require(r.line.Refs[0], nonEmpty)
	}
}

// outputRule describes the sample of a metric query.
func outputRule(a *planv1.Aggregate, sampler *plain.Sampler) (_ rule, err error) {
	sample := func(*run, *Output) {}
	if unwrap := a.GetSample().GetUnwrap(); unwrap != nil {
		if sample, err = unwrapRule(unwrap); err != nil {
			return nil, err
		}
	} else if a.GetSample().GetLineBytes() {
		sample = func(r *run, out *Output) { out.Sample, out.Text = Length, r.line }
	}
	return func(r *run) {
		out := &Output{Number: 1}
		if sample(r, out); r.ended {
			return
		}
		series, err := sampler.Series(&r.row)
		if err != nil {
			r.end(Plain) // which reports the error, if a row is left that counts
			return
		}
		out.describe(r, series)
		r.program.Output = out
	}, nil
}

func (out *Output) describe(r *run, series labels.Set) {
	var key []byte
	for name, value := range series.All() {
		e := r.read(value)
		out.Labels = append(out.Labels, Label{strings.Clone(name), e})
		key = labels.Append(key, name, e.Text[0])
		for i, ref := range e.Refs {
			if !slices.Contains(out.Refs, ref) {
				out.Refs = append(out.Refs, ref)
			}
			key = labels.Append(key, strconv.Itoa(slices.Index(out.Refs, ref)), e.Text[i+1])
		}
	}
	out.Key = string(key)
}

func unwrapRule(u *planv1.Unwrap) (func(*run, *Output), error) {
	var filters []rule
	for _, f := range u.GetFilters() {
		next, err := labelFilterRule(f)
		if err != nil {
			return nil, err
		}
		filters = append(filters, next)
	}
	converts := &Predicate{Check: func(value string) stage.Verdict {
		if _, ok := stage.Convert(u.GetConversion(), value); ok || value == "" {
			return verdict(value != "")
		}
		return stage.Fails
	}}
	if u.GetConversion() == planv1.Conversion_CONVERSION_UNSPECIFIED {
		// Every stored number is finite, so this lets a column of them through unread.
		converts.Number = &planv1.NumberTest{Op: planv1.Op_OP_LESS, Value: math.Inf(1)}
	}
	return func(r *run, out *Output) {
		value, _ := r.row.Lookup(u.GetLabel())
		if out.Text = r.read(value); len(out.Text.Refs) > 0 {
			out.Sample = Converted
			r.filter(&Cond{Value: out.Text, Predicate: converts})
		} else {
			out.Number, _ = stage.Convert(u.GetConversion(), value)
			r.filter(constant(converts.Check(value)))
		}
		for _, next := range filters {
			if !r.ended {
				next(r)
			}
		}
	}, nil
}
