// Package agent tests the kerf-agent binary with real neighbours: a Kerf server,
// logrotate, journalctl and kube-apiserver. Its benchmarks compare it with
// VictoriaLogs' vlagent. All need the build tag external.
package agent
