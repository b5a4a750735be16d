package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// A dialect is how one kind of server is fed and asked.
type dialect struct {
	readyPath, pushPath, flushPath string

	// convert, if set, turns a Loki push request into the body that the server takes.
	convert func(request []byte) ([]byte, error)
	request func(q Query, start, end time.Time) string
	// digest reduces an answer to one number that all servers must agree on: the
	// sum of all samples, or for lines the sum of their timestamps' nanoseconds.
	digest func(q Query, body []byte) (float64, error)
}

const lineLimit = "1000"

// dialectOf picks by the server's name; any other name is a server with Loki's API.
func dialectOf(name string) dialect {
	switch name {
	case "victorialogs":
		return victoriaLogsDialect
	case "clickhouse":
		return clickHouseDialect
	}
	return lokiDialect
}

var lokiDialect = dialect{
	readyPath: "/ready", pushPath: "/loki/api/v1/push", flushPath: "/flush",
	request: func(q Query, start, end time.Time) string {
		args := url.Values{"query": {q.LogQL}, "limit": {lineLimit}}
		step := time.Duration(q.StepSeconds) * time.Second
		if step == end.Sub(start) {
			args.Set("time", nanos(end))
			return "/loki/api/v1/query?" + args.Encode()
		}
		if step > 0 {
			args.Set("step", step.String())
		}
		args.Set("start", nanos(start.Add(step)))
		args.Set("end", nanos(end))
		return "/loki/api/v1/query_range?" + args.Encode()
	},
	digest: func(q Query, body []byte) (sum float64, err error) {
		var answer struct {
			Data struct {
				Result []struct {
					Value  []any
					Values [][]any
				}
			}
		}
		if err := json.Unmarshal(body, &answer); err != nil {
			return 0, err
		}
		for _, series := range answer.Data.Result {
			if series.Value != nil {
				series.Values = append(series.Values, series.Value)
			}
			for _, point := range series.Values {
				text := fmt.Sprint(point[1])
				if q.StepSeconds == 0 {
					text = fmt.Sprint(point[0])
					text = text[max(0, len(text)-9):]
				}
				n, err := strconv.ParseFloat(text, 64)
				if err != nil {
					return 0, err
				}
				sum += n
			}
		}
		return sum, nil
	},
}

var victoriaLogsDialect = dialect{
	readyPath: "/health", pushPath: "/insert/loki/api/v1/push?_msg_field=msg", flushPath: "/internal/force_flush",
	request: func(q Query, start, end time.Time) string {
		args := url.Values{"query": {q.LogsQL}, "start": {nanos(start)}, "end": {nanos(end)}}
		if q.StepSeconds == 0 {
			args.Set("limit", lineLimit)
		}
		return "/select/logsql/query?" + args.Encode()
	},
	digest: func(q Query, body []byte) (sum float64, err error) {
		for line := range bytes.Lines(body) {
			var row struct {
				Time time.Time `json:"_time"`
				N    float64   `json:"n,string"`
			}
			if err := json.Unmarshal(line, &row); err != nil {
				return 0, err
			}
			if q.StepSeconds == 0 {
				row.N = float64(row.Time.Nanosecond())
			}
			sum += row.N
		}
		return sum, nil
	},
}

func nanos(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }

var client = &http.Client{
	Timeout:   5 * time.Minute,
	Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: connections},
}

func (s *server) call(method, path string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %.300s", response.Status, answer)
	}
	return answer, err
}
