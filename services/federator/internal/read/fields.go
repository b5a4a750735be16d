package read

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
)

// A Field is a metadata item, or a label that a parser finds in lines.
type Field struct {
	Name string
	// Parsers names the stages that yield the field. It is nil for metadata, and
	// empty for a label that only the query's own stages set.
	Parsers  []string
	JSONPath []string
	// Lines counts the sampled lines that have the field, and Values those with each value.
	Lines  int64
	Values map[string]int64

	lastLine int // the last sampled line that counted, from 1
}

// Fields returns the fields of the query's newest lines, sorted by name, and how
// many lines it read. A line's fields are its metadata, what "| json" or else
// "| logfmt" extracts from it, and the labels that the query's stages set.
func (r *Reader) Fields(ctx context.Context, q *logql.LogQuery, span Range, sample int) ([]*Field, int, error) {
	json, jsonErr := stage.Compile(&planv1.Stage{Kind: &planv1.Stage_Json{Json: &planv1.JsonParser{}}})
	logfmt, logfmtErr := stage.Compile(&planv1.Stage{Kind: &planv1.Stage_Logfmt{Logfmt: &planv1.LogfmtParser{}}})
	if err := errors.Join(jsonErr, logfmtErr); err != nil {
		return nil, 0, err
	}
	f := &fieldFinder{fields: map[string]*Field{}, json: json, logfmt: logfmt}
	_, err := r.Export(ctx, LogRequest{Query: q, Range: span, Limit: sample}, func(rows []*scanv1.Row) error {
		for _, row := range rows {
			f.grown = 0
			f.readRow(row)
			if err := budget.From(ctx).Grow(int64(f.grown)); err != nil {
				return err
			}
		}
		return nil
	})
	fields := slices.SortedFunc(maps.Values(f.fields), func(a, b *Field) int { return strings.Compare(a.Name, b.Name) })
	return fields, f.lines, err
}

// A fieldFinder gathers fields. It runs the real stages, so each name that it
// reports is the one that a query would have to use.
type fieldFinder struct {
	fields       map[string]*Field
	lines        int
	grown        int // bytes taken for the current row
	json, logfmt stage.Stage
	scanner      stage.JSONScanner
	row          stage.Row
	parsed       []byte
}

func (f *fieldFinder) readRow(row *scanv1.Row) {
	f.lines++
	e := entry.Entry{Line: alias.String(row.GetLine()), Metadata: labels.View(row.GetMetadata())}
	for name, value := range e.Metadata.All() {
		f.count(name, value)
	}

	stream, parser, parse := labels.View(row.GetPlace().GetStream()), "json", f.json
	if !f.isJSON(e.Line) {
		parser, parse = "logfmt", f.logfmt
	}
	f.row.Reset(stream, e)
	parse.Apply(&f.row)
	f.row.Delete(labels.Error)
	f.row.Delete(labels.ErrorDetails)
	f.parsed = f.row.AppendGroup(f.parsed[:0], stage.Parsed)
	pathless := false
	for name, value := range labels.View(f.parsed).All() {
		field := f.count(name, value)
		if !slices.Contains(field.Parsers, parser) {
			field.Parsers = append(field.Parsers, parser)
			slices.Sort(field.Parsers)
			pathless = pathless || parser == "json"
		}
	}
	if pathless {
		f.notePaths(e.Line, stream, e.Metadata)
	}

	for name, value := range labels.View(row.GetParsed()).All() {
		if name == labels.Error || name == labels.ErrorDetails {
			continue
		}
		if field := f.count(name, value); field.Parsers == nil {
			field.Parsers = []string{}
		}
	}
}

func (f *fieldFinder) isJSON(line string) bool {
	for f.scanner.Reset(line); f.scanner.Next(); {
		f.scanner.Skip()
	}
	return f.scanner.Err() == nil
}

// notePaths gives the line's JSON fields their keys, unless they have some.
func (f *fieldFinder) notePaths(line string, stream, metadata labels.Set) {
	for f.scanner.Reset(line); f.scanner.Next(); {
		name := f.scanner.Name()
		if stream.Get(name) != "" || metadata.Get(name) != "" {
			name += "_extracted"
		}
		if field := f.fields[name]; field != nil && field.JSONPath == nil && f.scanner.IsScalar() {
			for _, key := range f.scanner.Path() {
				field.JSONPath = append(field.JSONPath, strings.Clone(key))
				f.grown += len(key) + countBytes
			}
		}
	}
}

// count notes a value of the named field, once for each line.
func (f *fieldFinder) count(name, value string) *Field {
	field := f.fields[name]
	if field == nil {
		field = &Field{Name: strings.Clone(name), Values: map[string]int64{}}
		f.fields[field.Name] = field
		f.grown += len(name) + 4*itemOverheadBytes
	}
	if field.lastLine != f.lines {
		field.lastLine = f.lines
		field.Lines++
		if field.Values[value] == 0 {
			f.grown += len(value) + itemOverheadBytes
		}
		field.Values[strings.Clone(value)]++ // an assignment replaces the key too
	}
	return field
}

// TopValues returns the field's n most frequent values, ties in order of value.
func (f *Field) TopValues(n int) []string {
	values := slices.SortedFunc(maps.Keys(f.Values), func(a, b string) int {
		return cmp.Or(cmp.Compare(f.Values[b], f.Values[a]), strings.Compare(a, b))
	})
	return values[:min(n, len(values))]
}

// fieldTypes lists the types, narrowest first, with the values that each fits.
var fieldTypes = []struct {
	typ  queryv1.FieldType
	fits func(string) bool
}{
	{queryv1.FieldType_FIELD_TYPE_INT, func(s string) bool { _, err := strconv.ParseInt(s, 10, 64); return err == nil }},
	{queryv1.FieldType_FIELD_TYPE_FLOAT, converts(planv1.Conversion_CONVERSION_UNSPECIFIED)},
	{queryv1.FieldType_FIELD_TYPE_BOOLEAN, func(s string) bool { return strings.EqualFold(s, "true") || strings.EqualFold(s, "false") }},
	{queryv1.FieldType_FIELD_TYPE_DURATION, converts(planv1.Conversion_CONVERSION_DURATION)},
	{queryv1.FieldType_FIELD_TYPE_BYTES, converts(planv1.Conversion_CONVERSION_BYTES)},
}

func converts(c planv1.Conversion) func(string) bool {
	return func(s string) bool { _, ok := stage.Convert(c, s); return ok }
}

// Type returns the narrowest type that fits every value that is not empty, so
// that a filter or an unwrap chosen by it works on every sampled line.
func (f *Field) Type() queryv1.FieldType {
	values := slices.DeleteFunc(slices.Collect(maps.Keys(f.Values)), func(s string) bool { return s == "" })
	for _, t := range fieldTypes {
		if len(values) > 0 && !slices.ContainsFunc(values, func(s string) bool { return !t.fits(s) }) {
			return t.typ
		}
	}
	return queryv1.FieldType_FIELD_TYPE_STRING
}
