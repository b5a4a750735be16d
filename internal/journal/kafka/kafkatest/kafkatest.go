// Package kafkatest runs a fake Kafka broker in process, and checks the Kafka
// journal on that or on a real one.
package kafkatest

import (
	"crypto/rand"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/journal/journaltest"
	"github.com/kerflog/kerf/internal/journal/kafka"
)

// Start starts a fake broker on loopback, which lives as long as the test.
func Start(t testing.TB, opts ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1))...)
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// Config returns the settings of a new topic on a lone broker.
func Config(brokers ...string) kafka.Config {
	name := "kerf-" + rand.Text()
	return kafka.Config{
		Brokers: brokers, Topic: name, Group: name, Partitions: journaltest.Partitions, Replicas: 1,
		Retention: time.Hour, RoutingDelay: time.Minute, SASL: "scram-sha-512",
	}
}

// Catalog returns an empty catalog.
func Catalog(t testing.TB) *catalog.Catalog {
	t.Helper()
	c, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), catalog.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

// Open opens a journal for as long as the test runs.
func Open(t testing.TB, cfg kafka.Config, deps kafka.Deps) *kafka.Journal {
	t.Helper()
	j, err := kafka.Open(t.Context(), cfg, deps)
	check(t, err)
	t.Cleanup(func() { check(t, j.Close()) })
	return j
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
