module github.com/kerflog/kerf/services/agent

go 1.26.0

replace github.com/kerflog/kerf/gen => ../../gen

replace github.com/kerflog/kerf/internal => ../../internal

require (
	github.com/bmatcuk/doublestar/v4 v4.10.9 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/pierrec/lz4/v4 v4.1.34 // indirect
	github.com/twmb/franz-go v1.22.5 // indirect
	github.com/twmb/franz-go/pkg/kfake v0.0.0-20260918054303-01f206a7e32c // indirect
	github.com/twmb/franz-go/pkg/kmsg v1.15.3 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)
