package httpapi

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

// Rows whose labels are equal are one item, whichever group holds each label.
// The answer is long enough to be written in several pieces.
func TestStreamsGroupByTheUnionOfLabels(t *testing.T) {
	rng, want := rand.New(rand.NewPCG(7, 8)), map[labels.Set][][]string{}
	rows := make([]*scanv1.Row, 4000)
	for i := range rows {
		var groups [3]labels.Set
		for _, name := range []string{"a", "b", "c", "d"} {
			g := rng.IntN(3)
			groups[g] = groups[g].Merge(labels.FromStrings(name, strconv.Itoa(rng.IntN(4))))
		}
		line := fmt.Sprintf("%0600d", i)
		rows[i] = &scanv1.Row{Place: &planv1.Place{Time: int64(i)}, Line: []byte(line), Stream: groups[0].Bytes(), Metadata: groups[1].Bytes(), Parsed: groups[2].Bytes()}
		all := groups[0].Merge(groups[1]).Merge(groups[2])
		want[all] = append(want[all], []string{strconv.Itoa(i), line})
	}
	w := httptest.NewRecorder()
	b := newReply(w, httptest.NewRequest(http.MethodGet, "/", nil))
	b.addStreams(rows, false)
	b.finish()
	var items []struct {
		Stream map[string]string
		Values [][]string
	}
	if err := json.Unmarshal(w.Body.Bytes(), &items); err != nil || len(items) != len(want) {
		t.Fatalf("%d items, want %d: %v", len(items), len(want), err)
	}
	for _, item := range items {
		if !reflect.DeepEqual(item.Values, want[labels.FromMap(item.Stream)]) {
			t.Fatalf("%v has the wrong entries", item.Stream)
		}
	}
}

func benchmarkReply(b *testing.B, fill func(*reply)) {
	b.ReportAllocs()
	for b.Loop() {
		r := newReply(nil, nil)
		fill(r)
		b.SetBytes(int64(len(r.buf)))
		r.release()
	}
}

func BenchmarkThousandLines(b *testing.B) {
	for _, name := range []string{"shared labels", "own labels"} {
		rng, rows := rand.New(rand.NewPCG(1, 1)), make([]*scanv1.Row, 1000)
		for i := range rows {
			id := fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())
			metadata := labels.FromStrings(labels.Level, "info")
			if name == "own labels" {
				metadata = metadata.Merge(labels.FromStrings("trace_id", id))
			}
			rows[i] = &scanv1.Row{
				Place: &planv1.Place{Time: 1.8e18 + rng.Int64N(1e12)}, Metadata: metadata.Bytes(),
				Stream: labels.FromStrings("app", "shop", "env", "prod", "pod", fmt.Sprint("shop-7d9f-", rng.IntN(8)), labels.App, "shop").Bytes(),
				Line: fmt.Appendf(nil, `{"ts":"2027-01-02T10:11:12.%03dZ","level":"info","msg":"request served","path":"/api/orders/%d","status":200,"ms":%d,"trace_id":%q}`,
					rng.IntN(1000), rng.IntN(1<<rng.IntN(30)), rng.IntN(500), id),
			}
		}
		b.Run(name, func(b *testing.B) { benchmarkReply(b, func(r *reply) { r.addStreams(rows, false) }) })
	}
}

func BenchmarkMatrixOfFiveThousandPoints(b *testing.B) {
	for name, scale := range map[string]float64{"counts": 1, "rates": 60} {
		rng, series := rand.New(rand.NewPCG(1, 1)), make([]query.Series, 20)
		for i := range series {
			series[i].Labels = labels.FromStrings("pod", strconv.Itoa(i))
			for step := range int64(250) {
				series[i].Points = append(series[i].Points, query.Point{Time: 1.8e18 + step*60e9, Value: float64(rng.IntN(5000)) / scale})
			}
		}
		b.Run(name, func(b *testing.B) { benchmarkReply(b, func(r *reply) { r.addMatrix(series, read.Stats{}) }) })
	}
}
