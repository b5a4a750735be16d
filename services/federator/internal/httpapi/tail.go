package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/federator/internal/jsonw"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

const (
	maxDelay  = 5 * time.Second
	pingEvery = 10 * time.Second
	// stallLimit ends a tail whose reader takes no message for this long.
	stallLimit = 10 * time.Minute
	// maxCloseReasonBytes is what RFC 6455 leaves for the reason in a close frame.
	maxCloseReasonBytes = 123
)

func (a *api) tail(w http.ResponseWriter, r *http.Request) {
	p := newParams(r)
	req := tail.Request{Query: p.logQuery(), Limit: p.integer("limit", read.DefaultLimit, 0), Delay: p.duration("delay_for")}
	if req.Delay > maxDelay {
		p.refuse("delay_for", "between 0 and 5 seconds")
	}
	var startErr, cursorErr error
	req.Start, startErr = read.OpenStart(p.time("start"), p.form.Get("since"), p.now)
	req.Cursor, cursorErr = read.DecodeCursor(p.form.Get("cursor"))
	if p.note(errors.Join(startErr, cursorErr)); p.err != nil {
		wire.WriteError(w, p.err)
		return
	}
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	s := &socket{w: w, r: r, categorized: isCategorized(r), hangUp: hangUp}
	s.close(a.tailer.Follow(ctx, req, s.send))
}

// A socket is the WebSocket of one tail. It is opened by the first batch, so a
// tail that cannot start is refused with a plain status, and a client that sees
// the upgrade knows that no later line will be missed.
type socket struct {
	w           http.ResponseWriter
	r           *http.Request
	categorized bool
	hangUp      context.CancelFunc

	answered bool // the HTTP status has been written
	conn     *websocket.Conn
	watcher  sync.WaitGroup
	buf      []byte
}

func (s *socket) open() (err error) {
	s.answered = true
	// The server's guards have checked the Origin, against the hosts that it allows.
	if s.conn, err = websocket.Accept(s.w, s.r, &websocket.AcceptOptions{InsecureSkipVerify: true}); err != nil {
		return err
	}
	connected := s.conn.CloseRead(context.WithoutCancel(s.r.Context()))
	s.watcher.Go(func() {
		defer s.hangUp()
		for {
			select {
			case <-connected.Done():
				return
			case <-time.After(pingEvery):
				// Pings only keep proxies from cutting a quiet tail: a late pong is no fault.
				_ = s.conn.Ping(connected)
			}
		}
	})
	return nil
}

func (s *socket) send(ctx context.Context, batch tail.Batch) error {
	if s.conn == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	if len(batch.Rows) == 0 && len(batch.Dropped) == 0 {
		return nil
	}
	s.buf = appendTailMessage(s.buf[:0], batch, s.categorized)
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	return fault.Canceled.Wrap(s.conn.Write(ctx, websocket.MessageText, s.buf))
}

// close tells the client why the tail ended.
func (s *socket) close(cause error) {
	switch {
	case !s.answered:
		wire.WriteError(s.w, cause)
	case s.conn == nil:
	case wire.Retryable(cause) || fault.KindOf(cause) == fault.Canceled:
		// Grafana and logcli reconnect only after a close without a handshake.
		_ = s.conn.CloseNow()
	default:
		reason := wire.Message(cause)
		_ = s.conn.Close(websocket.StatusInternalError, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReasonBytes)], ""))
	}
	s.watcher.Wait()
}

func appendTailMessage(dst []byte, batch tail.Batch, categorized bool) []byte {
	if dst = append(dst, '{'); categorized {
		dst = append(dst, categorizedFlags...)
	}
	dst = appendRuns(append(dst, `"streams":`...), batch.Rows, categorized)
	if len(batch.Dropped) > 0 {
		dst = append(dst, `,"dropped_entries":[`...)
		for _, d := range batch.Dropped {
			dst = jsonw.Labels(append(dst, `{"labels":`...), d.Stream)
			dst = jsonw.Int(append(dst, `,"timestamp":"`...), d.Oldest)
			dst = append(jsonw.Int(append(dst, `","entries":`...), d.Entries), "},"...)
		}
		dst = jsonw.Close(dst, ']')
	}
	return append(jsonw.String(append(dst, `,"cursor":`...), read.EncodeCursor(batch.Cursor)), '}')
}
