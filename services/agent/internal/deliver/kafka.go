package deliver

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
)

// KafkaMaxLineBytes leaves room in a record for a line's labels and metadata.
const KafkaMaxLineBytes = 768 << 10

// KafkaConfig says how to reach the journal's topic.
type KafkaConfig struct {
	Brokers  []string `name:"brokers" placeholder:"HOST:PORT" help:"Write to these Kafka brokers, not to a server."`
	Topic    string   `name:"topic" default:"kerf" help:"The journal's topic."`
	Spread   int      `name:"spread" default:"1" help:"How many partitions one app uses."`
	TLS      bool     `name:"tls" help:"Connect with TLS."`
	SASL     string   `name:"sasl" enum:"plain,scram-sha-256,scram-sha-512" default:"scram-sha-512" help:"The SASL mechanism, if there is a user: ${enum}."`
	User     string   `name:"user" placeholder:"NAME" help:"The SASL user."`
	Password string   `name:"password" env:"KERF_KAFKA_PASSWORD" help:"The SASL password. Prefer the variable: other users can see flags."`
}

// Kafka writes the records that a gateway would write for a request, with the
// same ids, so that a partition drops a repeat.
type Kafka struct {
	client  *kgo.Client
	topicID [16]byte
	topic   string
	tenant  string
	router  batch.Router // Partitions is 0 until the topic has been seen
	sure    bool         // of the topic: the last write succeeded

	message []byte
	decoder intake.Decoder
	sink    recordSink
}

// NewKafka returns a receiver for a tenant's entries. It connects on first use.
func NewKafka(cfg KafkaConfig, tenant string, tlsConfig *tls.Config) (*Kafka, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...),
		kgo.DefaultProduceTopic(cfg.Topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // records are compressed already
		kgo.ProducerLinger(0),
		// Else a record in flight outlives its context. The batch ids cover what this gives up.
		kgo.AllowIdempotentProduceCancellation(),
	}
	if cfg.TLS {
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	if cfg.User != "" {
		options = append(options, kgo.SASL(cfg.mechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("set up Kafka: %w", err)
	}
	return &Kafka{client: client, topic: cfg.Topic, tenant: tenant, router: batch.Router{Spread: cfg.Spread}}, nil
}

func (c KafkaConfig) mechanism() sasl.Mechanism {
	switch c.SASL {
	case "plain":
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()
	}
	return scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()
}

// Push implements Receiver.
func (k *Kafka) Push(ctx context.Context, request []byte) (_ *ingestv1.PushResponse, err error) {
	if !k.sure {
		if err := k.lookUp(ctx); err != nil {
			return nil, fmt.Errorf("look up the Kafka topic %s: %w", k.topic, err)
		}
	}
	if k.message, err = inflate(k.message, request); err != nil {
		return nil, err
	}
	k.sink.builder.Reset(k.tenant, k.router)
	k.decoder.Reset(&k.sink, time.Now().UnixNano())
	key, err := k.decoder.PushProto(k.message)
	if err != nil {
		return nil, err
	}
	var records []*kgo.Record
	for _, r := range k.sink.builder.Finish(batch.NamedKey(key)) {
		records = append(records, &kgo.Record{Partition: int32(r.Partition), Value: r.Value})
	}
	err = k.client.ProduceSync(ctx, records...).FirstErr()
	if k.sure = err == nil; err != nil {
		return nil, fmt.Errorf("write to the Kafka topic %s: %w", k.topic, err)
	}
	report := k.decoder.Report()
	return &ingestv1.PushResponse{Accepted: int64(report.Accepted), Refused: int64(report.Refused), Reasons: report.Reasons}, nil
}

// lookUp asks a broker for the topic.
func (k *Kafka) lookUp(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &k.topic}}
	response, err := request.RequestWith(ctx, k.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		} else if len(topic.Partitions) > 0 {
			return k.adopt(topic.TopicID, len(topic.Partitions))
		}
	}
	return kerr.UnknownTopicOrPartition
}

// adopt starts on a topic, unless it is the known one: a repeat must go to the
// partitions of its first attempt, whatever was added since.
func (k *Kafka) adopt(id [16]byte, partitions int) error {
	if k.router.Partitions > 0 {
		if id == k.topicID {
			return nil
		}
		// A client refuses a topic that was created anew, for good.
		client, err := kgo.NewClient(k.client.Opts()...)
		if err != nil {
			return err
		}
		k.client.Close()
		k.client = client
	}
	k.topicID, k.router.Partitions = id, partitions
	return nil
}

// Close releases the connections.
func (k *Kafka) Close() { k.client.Close() }

// recordSink builds records, and refuses an entry that no record could hold.
type recordSink struct {
	builder     batch.Builder
	streamBytes int
}

func (s *recordSink) Stream(stream labels.Set) {
	s.streamBytes = len(stream)
	s.builder.Stream(stream)
}

func (s *recordSink) Add(e entry.Entry) error {
	if s.streamBytes+len(e.Line)+len(e.Metadata) > batch.MaxBytes {
		s.builder.Skip(e)
		return fault.Invalid.Errorf("the line, labels and metadata take more than the %d KiB of a Kafka record", batch.MaxBytes>>10)
	}
	s.builder.Add(e)
	return nil
}
