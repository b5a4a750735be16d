// Package wire holds what every HTTP and Connect endpoint of Kerf, and every
// client of one, must agree on: how errors cross the network, how large a
// message may be, and when it is compressed.
//
// Inside a process an error carries a [fault.Kind]. A handler turns it into a
// status once, with [ConnectError] or [WriteError], and a client turns the status
// back into a kind with [FromConnect].
package wire

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kerflog/kerf/internal/fault"
)

// RetryAfter is the least that a caller is asked to wait before it tries again.
const RetryAfter = time.Second

// statusClientClosed is nginx's status for a caller that hung up, which Loki uses too.
const statusClientClosed = 499

var statuses = map[fault.Kind]struct {
	http    int
	connect connect.Code
}{
	fault.Internal:        {http.StatusInternalServerError, connect.CodeInternal},
	fault.Invalid:         {http.StatusBadRequest, connect.CodeInvalidArgument},
	fault.TooLarge:        {http.StatusRequestEntityTooLarge, connect.CodeResourceExhausted},
	fault.Throttled:       {http.StatusTooManyRequests, connect.CodeResourceExhausted},
	fault.Unavailable:     {http.StatusServiceUnavailable, connect.CodeUnavailable},
	fault.NotFound:        {http.StatusNotFound, connect.CodeNotFound},
	fault.Unauthenticated: {http.StatusUnauthorized, connect.CodeUnauthenticated},
	fault.Forbidden:       {http.StatusForbidden, connect.CodePermissionDenied},
	fault.Corrupt:         {http.StatusInternalServerError, connect.CodeDataLoss},
	fault.Canceled:        {statusClientClosed, connect.CodeCanceled},
	fault.Deadline:        {http.StatusGatewayTimeout, connect.CodeDeadlineExceeded},
}

// ConnectError is what a Connect handler returns for err. Nil stays nil.
func ConnectError(err error) error {
	if err == nil {
		return nil
	}
	if ready, ok := err.(*connect.Error); ok && !connect.IsWireError(err) { //nolint:errorlint // a wrapped one has gained context or a kind
		return ready
	}
	kind := kindOf(err)
	out := connect.NewError(statuses[kind].connect, errors.New(Message(err)))
	if Retryable(err) {
		setRetryAfter(out.Meta(), err)
		// OTLP exporters retry ResourceExhausted only when it has this detail.
		if detail, err := connect.NewErrorDetail(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryDelay(err))}); err == nil {
			out.AddDetail(detail)
		}
	}
	return out
}

// WriteError answers an HTTP request with err as plain text.
func WriteError(w http.ResponseWriter, err error) {
	http.Error(w, Message(err), Status(w.Header(), err))
}

// Status returns the HTTP status of err and sets the headers that go with it,
// for a protocol that has its own error body.
func Status(h http.Header, err error) int {
	if Retryable(err) {
		setRetryAfter(h, err)
	}
	return statuses[kindOf(err)].http
}

func setRetryAfter(h http.Header, err error) {
	h.Set("Retry-After", strconv.Itoa(int(retryDelay(err).Seconds())))
}

// retryDelay is err's own hint, rounded up to the whole seconds that the header takes.
func retryDelay(err error) time.Duration {
	return max((fault.WaitOf(err) + time.Second - 1).Truncate(time.Second), RetryAfter)
}

// Retryable reports whether the same request may succeed later.
func Retryable(err error) bool {
	kind := kindOf(err)
	return kind == fault.Throttled || kind == fault.Unavailable
}

// Message returns what a caller may read of err. Nobody wrote an internal
// error's text for callers, and it may hold paths or credentials, so it goes to
// the default logger under a reference that the caller gets in its place.
func Message(err error) string {
	switch kindOf(err) {
	case fault.Internal:
		ref := rand.Text()[:10]
		slog.Error("request failed", "ref", ref, "error", err)
		return fmt.Sprintf("internal error: the server's log has the cause under ref=%s", ref)
	case fault.Corrupt:
		slog.Error("request met damaged data", "error", err)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return strings.ReplaceAll(err.Error(), e.Error(), e.Op+": "+e.Err.Error())
	}
	return err.Error()
}

// FromConnect gives the error of a Connect call the kind that it had on the
// server, and the server's text without the code's name. Nil stays nil.
func FromConnect(err error) error {
	e, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return err
	}
	if !connect.IsWireError(e) && isBroken(e) && fault.KindOf(e) == fault.Internal {
		return fault.Unavailable.Errorf("connection failed: %w", e.Unwrap())
	}
	if cause := e.Unwrap(); cause != nil && cause.Error() != "" {
		err = cause
	}
	return connectKind(e).Wrap(err)
}

// isBroken reports whether an error made on this side means that the answer was
// cut short, which Connect calls internal or unknown, by where the cut fell.
func isBroken(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF)
}

// kindOf is fault.KindOf, knowing also the errors that transports make.
func kindOf(err error) fault.Kind {
	if kind := fault.KindOf(err); kind != fault.Internal {
		return kind
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.TooLarge
	}
	if e, ok := errors.AsType[*connect.Error](err); ok {
		return connectKind(e)
	}
	return fault.Internal
}

func connectKind(e *connect.Error) fault.Kind {
	if e.Code() == connect.CodeResourceExhausted {
		if e.Meta().Get("Retry-After") != "" {
			return fault.Throttled
		}
		return fault.TooLarge
	}
	for kind, status := range statuses {
		if status.connect == e.Code() {
			return kind
		}
	}
	return fault.Internal
}
