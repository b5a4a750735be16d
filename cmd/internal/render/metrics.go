package render

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/labels"
)

const chartCells = 40

var bars = []rune("▁▂▃▄▅▆▇█")

// Metrics prints the result of a metric query.
func (p *Printer) Metrics(res *queryv1.QueryResponse) error {
	switch {
	case len(res.GetSeries()) == 0:
	case p.Format == JSONL:
		for _, s := range res.GetSeries() {
			p.jsonSeries(s)
		}
	case p.Format == Raw:
		for _, s := range res.GetSeries() {
			p.rawSeries(s)
		}
	case res.GetStep().AsDuration() == 0:
		rows := [][]string{{"VALUE", "SERIES"}}
		for _, s := range res.GetSeries() {
			for _, point := range s.GetPoints() {
				rows = append(rows, []string{exact(point.GetValue()), Selector(s.GetLabels())})
			}
		}
		p.table(rows)
	default:
		p.rangeTable(res)
	}
	return p.flush()
}

// Selector returns a label set as a LogQL selector, made harmless.
func Selector(set map[string]string) string { return Safe(labels.FromMap(set).String()) }

func (p *Printer) rawSeries(s *queryv1.Series) {
	name := Selector(s.GetLabels())
	for _, point := range s.GetPoints() {
		p.buf = fmt.Appendf(p.buf, "%s\t%s\t%s\n", point.GetTime().AsTime().Format(time.RFC3339Nano), exact(point.GetValue()), name)
	}
}

func (p *Printer) jsonSeries(s *queryv1.Series) {
	p.jsonObject(`{"labels":`, s.GetLabels())
	p.buf = append(p.buf, `,"points":[`...)
	for i, point := range s.GetPoints() {
		if i > 0 {
			p.buf = append(p.buf, ',')
		}
		value := exact(point.GetValue())
		if !isFinite(point.GetValue()) { // JSON has no such numbers
			value = strconv.Quote(value)
		}
		p.buf = fmt.Appendf(p.buf, `{"time":%q,"value":%s}`, point.GetTime().AsTime().Format(time.RFC3339Nano), value)
	}
	p.buf = append(p.buf, "]}\n"...)
}

func (p *Printer) rangeTable(res *queryv1.QueryResponse) {
	start, end, step := res.GetStart().AsTime(), res.GetEnd().AsTime(), res.GetStep().AsDuration()
	rows := [][]string{{"MIN", "MEAN", "MAX", "LAST", "CHART", "SERIES"}}
	for _, s := range res.GetSeries() {
		values, sum := make([]float64, len(s.GetPoints())), 0.0
		for i, point := range s.GetPoints() {
			values[i] = point.GetValue()
			sum += values[i]
		}
		if n := len(values); n > 0 {
			rows = append(rows, []string{
				short(slices.Min(values)), short(sum / float64(n)), short(slices.Max(values)), short(values[n-1]),
				chart(s.GetPoints(), start, end, step), Selector(s.GetLabels()),
			})
		}
	}
	p.table(rows)
	p.paint(dim, fmt.Sprintf("%s to %s, step %s", start.In(p.Zone).Format(time.DateTime), end.In(p.Zone).Format(time.DateTime), step))
	p.buf = append(p.buf, '\n')
}

// chart draws a series on one line, from zero to its own peak. A cell shows the
// largest of its steps, so that no spike is lost, and is blank if they have no value.
func chart(points []*queryv1.Point, start, end time.Time, step time.Duration) string {
	steps := int(end.Sub(start)/step) + 1
	cells := slices.Repeat([]float64{math.Inf(-1)}, max(1, min(steps, chartCells)))
	low, high := 0.0, 0.0
	for _, point := range points {
		if v := point.GetValue(); isFinite(v) {
			i := min(max(int(point.GetTime().AsTime().Sub(start)/step)*len(cells)/max(steps, 1), 0), len(cells)-1)
			cells[i], low, high = max(cells[i], v), min(low, v), max(high, v)
		}
	}
	var line strings.Builder
	for _, v := range cells {
		switch {
		case !isFinite(v):
			line.WriteByte(' ')
		case high == low:
			line.WriteRune(bars[0])
		default: // halved, so that the span of two huge values stays finite
			line.WriteRune(bars[int(math.Round((v/2-low/2)/max(high/2-low/2, math.SmallestNonzeroFloat64)*float64(len(bars)-1)))])
		}
	}
	return line.String()
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// exact spells v with every digit.
func exact(v float64) string {
	if size := math.Abs(v); size >= 1e21 || size != 0 && size < 1e-6 {
		return strconv.FormatFloat(v, 'g', -1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// short keeps every whole digit, and at least four digits in all.
func short(v float64) string {
	if math.Abs(v) >= 1000 {
		return exact(math.Round(v))
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}
