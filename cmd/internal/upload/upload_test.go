package upload_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kerflog/kerf/cmd/internal/upload"
	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/stamp"
)

// server keeps each key's entries once, and can lose its answers.
type server struct {
	seen        map[string]bool
	lines       []string
	times       []time.Time
	answersLost int
	stored      chan struct{}
}

func (s *server) push(_ context.Context, sent *ingestv1.PushRequest) (*ingestv1.PushResponse, error) {
	var request ingestv1.PushRequest
	encoded, err := proto.Marshal(sent)
	if err = errors.Join(err, proto.Unmarshal(encoded, &request)); err != nil {
		return nil, err
	}
	entries := request.GetStreams()[0].GetEntries()
	if !s.seen[request.GetIdempotencyKey()] {
		s.seen[request.GetIdempotencyKey()] = true
		for _, e := range entries {
			s.lines, s.times = append(s.lines, string(e.GetLineBytes())), append(s.times, e.GetTime().AsTime())
		}
	}
	if s.answersLost--; s.answersLost >= 0 {
		return nil, fault.Unavailable.Errorf("connection reset")
	}
	if s.stored != nil {
		s.stored <- struct{}{}
	}
	return &ingestv1.PushResponse{Accepted: int64(len(entries))}, nil
}

func (s *server) run(ctx context.Context, inputs ...io.Reader) (upload.Totals, error) {
	s.seen = map[string]bool{}
	var sources []upload.Source
	for _, in := range inputs {
		sources = append(sources, upload.Source{Name: "a.log", Open: func() (io.ReadCloser, error) { return io.NopCloser(in), nil }})
	}
	u := upload.Uploader{
		Push: s.push, Format: new(intake.Format), RetryFor: time.Minute,
		Notef: func(string, ...any) {}, Progress: func(upload.Totals) {},
	}
	return u.Run(ctx, sources)
}

func TestRepeatsAreKeptAndRetriesAreNot(t *testing.T) {
	const n = 100_000
	s := server{answersLost: 2}
	totals, err := s.run(t.Context(), strings.NewReader(strings.Repeat(`{"ts":1711383072,"msg":"the same line, again and again"}`+"\n", n)))
	if err != nil || totals.Accepted != n || len(s.lines) != n || len(s.seen) < 2 {
		t.Errorf("stored %d lines in %d requests; %+v, %v", len(s.lines), len(s.seen), totals, err)
	}
}

func TestLinesKeepTheirBytesAndOrder(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte("\xff\xfez\x00\r\x00\n\x00"))
	_ = w.Close()
	var s server
	totals, err := s.run(t.Context(), strings.NewReader("\ufeff a \r\n\r\n\xe9\x00\nlast"), strings.NewReader(""), &zipped)
	if want := []string{" a ", "\xe9\x00", "last", "z"}; err != nil || !slices.Equal(s.lines, want) || totals.Blank != 1 {
		t.Errorf("got %q, %+v, %v", s.lines, totals, err)
	}
	if !slices.IsSortedFunc(s.times, time.Time.Compare) || time.Since(s.times[0]) > time.Hour {
		t.Errorf("the times are %v", s.times)
	}
}

func TestJSONTimes(t *testing.T) {
	var s server
	totals, err := s.run(t.Context(), strings.NewReader(`{"Time":"25/03/2024 16:11:12"}`+"\n\tat main.go\n"+`{"time":"03/04/2024 10:00"}`+"\n"))
	want := time.Date(2024, 3, 25, 16, 11, 12, 0, time.UTC)
	if !slices.Equal(s.times, []time.Time{want, want}) || totals.Line != 2 {
		t.Errorf("the times are %v, up to line %d", s.times, totals.Line)
	}
	if !errors.Is(err, stamp.ErrAmbiguous) || !strings.HasPrefix(err.Error(), `a.log:3: field time: "03/04/2024 10:00"`) {
		t.Errorf("the error is %v", err)
	}
}

func TestAPipesLineIsSentBeforeTheNextComes(t *testing.T) {
	r, w := io.Pipe()
	s := server{stored: make(chan struct{})}
	go func() {
		defer w.Close()
		for _, line := range []string{"first\n", "second\n"} {
			_, _ = io.WriteString(w, line)
			<-s.stored
		}
	}()
	if totals, err := s.run(t.Context(), r); err != nil || totals.Accepted != 2 {
		t.Errorf("%+v, %v", totals, err)
	}
}
