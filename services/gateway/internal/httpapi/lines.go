package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

// Each line is searched for every field that the parameters name.
const maxListedFields = 64

var linesProtocol = pipeline.NewProtocol("jsonl")

type linesResponse struct {
	Accepted int      `json:"accepted"`
	Refused  int      `json:"refused"`
	Undated  int      `json:"undated"`
	Reasons  []string `json:"reasons,omitempty"`
}

func (a api) lines(w http.ResponseWriter, r *http.Request) {
	options, err := lineOptions(r)
	if err != nil {
		wire.WriteError(w, err)
		return
	}
	if mediaType(r) == "multipart/form-data" {
		wire.WriteError(w, fault.Invalid.Errorf("send the lines as the body itself, as curl --data-binary @FILE does, and not as a form"))
		return
	}
	report, err := a.ingest(r, linesProtocol, func(push *pipeline.Push, sent []byte) ([]byte, string, error) {
		encoding := contentEncoding(r)
		if encoding == "" && bytes.HasPrefix(sent, []byte("\x1f\x8b")) { // a .gz file, uploaded as it is
			encoding = "gzip"
		}
		body, err := push.Decompress(sent, encoding)
		if err != nil {
			return nil, "", err
		}
		return body, "", push.Decoder.Lines(body, options)
	})
	if err != nil {
		wire.WriteError(w, err)
		return
	}
	status := http.StatusOK
	if report.Refused > 0 {
		status = http.StatusBadRequest
	}
	respondJSON(w, status, linesResponse{report.Accepted, report.Refused, report.Undated, report.Reasons})
}

func respondJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		wire.WriteError(w, err)
		return
	}
	respond(w, status, jsonType, append(body, '\n'))
}

// lineOptions reads the parameters of JSON lines and of bulk requests. The
// names with a leading underscore are those that VictoriaLogs uses.
func lineOptions(r *http.Request) (options intake.LineOptions, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return options, fault.Invalid.Errorf("read the URL's parameters: %w", err)
	}
	options.TimeFields = fieldList(query, "time_field", "_time_field")
	options.MessageFields = fieldList(query, "message_field", "_msg_field")
	options.StreamFields = fieldList(query, "stream_fields", "_stream_fields")
	if len(options.TimeFields)+len(options.MessageFields)+len(options.StreamFields)+len(query["label"]) > maxListedFields {
		return options, fault.Invalid.Errorf("the parameters name more than %d fields and labels", maxListedFields)
	}
	for _, pair := range query["label"] {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return options, fault.Invalid.Errorf("the label %.60q must be written name=value", pair)
		}
		options.Labels = append(options.Labels, labels.Label{Name: name, Value: value})
	}
	if app := query.Get("app"); app != "" {
		options.Labels = append(options.Labels, labels.Label{Name: "app", Value: app}, labels.Label{Name: labels.App, Value: app})
	}
	if options.KeepBlank, err = strconv.ParseBool(cmp.Or(query.Get("keep_blank"), "false")); err != nil {
		return options, fault.Invalid.Errorf("keep_blank must be true or false")
	}
	// A + that was not escaped arrives as a space.
	options.Dates, err = stamp.NewParser(query.Get("date_order"), strings.ReplaceAll(query.Get("time_zone"), " ", "+"))
	return options, fault.Invalid.Wrap(err)
}

func fieldList(query url.Values, name, alias string) (fields []string) {
	for _, list := range slices.Concat(query[name], query[alias]) {
		for field := range strings.SplitSeq(list, ",") {
			if field = strings.TrimSpace(field); field != "" {
				fields = append(fields, field)
			}
		}
	}
	return fields
}
