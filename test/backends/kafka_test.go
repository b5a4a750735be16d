package backends

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/journal/kafka/kafkatest"
	"github.com/kerflog/kerf/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve starts Kerf on a new topic of one partition, which it returns too.
func serve(t *testing.T, broker string, flags ...string) (*harness.Server, string) {
	topic := kafkatest.Config().Topic
	return harness.Start(t, append(flags, "--kafka-brokers", broker, "--kafka-topic", topic, "--kafka-group", topic,
		"--kafka-partitions", "1", "--kafka-replicas", "1")...), topic
}

// produce writes numbered lines to a source, one a record, and returns them.
func produce(t *testing.T, broker, topic, name string, count int) (lines []string) {
	var records []*kgo.Record
	for i := range count {
		lines = append(lines, fmt.Sprintf(`{"app":"web","time":"%s","n":"%s %d"}`, began, name, i))
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(lines[i])})
	}
	check(t, kafkatest.Client(t, []string{broker}).ProduceSync(t.Context(), records...).FirstErr())
	return lines
}

// began is the time of every line, so that only their arrival orders them.
var began = time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)

func wantLines(t *testing.T, s *harness.Server, query string, want []string) {
	t.Helper()
	if got := s.Lines(query); !slices.Equal(got, want) {
		t.Fatalf("%s gives %d lines, want %d, or in another order: %.80q", query, len(got), len(want), got[:min(len(got), 5)])
	}
}

func TestFieldCaseC1_TheTopicIsRecreated(t *testing.T) {
	t.Parallel()
	testRecreatedTopic(t, kafkatest.Start(t).ListenAddrs()[0])
}

func testRecreatedTopic(t *testing.T, broker string) {
	source := kafkatest.Config().Topic
	kafkatest.CreateTopic(t, []string{broker}, source, 1)
	s, own := serve(t, broker, "--kafka-sources", source+":jsonl")
	want := produce(t, broker, source, "first", 800)
	wantLines(t, s, `{service_name="web"}`, want)

	// The first 800 are only in memory when their topic goes.
	kafkatest.CreateTopic(t, []string{broker}, source, 1)
	want = append(want, produce(t, broker, source, "second", 20)...)
	wantLines(t, s, `{service_name="web"}`, want)

	at := time.Now()
	s.Push(harness.App("pushed"), harness.Line(at, "old"))
	s.Flush()
	s.Stop()
	kafkatest.CreateTopic(t, []string{broker}, source, 1)
	kafkatest.CreateTopic(t, []string{broker}, own, 1)
	want = append(want, produce(t, broker, source, "third", 900)...)
	s.Restart()
	s.Push(harness.App("pushed"), harness.Line(at, "new"))
	s.AtEachMoment(func(string) {
		wantLines(t, s, `{service_name="web"}`, want)
		wantLines(t, s, `{service_name="pushed"}`, []string{"old", "new"})
	})
	if n := strings.Count(s.Log(), "the journal was created anew"); n != 3 {
		t.Errorf("%d of 3 changes were reported", n)
	}
}

func TestARecordThatCannotBeReadIsSetAside(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.Start(t).ListenAddrs()
	kafkatest.CreateTopic(t, brokers, "otlp", 1)
	s, _ := serve(t, brokers[0], "--kafka-sources", "otlp:otlp_json")
	export := fmt.Sprintf(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"%d","body":{"stringValue":"kept"}}]}]}]}`, time.Now().UnixNano())
	for _, value := range []string{"not OTLP", export, export} {
		check(t, kafkatest.Client(t, brokers).ProduceSync(t.Context(), &kgo.Record{Topic: "otlp", Value: []byte(value)}).FirstErr())
	}
	wantLines(t, s, `{service_name="unknown_service"}`, []string{"kept"})
	wantLines(t, s, `{service_name="kerf_rejected", topic="otlp"} | kafka_offset="0"`, []string{"not OTLP"})
	if metrics := s.Get("/metrics", nil).Body; !strings.Contains(metrics, `kerf_source_rejected_records_total{topic="otlp"} 1`) {
		t.Error("the record was not counted")
	}
}

func TestARetryThatSpansAddedPartitionsIsStoredOnce(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.Start(t).ListenAddrs()
	s, topic := serve(t, brokers[0], "--kafka-routing-delay", "1ms")
	push := func(line *ingestv1.Entry) {
		for app := range 10 {
			s.Push(harness.App(fmt.Sprint("app", app)), line)
		}
	}
	early := harness.Line(time.Now(), "early")
	push(early)
	kafkatest.AddPartitions(t, brokers, topic, 3)
	harness.Await(t, "the partitions are noticed", func() bool { return strings.Contains(s.Log(), "new partitions") })
	push(early)
	push(harness.Line(time.Now().Add(time.Millisecond), "late"))
	wantLines(t, s, `{service_name=~"app.+"}`, slices.Concat(slices.Repeat([]string{"early"}, 10), slices.Repeat([]string{"late"}, 10)))
}
