package httpapi

import (
	"encoding/base64"
	"net/http"
	"time"
	"unicode/utf8"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/federator/internal/jsonw"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

// export streams a log query's entries as JSON lines or as bare text.
func (a *api) export(b *reply, r *http.Request, p *params) error {
	q := read.LogRequest{
		Query: p.logQuery(), Range: p.span(), Limit: p.integer("limit", 0, 0),
		Forward: p.choice("direction", "forward", "backward") == "forward", LinesOnly: p.choice("format", "jsonl", "text") == "text",
	}
	if p.err != nil {
		return p.err
	}
	contentType, appendRow := "application/x-ndjson", appendJSONLine
	if q.LinesOnly {
		contentType, appendRow = "text/plain; charset=utf-8", appendTextLine
	}
	b.w.Header().Set("Content-Type", contentType)
	_, err := a.reader.Export(r.Context(), q, func(rows []*scanv1.Row) error {
		for _, row := range rows {
			b.buf = append(appendRow(b.buf, row), '\n')
			b.spill()
		}
		return fault.Canceled.Wrap(b.err)
	})
	return err
}

func appendTextLine(dst []byte, row *scanv1.Row) []byte { return append(dst, row.GetLine()...) }

// appendJSONLine spells a row with the field names of the query API's Entry.
func appendJSONLine(dst []byte, row *scanv1.Row) []byte {
	dst = time.Unix(0, row.GetPlace().GetTime()).UTC().AppendFormat(append(dst, `{"time":"`...), time.RFC3339Nano)
	dst = append(jsonw.String(append(dst, `","line":`...), alias.String(row.GetLine())), ',')
	if !utf8.Valid(row.GetLine()) {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `"lineBytes":"`...), row.GetLine()), `",`...)
	}
	dst = appendGroup(dst, `"labels":`, row.GetStream())
	dst = appendGroup(dst, `"metadata":`, row.GetMetadata())
	return jsonw.Close(appendGroup(dst, `"parsed":`, row.GetParsed()), '}')
}
