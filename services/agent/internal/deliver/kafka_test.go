package deliver

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/batch"
)

func TestKafkaRepeatHasTheSameRecord(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "logs"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p"))
	must(err)
	defer cluster.Close()
	cfg := KafkaConfig{Brokers: cluster.ListenAddrs(), Topic: "logs", SASL: "plain", User: "u", Password: "p"}
	request, err := deflate(&ingestv1.PushRequest{IdempotencyKey: "k", Streams: []*ingestv1.Stream{{
		Labels:  map[string]string{"app": "web"},
		Entries: []*ingestv1.Entry{{Time: timestamppb.Now(), Line: "level=warn hello"}, {Line: strings.Repeat("x", batch.MaxBytes)}},
	}}})
	must(err)
	// A new client each time, as after a crash.
	push := func(cfg KafkaConfig) (*ingestv1.PushResponse, error) {
		k, err := NewKafka(cfg, "team", nil)
		must(err)
		defer k.Close()
		return k.Push(t.Context(), request)
	}
	for range 2 {
		if response, err := push(cfg); err != nil || response.GetAccepted() != 1 || response.GetRefused() != 1 {
			t.Fatalf("got %v, %v", response, err)
		}
	}

	consumer, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...), kgo.SASL(cfg.mechanism()), kgo.ConsumeTopics("logs"))
	must(err)
	defer consumer.Close()
	var records []*kgo.Record
	for len(records) < 2 {
		records = append(records, consumer.PollFetches(t.Context()).Records()...)
	}
	if records[0].Partition != records[1].Partition || !bytes.Equal(records[0].Value, records[1].Value) {
		t.Errorf("the repeat differs: %v, %v", records[0], records[1])
	}
	decoded, err := new(batch.Decoder).Decode(records[0].Value)
	must(err)
	var got string
	for stream, entries := range decoded.Streams() {
		for _, e := range entries {
			got += decoded.Tenant + stream.String() + e.Line + e.Metadata.String()
		}
	}
	if want := `team{app="web", service_name="web"}level=warn hello{detected_level="warn"}`; got != want {
		t.Errorf("got %s", got)
	}

	cfg.Topic = "missing"
	if _, err := push(cfg); err == nil || !strings.Contains(err.Error(), "UNKNOWN_TOPIC") {
		t.Errorf("a missing topic gave %v", err)
	}
}

func TestKafkaFollowsATopicThatWasCreatedAnew(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(16, "logs"))
	must(cluster, err)
	defer cluster.Close()
	k, err := NewKafka(KafkaConfig{Brokers: cluster.ListenAddrs(), Topic: "logs"}, "team", nil)
	must(k, err)
	defer k.Close()
	request, err := deflate(&ingestv1.PushRequest{IdempotencyKey: "k", Streams: []*ingestv1.Stream{{
		Labels: map[string]string{"app": "web"}, Entries: []*ingestv1.Entry{{Line: "hello"}},
	}}})
	must(request, err)
	must(k.Push(t.Context(), request))

	remove, create := kmsg.NewPtrDeleteTopicsRequest(), kmsg.NewPtrCreateTopicsRequest()
	remove.TopicNames, remove.Topics = []string{"logs"}, []kmsg.DeleteTopicsRequestTopic{{Topic: new("logs")}}
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "logs", NumPartitions: 1, ReplicationFactor: 1}}
	must(remove.RequestWith(t.Context(), k.client))
	must(create.RequestWith(t.Context(), k.client))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, _ = k.Push(ctx, request) // the attempt that finds out
	must(k.Push(t.Context(), request))
}
