package node

import (
	"strings"
	"testing"
)

func TestBackendsThatCannotWorkAreRefused(t *testing.T) {
	kafka := func(b *Backends) { b.Kafka.Brokers = []string{"127.0.0.1:1"} }
	for want, change := range map[string]func(*Backends){
		"--catalog must be":      func(b *Backends) { b.Catalog = "mysql://kerf:hunter2@127.0.0.1/kerf" },
		"or the path":            func(b *Backends) { b.Catalog = "host=127.0.0.1 password=hunter2" },
		"and --store":            func(b *Backends) { kafka(b); b.Catalog = "postgres://kerf:hunter2@127.0.0.1/kerf" },
		"needs --kafka-brokers":  func(b *Backends) { b.Sources = []string{"logs:jsonl"} },
		"topic kerf is read":     func(b *Backends) { kafka(b); b.Sources = []string{"kerf:jsonl"} },
		"--kafka-user and":       func(b *Backends) { b.Kafka.Password = "hunter2" },
		"is not TOPIC:FORMAT[:T": func(b *Backends) { kafka(b); b.Sources = []string{"logs"} },
	} {
		b := DefaultConfig().Backends
		change(&b)
		if err := b.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
