package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kerflog/kerf/test/harness"
)

// The short waits let a broker that was killed register again soon.
const kafkaSettings = `process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=%[2]s
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
log.dirs=data
log.cleaner.dedupe.buffer.size=4194304
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
`

// Kafka starts a lone broker, on which topics can have one replica.
func Kafka(t testing.TB) *Process {
	t.Helper()
	p, jars := newProcess(t), filepath.Join(installed(t, "kafka"), "*")
	settings := fmt.Appendf(nil, kafkaSettings, p.Addr, "127.0.0.1:"+freePort())
	must(t, os.WriteFile(filepath.Join(p.dir, "kafka.properties"), settings, 0o600))
	java := func(args ...string) *exec.Cmd {
		return p.program("java", append([]string{
			"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars,
		}, args...)...)
	}
	harness.Run(t, java("kafka.tools.StorageTool", "format", "--standalone", "-t", "a2VyZi10ZXN0LWthZmthMQ", "-c", "kafka.properties"))
	p.command = func() *exec.Cmd { return java("kafka.Kafka", "kafka.properties") }
	p.ready = func() error {
		client, err := kgo.NewClient(kgo.SeedBrokers(p.Addr), kgo.RequestRetries(0))
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, err = kadm.NewClient(client).ListGroups(ctx)
		return err
	}
	p.Restart(t)
	return p
}
