// Package rpcapi serves QueryService over Connect, gRPC and gRPC-Web.
//
// It turns requests into calls of the read and tail packages, and their results
// into messages. A protobuf string must be UTF-8, so all text that came from
// logs passes through one function on its way out.
package rpcapi

import (
	"errors"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

// maxRequestBytes is far above any query, and far below what a push may be.
const maxRequestBytes = 10 << 20

type service struct {
	reader *read.Reader
	tailer *tail.Tailer
}

// Routes returns the service's endpoints.
func Routes(reader *read.Reader, tailer *tail.Tailer) []route.Route {
	prefix, handler := queryv1connect.NewQueryServiceHandler(&service{reader: reader, tailer: tailer},
		wire.HandlerOptions(), connect.WithReadMaxBytes(maxRequestBytes), wire.ErrorCodes())
	return []route.Route{
		{Pattern: prefix, Scope: route.Read, Handler: reader.Scoped(handler)},
		// A tail lasts for hours, and opens a memory account for each scan instead.
		{Pattern: queryv1connect.QueryServiceTailProcedure, Scope: route.Read, Handler: handler},
	}
}

// A ranged request has the fields that spell a time range.
type ranged interface {
	GetQuery() string
	GetSince() string
	GetStart() *timestamppb.Timestamp
	GetEnd() *timestamppb.Timestamp
}

// parseRequest reads a request's query, with the given parser, and its range.
func parseRequest[Q any](req ranged, parse func(string) (Q, error)) (Q, read.Range, error) {
	q, queryErr := parse(req.GetQuery())
	span, rangeErr := read.NewRange(timeOf(req.GetStart()), timeOf(req.GetEnd()), req.GetSince(), time.Now())
	return q, span, errors.Join(queryErr, rangeErr)
}

func timeOf(ts *timestamppb.Timestamp) *time.Time {
	if ts == nil {
		return nil
	}
	return new(ts.AsTime())
}

// count reads a field in which 0 stands for the fallback.
func count[N int32 | int64](name string, n N, fallback int) (int, error) {
	switch {
	case n < 0:
		return 0, fault.Invalid.Errorf("%s is %d, and cannot be negative", name, n)
	case n == 0:
		return fallback, nil
	}
	return int(n), nil
}
