package httpapi

import (
	"net/http"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/services/federator/internal/jsonw"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

func (a *api) queryRange(b *reply, r *http.Request, p *params) error {
	expr, q := p.expr(), logParams(p)
	q.Range = p.span()
	step := p.step(q.Range)
	if p.err != nil {
		return p.err
	}
	var isLog bool
	if q.Query, isLog = expr.(*logql.LogQuery); isLog {
		return a.logs(b, r, q)
	}
	result, stats, err := a.reader.Metric(r.Context(), expr, q.Range, step)
	if err == nil {
		b.addMatrix(result.Series, stats)
	}
	return err
}

func (a *api) queryInstant(b *reply, r *http.Request, p *params) error {
	expr, at := p.expr(), read.Nanos(p.now)
	if t := p.time("time"); t != nil {
		at = read.Nanos(*t)
	}
	if logParams(p); p.err != nil {
		return p.err
	}
	result, stats, err := a.reader.Metric(r.Context(), expr, read.Range{Start: at, End: at}, 0)
	if err != nil {
		return err
	}
	if result.Scalar {
		b.openResult("scalar", "")
		b.buf = appendPoint(b.buf, at, result.Series[0].Points[0].Value)
		b.closeResult(stats, 0)
		return nil
	}
	b.openResult("vector", "[")
	for _, s := range result.Series {
		b.addSample(s.Labels, at, s.Points[0].Value)
	}
	b.closeSeries(stats)
	return nil
}

// logParams reads the parameters that only log queries use. They are checked for any query.
func logParams(p *params) read.LogRequest {
	return read.LogRequest{
		Limit:    p.integer("limit", read.DefaultLimit, 1),
		Forward:  p.choice("direction", "backward", "forward") == "forward",
		Interval: p.duration("interval"),
	}
}

func (a *api) logs(b *reply, r *http.Request, q read.LogRequest) error {
	rows, stats, err := a.reader.Logs(r.Context(), q)
	if err != nil {
		return err
	}
	// Grafana reads the keys in order, and must meet the flags before the result.
	b.add(successData + `{"resultType":"streams",`)
	categorized := isCategorized(r)
	if categorized {
		b.add(categorizedFlags)
	}
	b.add(`"result":`)
	b.addStreams(rows, categorized)
	b.closeResult(stats, len(rows))
	return nil
}

func (b *reply) addMatrix(series []query.Series, stats read.Stats) {
	b.openResult("matrix", "[")
	for _, s := range series {
		b.addSeries(s.Labels, len(s.Points), func(i int) (int64, float64) { return s.Points[i].Time, s.Points[i].Value })
	}
	b.closeSeries(stats)
}

func (b *reply) openResult(resultType, opening string) {
	b.add(successData + `{"resultType":"` + resultType + `","result":` + opening)
}

// addSeries appends an item of a matrix, and a comma.
func (b *reply) addSeries(set labels.Set, points int, point func(int) (int64, float64)) {
	b.buf = append(jsonw.Labels(append(b.buf, `{"metric":`...), set), `,"values":[`...)
	for i := range points {
		t, value := point(i)
		b.buf = append(appendPoint(b.buf, t, value), ',')
		b.spill()
	}
	b.buf = append(jsonw.Close(b.buf, ']'), "},"...)
}

// addSample appends an item of a vector, and a comma.
func (b *reply) addSample(set labels.Set, t int64, value float64) {
	b.buf = append(jsonw.Labels(append(b.buf, `{"metric":`...), set), `,"value":`...)
	b.buf = append(appendPoint(b.buf, t, value), "},"...)
	b.spill()
}

func appendPoint(dst []byte, t int64, value float64) []byte {
	return append(jsonw.Sample(append(jsonw.Seconds(append(dst, '['), t), ','), value), ']')
}

// closeSeries ends a matrix or vector, and the answer.
func (b *reply) closeSeries(stats read.Stats) {
	b.buf = jsonw.Close(b.buf, ']')
	b.closeResult(stats, 0)
}

// closeResult appends the statistics and ends the answer. Kerf's counters go
// under the nearest of Loki's names: heads are the ingester, stripes the store.
// Clients refuse a fraction in any of them but the times.
func (b *reply) closeResult(s read.Stats, entries int) {
	perSecond := func(n int64) int64 { return int64(float64(n) / max(s.Elapsed, time.Microsecond).Seconds()) }
	b.buf = jsonw.Seconds(append(b.buf, `,"stats":{"summary":{"queueTime":0,"execTime":`...), int64(s.Elapsed))
	for _, counter := range [...]struct {
		before string
		n      int64
	}{
		{`,"bytesProcessedPerSecond":`, perSecond(s.GetLineBytes())},
		{`,"linesProcessedPerSecond":`, perSecond(s.GetRows())},
		{`,"totalBytesProcessed":`, s.GetLineBytes()},
		{`,"totalLinesProcessed":`, s.GetRows()},
		{`,"totalPostFilterLines":`, s.GetRowsMatched()},
		{`,"totalEntriesReturned":`, int64(entries)},
		{`},"querier":{"store":{"totalChunksRef":`, s.GetChunks()},
		{`,"totalChunksDownloaded":`, s.GetChunks() - s.GetChunksSkipped() - s.GetChunksCounted()},
		{`,"chunk":{"compressedBytes":`, s.GetBytesRead()},
		{`,"decompressedLines":`, max(0, s.GetRows()-s.GetHeadRows())},
		{`}}},"ingester":{"store":{"chunk":{"headChunkLines":`, s.GetHeadRows()},
	} {
		b.buf = jsonw.Int(append(b.buf, counter.before...), counter.n)
	}
	b.add(`}}}}}`)
	b.addWarnings(s)
	b.add(`}`)
}

// addWarnings says what the result may lack, where Grafana and logcli show it.
func (b *reply) addWarnings(s read.Stats) {
	if !s.CompleteUntil.IsZero() {
		b.w.Header().Set("Kerf-Complete-Until", s.CompleteUntil.UTC().Format(time.RFC3339Nano))
	}
	if len(s.Missing) > 0 {
		warning := "the result is partial: these datacenters cannot be read: " + strings.Join(s.Missing, ", ")
		b.buf = append(jsonw.String(append(b.buf, `,"warnings":[`...), warning), ']')
	}
}

// mayBePartial lets a request ask for a partial result, for a handler that ends in closeResult.
func mayBePartial(next handler) handler {
	return func(b *reply, r *http.Request, p *params) error {
		if strings.EqualFold(r.Header.Get("Kerf-Allow-Partial"), "true") || p.choice("allow_partial", "false", "true") == "true" {
			r = r.WithContext(read.WithPartial(r.Context()))
		}
		return next(b, r, p)
	}
}
