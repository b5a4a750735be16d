package render

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

// Explanation prints how a query was answered.
func (p *Printer) Explanation(res *queryv1.ExplainResponse) error {
	p.paint(bold, res.GetQuery())
	p.buf = fmt.Appendf(p.buf, "\n%s results; %s\n", humanize.Comma(res.GetResults()), Summary(res.GetStats()))
	for _, scan := range res.GetScans() {
		p.scanReport(scan)
	}
	return p.flush()
}

func (p *Printer) scanReport(scan *queryv1.ScanReport) {
	s, n := scan.GetStats(), humanize.Comma
	p.buf = append(p.buf, "\nscan     "...)
	p.paint(cyan, scan.GetSelector())
	p.buf = fmt.Appendf(p.buf, "\nchunks   %s picked, %s skipped by an index, %s answered from stored counts\n",
		n(s.GetChunks()), n(s.GetChunksSkipped()), n(s.GetChunksCounted()))
	p.buf = fmt.Appendf(p.buf, "rows     %s scanned, %s not yet in columns, %s rebuilt for a stage, %s matched\n",
		n(s.GetRowsScanned()), n(s.GetHeadRows()), n(s.GetRowsRebuilt()), n(s.GetRowsMatched()))
	p.buf = fmt.Appendf(p.buf, "read     %s in %s column runs\n", size(s.GetStoredBytesRead()), n(s.GetRunsRead()))
	if len(scan.GetColumns()) > 0 {
		quoted := make([]string, len(scan.GetColumns()))
		for i, name := range scan.GetColumns() {
			quoted[i] = strconv.Quote(name)
		}
		p.buf = fmt.Appendf(p.buf, "columns  %s\n", strings.Join(quoted, " "))
	}
	if len(scan.GetStages()) > 0 {
		rows := [][]string{{"ON COLUMNS", "ON LINES", "STAGE"}}
		for _, stage := range scan.GetStages() {
			rows = append(rows, []string{n(stage.GetColumnRows()), n(stage.GetLineRows()), stage.GetStage()})
		}
		p.buf = append(p.buf, '\n')
		p.table(rows)
	}
}

// Summary returns a query's cost in one line.
func Summary(s *queryv1.Stats) string {
	return fmt.Sprintf("scanned %s rows (%s of lines) by reading %s, in %s", humanize.Comma(s.GetRowsScanned()),
		size(s.GetLineBytesScanned()), size(s.GetStoredBytesRead()), s.GetElapsed().AsDuration().Round(10*time.Microsecond))
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
