package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

func invoke(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut strings.Builder
	code = run(t.Context(), args, &Console{In: strings.NewReader(""), Out: &out, Err: &errOut})
	return out.String(), errOut.String(), code
}

// flakyServer has the lines 0 to 4, and breaks the connection after every two that it sends.
type flakyServer struct {
	queryv1connect.UnimplementedQueryServiceHandler
	refusal error
	calls   atomic.Int32
}

func (f *flakyServer) Export(_ context.Context, req *queryv1.ExportRequest, stream *connect.ServerStream[queryv1.ExportResponse]) error {
	f.calls.Add(1)
	if f.refusal != nil {
		return wire.ConnectError(f.refusal)
	}
	first, _ := strconv.Atoi(req.GetCursor())
	for i := first; i < 5 && (req.GetLimit() == 0 || int64(i-first) < req.GetLimit()); i++ {
		if err := stream.Send(&queryv1.ExportResponse{Entries: []*queryv1.Entry{{Line: strconv.Itoa(i)}}, NextCursor: strconv.Itoa(i + 1)}); err != nil {
			return err
		}
		if i == first+1 {
			panic(http.ErrAbortHandler)
		}
	}
	return stream.Send(&queryv1.ExportResponse{Stats: &queryv1.Stats{}})
}

func (f *flakyServer) start(t *testing.T) string {
	_, handler := queryv1connect.NewQueryServiceHandler(f)
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func TestQueryResumesABrokenStream(t *testing.T) {
	addr := new(flakyServer).start(t)
	for limit, want := range map[int]string{0: "0\n1\n2\n3\n4\n", 2: "0\n1\n", 3: "0\n1\n2\n"} {
		out, stderr, code := invoke(t, "query", "--addr", addr, "-o", "raw", "-n", fmt.Sprint(limit), `{a="b"}`)
		if out != want || code != exitOK {
			t.Errorf("limit %d: got %q, code %d, %s", limit, out, code, stderr)
		}
	}
}

func TestRefusalsPickTheExitCode(t *testing.T) {
	for kind, want := range map[fault.Kind]int{
		fault.Invalid: exitBadRequest, fault.TooLarge: exitBadRequest, fault.Unavailable: exitUnavailable,
		fault.Throttled: exitUnavailable, fault.Forbidden: exitDenied, fault.NotFound: exitFailed,
	} {
		server := &flakyServer{refusal: kind.Errorf("no \x1b[2J")}
		_, stderr, code := invoke(t, "query", "--addr", server.start(t), `{a="b"}`)
		if code != want || stderr != `kerf: no \x1b[2J`+"\n" || server.calls.Load() != 1 {
			t.Errorf("kind %d: code %d after %d calls, %q", kind, code, server.calls.Load(), stderr)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	t.Setenv("KERF_ADDR", other.URL)
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"qeury"}, exitBadRequest, `did you mean "query"`},
		{[]string{"query", "--from", "03/04/2026", `{a="b"}`}, exitBadRequest, "ambiguous"},
		{[]string{"query", "-C1", "vector(1)"}, exitBadRequest, "need a log query"},
		{[]string{"labels", "--addr", "ftp://127.0.0.1"}, exitBadRequest, "is not a URL"},
		{[]string{"labels"}, exitFailed, "is it a Kerf server?"},
	} {
		if _, stderr, code := invoke(t, c.args...); code != c.code || !strings.Contains(stderr, c.want) {
			t.Errorf("%q: code %d, %q", c.args, code, stderr)
		}
	}
}

func TestParseMoment(t *testing.T) {
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"now": "11:00", "90m": "09:30", "2027-01-02 08:15": "07:15", "2027-01-02T08:15:00Z": "08:15", "1798876800": "08:00",
	} {
		if got, err := parseMoment(text, now); err != nil || got.UTC().Format("2006-01-02 15:04") != "2027-01-02 "+want {
			t.Errorf("%q gave %v, %v; want %s UTC", text, got.UTC(), err, want)
		}
	}
}

func TestComplete(t *testing.T) {
	for typed, want := range map[string]string{
		"ex":               "explain\nexport\n",
		"comp":             "completions\n",
		"query --fo":       "--forward\n",
		"query -o ":        "text\nraw\njsonl\n",
		"tail --color a":   "auto\nalways\n",
		"completions z":    "zsh\n",
		"query --forward ": "",
	} {
		if got, stderr, _ := invoke(t, append([]string{"complete", "--"}, strings.Split(typed, " ")...)...); got != want {
			t.Errorf("%q gave %q %s, want %q", typed, got, stderr, want)
		}
	}
}
