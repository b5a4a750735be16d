//go:build external

package test

import (
	"strings"
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

const (
	genericPush  = `{"streams":[{"labels":{"app":"web"},"entries":[{"line":"hello, reader"}]}]}`
	genericQuery = `{"query":"{app=\"web\"}","since":"1h"}`
)

// runner returns a function that runs program with the fixed and its own arguments, and checks the output.
func runner(t *testing.T, program string, fixed ...string) func(want string, args ...string) {
	return func(want string, args ...string) {
		t.Helper()
		if got := harness.Output(t, harness.Command(t, program, append(fixed[:len(fixed):len(fixed)], args...)...)); !strings.Contains(got, want) {
			t.Errorf("%s %q printed\n%s\nwant %q in it", program, args, got, want)
		}
	}
}

func TestCurlSpeaksBothHTTPVersions(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"--http1.1", "--http2-prior-knowledge"} {
		s := harness.Start(t)
		curl := runner(t, "curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*", version)
		curl("ready", s.URL+"/ready")
		curl(`"accepted"`, "--json", genericPush, s.URL+"/kerf.ingest.v1.IngestService/Push")
		curl(`"hello, reader"`, "--json", genericQuery, s.URL+"/kerf.query.v1.QueryService/Query")
		curl(`"hello, reader"`, "--get", "--data-urlencode", `query={app="web"}`, s.URL+"/loki/api/v1/query_range")
	}
}

func TestGrpcurlWorksByReflection(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	grpcurl := runner(t, "grpcurl", "-plaintext")
	grpcurl("kerf.ingest.v1.IngestService\nkerf.query.v1.QueryService\n", s.Addr, "list")
	grpcurl("rpc Query", s.Addr, "describe")
	grpcurl(`"SERVING"`, s.Addr, "grpc.health.v1.Health/Check")
	grpcurl(`"accepted"`, "-d", genericPush, s.Addr, "kerf.ingest.v1.IngestService/Push")
	grpcurl(`"hello, reader"`, "-d", genericQuery, s.Addr, "kerf.query.v1.QueryService/Query")
	grpcurl(`"hello, reader"`, "-d", genericQuery, s.Addr, "kerf.query.v1.QueryService/Export")
}
