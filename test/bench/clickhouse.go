package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// clickHouseDialect speaks to clickhouse/serve.py, which takes rows in
// ClickHouse's own binary format. The conversion is not timed.
var clickHouseDialect = dialect{
	readyPath: "/ready", pushPath: "/insert", flushPath: "/flush",
	convert: func(request []byte) (rows []byte, err error) {
		streams, err := decodeRequest(request)
		text := func(s string) { rows = append(binary.AppendUvarint(rows, uint64(len(s))), s...) }
		for _, s := range streams {
			for _, r := range s.records {
				rows = binary.LittleEndian.AppendUint64(rows, uint64(r.at.UnixNano()))
				for _, name := range []string{"app", "cluster", "env", "level", "pod"} {
					text(s.labels[name])
				}
				text(r.line)
				text(r.meta["trace_id"])
				delete(r.meta, "trace_id")
				rows = binary.AppendUvarint(rows, uint64(len(r.meta)))
				for name, value := range r.meta {
					text(name)
					text(value)
				}
			}
		}
		return rows, err
	},
	request: func(q Query, start, end time.Time) string {
		within := fmt.Sprintf("ts >= toDateTime64(%d, 9) AND ts < toDateTime64(%d, 9)", start.Unix(), end.Unix())
		return "/query?" + url.Values{"sql": {strings.ReplaceAll(q.ClickHouse, "@range", within)}}.Encode()
	},
	digest: func(_ Query, body []byte) (sum float64, err error) {
		for line := range bytes.Lines(body) {
			var row struct{ N json.Number }
			if err := json.Unmarshal(line, &row); err != nil {
				return 0, err
			}
			n, err := row.N.Float64()
			if err != nil {
				return 0, err
			}
			sum += n
		}
		return sum, nil
	},
}
