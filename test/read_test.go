package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/test/harness"
)

// answer wraps a call's results. The function that it returns fails the test if the call did.
func answer[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func entryLines(entries ...*queryv1.Entry) []string {
	lines := make([]string, len(entries))
	for i, e := range entries {
		lines[i] = e.GetLine()
	}
	return lines
}

// stepLines returns "step from" to "step to".
func stepLines(from, to int) []string {
	var lines []string
	for i := from; i <= to; i++ {
		lines = append(lines, "step "+strconv.Itoa(i))
	}
	return lines
}

func pushAt(c *harness.Client, labels map[string]string, at time.Time, lines ...string) {
	entries := make([]*ingestv1.Entry, len(lines))
	for i, line := range lines {
		entries[i] = harness.Line(at, line)
	}
	c.Push(labels, entries...)
}

func wantSameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d lines %.500s\nwant %d lines %.500s", what, len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
}

func TestPagesJoinUpAmongEqualTimestamps(t *testing.T) {
	s, at := harness.Start(t), time.Now().Add(-time.Minute)
	for i := range 12 {
		if i == 7 {
			s.Flush()
		}
		pushAt(&s.Client, harness.App(fmt.Sprint("app", i%3)), at.Add(time.Duration(i%2)), stepLines(10*i, 10*i+9)...)
	}
	const query = `{app=~"app.*"}`
	want := s.Lines(query)
	s.AtEachMoment(func(moment string) {
		for _, forward := range []bool{true, false} {
			var got []string
			for req := (&queryv1.QueryRequest{Query: query, Limit: 7, Forward: forward}); len(got) == 0 || req.Cursor != ""; {
				page := answer(s.Queries().Query(t.Context(), req))(t)
				got, req.Cursor = append(got, entryLines(page.GetEntries()...)...), page.GetNextCursor()
			}
			if !forward {
				slices.Reverse(got)
			}
			if wantSameLines(t, moment, got, want); len(got) != 120 {
				t.Fatalf("%s: %d lines", moment, len(got))
			}
		}
	})
}

func TestFieldCaseU2_ContextAmongEqualTimestamps(t *testing.T) {
	s, at := harness.Start(t), time.Now().Add(-time.Minute)
	pushAt(&s.Client, harness.App("job"), at, stepLines(1, 15)...)
	pushAt(&s.Client, map[string]string{"app": "job", "shard": "2"}, at, "another stream")
	pushAt(&s.Client, harness.App("job"), at, stepLines(16, 40)...)
	// A cursor taken from the head must still work once its line is in a stripe.
	cursor := answer(s.Queries().Query(t.Context(), &queryv1.QueryRequest{Query: `{app="job"} |= "step 17"`}))(t).GetEntries()[0].GetCursor()
	around := func(cursor string, before, after int32) *queryv1.ContextResponse {
		return answer(s.Queries().Context(t.Context(), &queryv1.ContextRequest{Cursor: cursor, Before: before, After: after}))(t)
	}
	s.AtEachMoment(func(moment string) {
		c := around(cursor, 3, 3)
		wantSameLines(t, moment, entryLines(c.GetBefore()...), stepLines(14, 16))
		wantSameLines(t, moment, entryLines(c.GetEntry()), stepLines(17, 17))
		wantSameLines(t, moment, entryLines(c.GetAfter()...), stepLines(18, 20))
		wantSameLines(t, moment, entryLines(around(c.GetBefore()[0].GetCursor(), 100, 0).GetBefore()...), stepLines(1, 13))
		wantSameLines(t, moment, entryLines(around(c.GetAfter()[2].GetCursor(), 0, 100).GetAfter()...), stepLines(21, 40))
	})
}

func TestFieldCaseQ5_OneOddByteInAValue(t *testing.T) {
	s := harness.Start(t)
	lines := append(slices.Repeat([]string{`user="ann"`}, 98), "user=\"a\x1bb\"", "user=\"c\xffd\"")
	pushAt(&s.Client, harness.App("odd"), time.Now().Add(-time.Minute), lines...)
	const query = `sum by (user) (count_over_time({app="odd"} | logfmt [1h]))`
	s.AtEachMoment(func(moment string) {
		var body struct {
			Data struct {
				Result []struct {
					Metric map[string]string
					Value  [2]any
				}
			}
		}
		res, got := s.Get("/loki/api/v1/query", url.Values{"query": {query}}), ""
		if err := json.Unmarshal([]byte(res.Body), &body); err != nil {
			t.Fatalf("%s: %v in %q", moment, err, res.Body)
		}
		for _, row := range body.Data.Result {
			got += fmt.Sprint(row.Metric["user"], "=", row.Value[1], " ")
		}
		for _, series := range answer(s.Queries().Query(t.Context(), &queryv1.QueryRequest{Query: query, Instant: true}))(t).GetSeries() {
			got += fmt.Sprint(series.GetLabels()["user"], "=", series.GetPoints()[0].GetValue(), " ")
		}
		if want := strings.Repeat("a\x1bb=1 ann=98 c\ufffdd=1 ", 2); got != want {
			t.Errorf("%s: got %q, want %q", moment, got, want)
		}
		if res := s.Get("/loki/api/v1/query_range", url.Values{"query": {`{app="odd"} | logfmt`}}); !json.Valid([]byte(res.Body)) {
			t.Errorf("%s: invalid JSON: %q", moment, res.Body)
		}
	})
}

func TestQueryServiceOverEachProtocol(t *testing.T) {
	s := harness.Start(t)
	lines := stepLines(1, 9000) // several messages of an export
	pushAt(&s.Client, harness.App("web"), time.Now().Add(-time.Minute), lines...)
	for name, option := range map[string]connect.ClientOption{"Connect": connect.WithProtoJSON(), "gRPC": connect.WithGRPC(), "gRPC-Web": connect.WithGRPCWeb()} {
		client := queryv1connect.NewQueryServiceClient(wire.Client(wire.ClientConfig{H2C: true}), s.URL, option)
		page := answer(client.Query(t.Context(), &queryv1.QueryRequest{Query: `{app="web"}`, Limit: 10, Forward: true}))(t)
		got := entryLines(page.GetEntries()...)
		rest := answer(client.Export(t.Context(), &queryv1.ExportRequest{Query: `{app="web"}`, Forward: true, Cursor: page.GetNextCursor()}))(t)
		for rest.Receive() {
			got = append(got, entryLines(rest.Msg().GetEntries()...)...)
		}
		if err := rest.Err(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		wantSameLines(t, name, got, lines)
		if _, err := client.Query(t.Context(), &queryv1.QueryRequest{Query: `{app=`}); connect.CodeOf(err) != connect.CodeInvalidArgument {
			t.Errorf("%s: a broken query gave %v", name, err)
		}
	}
	res := s.Get("/export", url.Values{"query": {`{app="web"}`}, "format": {"text"}})
	wantSameLines(t, "/export", strings.Split(strings.TrimSuffix(res.Body, "\n"), "\n"), lines)
}

func TestVolumeAndPatternsAccountForEveryLine(t *testing.T) {
	s, start := harness.Start(t), time.Now().Add(-30*time.Minute)
	var entries []*ingestv1.Entry
	size := int64(0)
	for i := range 3000 {
		line := fmt.Sprintf([]string{"cut board id=%d", `{"msg":"sold","qty":%d}`, "level=warn msg=slow took=%dms"}[i%3], i)
		entries, size = append(entries, harness.Line(start.Add(time.Duration(i)*400*time.Millisecond), line)), size+int64(len(line))
	}
	s.Push(harness.App("mill"), entries...)
	s.AtEachMoment(func(moment string) {
		volumes := answer(s.Queries().Volume(t.Context(), &queryv1.VolumeRequest{}))(t).GetVolumes()
		if len(volumes) != 1 || volumes[0].GetLines() != 3000 || volumes[0].GetLineBytes() != size {
			t.Errorf("%s: volumes %v, want 3000 lines of %d bytes", moment, volumes, size)
		}
		patterns := answer(s.Queries().Patterns(t.Context(), &queryv1.PatternsRequest{Query: `{app="mill"}`}))(t).GetPatterns()
		if len(patterns) != 3 {
			t.Fatalf("%s: %d patterns: %.2000s", moment, len(patterns), fmt.Sprint(patterns))
		}
		for _, p := range patterns {
			if found := s.Lines(`{app="mill"} |> ` + strconv.Quote(p.GetPattern())); len(found) != 1000 || p.GetLines() != 1000 {
				t.Errorf("%s: %q counts %d lines and finds %d", moment, p.GetPattern(), p.GetLines(), len(found))
			}
		}
	})

	req := &queryv1.QueryRequest{Query: `sum(count_over_time({app="mill"} |= "sold" | json | qty > 10 [1h]))`, Instant: true}
	scans := answer(s.Queries().Explain(t.Context(), &queryv1.ExplainRequest{Request: req}))(t).GetScans()
	if len(scans) != 1 || len(scans[0].GetStages()) != 3 || scans[0].GetStages()[2].GetColumnRows() == 0 || len(scans[0].GetColumns()) == 0 {
		t.Errorf("the explanation shows no work on columns: %v", scans)
	}
	if res := s.As("other").Get("/loki/api/v1/labels", nil); res.Status != http.StatusOK || !strings.Contains(res.Body, `"data":[]`) {
		t.Errorf("another tenant sees %s", res.Body)
	}
}
