package kafka_test

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/journaltest"
	"github.com/kerflog/kerf/internal/journal/kafka"
	"github.com/kerflog/kerf/internal/journal/kafka/kafkatest"
)

func TestSuite(t *testing.T) { kafkatest.Run(t, kafkatest.Start(t).ListenAddrs()...) }

func TestTooFewBrokersAreRefused(t *testing.T) {
	cfg := kafkatest.Config(kafkatest.Start(t).ListenAddrs()...)
	cfg.Replicas = 3
	if _, err := kafka.Open(t.Context(), cfg, kafka.Deps{Catalog: kafkatest.Catalog(t)}); err == nil || !strings.Contains(err.Error(), "--kafka-replicas") {
		t.Fatalf("Open gave %v", err)
	}
}

func TestTLSAndSASL(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	lender.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			broker := kafkatest.Start(t, kfake.TLS(lender.TLS), kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "kerf", "right"))
			cfg, deps := kafkatest.Config(broker.ListenAddrs()...), kafka.Deps{Catalog: kafkatest.Catalog(t)}
			cfg.CAFile, cfg.SASL, cfg.User, cfg.Password = ca, mechanism, "kerf", "right"
			j := kafkatest.Open(t, cfg, deps)
			journaltest.Append(t, j, 0, "a")
			journaltest.WantValues(t, j, 0, journal.Position{}, "a")

			cfg.Password = "mistyped"
			ctx, cancel := context.WithTimeout(t.Context(), time.Second) // the fake hangs up, and the client tries again
			defer cancel()
			if _, err := kafka.Open(ctx, cfg, deps); err == nil || strings.Contains(err.Error(), cfg.Password) {
				t.Errorf("a wrong password gave %v", err)
			}
		})
	}
}
