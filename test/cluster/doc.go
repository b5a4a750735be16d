// Package cluster tests the nodes of compose.yaml as real processes, on real
// Kafka, PostgreSQL and S3 servers. Its tests have the build tag cluster.
package cluster
