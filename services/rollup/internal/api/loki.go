package api

import (
	"encoding/json"
	"net/http"
	"net/url"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/rollup/internal/edits"
)

const deletePath = "/loki/api/v1/delete"

// loki makes a handler of a call, which returns a body to send as JSON, or nil for 204.
func loki(call func(r *http.Request, tenant string) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		var body any
		name, err := tenant.One(r.Context())
		if err == nil {
			err = fault.Invalid.Wrap(r.ParseForm())
		}
		if err == nil {
			body, err = call(r, name)
		}
		switch {
		case err != nil:
			wire.WriteError(w, err)
		case body == nil:
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body) // only the connection can fail
		}
	})
}

// span reads start and end, each nil if it is not given.
func span(form url.Values) (start, end *timestamppb.Timestamp, err error) {
	read := func(name string) *timestamppb.Timestamp {
		if form.Get(name) == "" {
			return nil
		}
		t, ok := stamp.ParseParam(form.Get(name))
		if !ok {
			err = fault.Invalid.Errorf("%s must be a time in RFC 3339 or Unix seconds", name)
		}
		return timestamppb.New(t)
	}
	start, end = read("start"), read("end")
	return start, end, err
}

// submitDelete ignores max_interval, which only tells Loki how to shard its work.
func (s *Service) submitDelete(r *http.Request, tenant string) (_ any, err error) {
	change := &editv1.Change{Query: r.Form.Get("query"), Action: &editv1.Change_Delete{Delete: true}}
	if len(change.GetQuery()) > maxRequestBytes || !utf8.ValidString(change.GetQuery()) {
		return nil, fault.Invalid.Errorf("the query must be UTF-8 of at most %d bytes", maxRequestBytes)
	}
	if change.Start, change.End, err = span(r.Form); err != nil {
		return nil, err
	}
	_, err = s.Desk.Submit(r.Context(), tenant, access.From(r.Context()).ID(), &editv1.SubmitRequest{Change: change})
	return nil, err
}

type deleteRequest struct {
	ID      string  `json:"request_id"`
	Start   float64 `json:"start_time"`
	End     float64 `json:"end_time"`
	Query   string  `json:"query"`
	Status  string  `json:"status"`
	Created float64 `json:"created_at"`
}

func seconds(t *timestamppb.Timestamp) float64 { return float64(t.AsTime().UnixMilli()) / 1e3 }

func (s *Service) listDeletes(r *http.Request, tenant string) (any, error) {
	start, end, err := span(r.Form)
	if err != nil {
		return nil, err
	}
	if (start == nil) != (end == nil) {
		return nil, fault.Invalid.Errorf("give both start and end, or neither")
	}
	all, err := s.Desk.List(r.Context(), tenant)
	list := []deleteRequest{}
	for _, e := range all {
		change := e.GetChange()
		d := deleteRequest{e.GetId(), seconds(change.GetStart()), seconds(change.GetEnd()), change.GetQuery(), "received", seconds(e.GetCreateTime())}
		if e.GetState() == editv1.State_STATE_DONE {
			d.Status = "processed"
		}
		inRange := start == nil || d.Start <= seconds(end) && seconds(start) <= d.End
		if change.GetDelete() && inRange && e.GetState() != editv1.State_STATE_CANCELED && !edits.IsExpiry(e) {
			list = append(list, d)
		}
	}
	return list, err
}

func (s *Service) cancelDelete(r *http.Request, tenant string) (any, error) {
	id := r.Form.Get("request_id")
	if id == "" {
		return nil, fault.Invalid.Errorf("request_id is required")
	}
	_, err := s.Desk.Cancel(r.Context(), tenant, id, r.Form.Get("force") == "true")
	return nil, err
}
