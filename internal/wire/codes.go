package wire

import (
	"context"

	"connectrpc.com/connect"
)

// ErrorCodes passes the error of every method of a handler through [ConnectError].
func ErrorCodes() connect.HandlerOption { return connect.WithInterceptors(errorCodes{}) }

type errorCodes struct{}

func (errorCodes) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		resp, err := next(ctx, req)
		return resp, ConnectError(err)
	}
}

func (errorCodes) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return ConnectError(next(ctx, conn))
	}
}

func (errorCodes) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
