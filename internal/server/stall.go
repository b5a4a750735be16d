package server

import (
	"io"
	"net/http"
	"time"
)

const (
	// A client slower than this uses up its timeout, though bytes still trickle.
	minBytesPerSecond = 1 << 10
	// Large writes are cut up, so that a slow but steady reader shows progress.
	writePieceBytes = 256 << 10
)

// A watchdog drops a client that keeps the server waiting in one direction.
// Only time spent blocked on the client counts, and bytes moved earn it back,
// so a quiet tail or a slow query is never cut. It is one timer reset per call,
// where a deadline per call would cost HTTP/2 a trip to the connection's goroutine.
type watchdog struct {
	control     *http.ResponseController
	limit, left time.Duration
	timer       *time.Timer
	fired       chan struct{}
}

// wait runs one blocking call, which reports the bytes that it moved.
func (d *watchdog) wait(call func() (int, error)) (int, error) {
	if d.timer == nil {
		d.fired = make(chan struct{}, 1)
		d.timer = time.AfterFunc(d.left, func() {
			setDeadline(d.control, time.Unix(1, 0))
			d.fired <- struct{}{}
		})
	} else {
		d.timer.Reset(d.left)
	}
	began := time.Now()
	n, err := call()
	if !d.timer.Stop() {
		<-d.fired // the controller must not be used once the handler returns
	}
	d.left = min(d.limit, d.left-time.Since(began)+time.Duration(n)*time.Second/minBytesPerSecond)
	return n, err
}

// setDeadline ignores errors: they mean that the connection is gone already.
func setDeadline(control *http.ResponseController, t time.Time) {
	_ = control.SetReadDeadline(t)
	_ = control.SetWriteDeadline(t)
}

// watchStalls puts a watchdog on each direction of an exchange.
func watchStalls(w http.ResponseWriter, r *http.Request, limit time.Duration) (*response, *http.Request) {
	dog := watchdog{control: http.NewResponseController(w), limit: limit, left: limit}
	if r.Body != http.NoBody {
		watched := *r // net/http inspects the original's body after the handler
		watched.Body = &requestBody{ReadCloser: r.Body, dog: dog}
		r = &watched
	}
	return &response{ResponseWriter: w, dog: dog}, r
}

type requestBody struct {
	io.ReadCloser
	dog watchdog
}

func (b *requestBody) Read(p []byte) (int, error) {
	return b.dog.wait(func() (int, error) { return b.ReadCloser.Read(p) })
}

// Close blocks too, on HTTP/1.1, while it drains what is left.
func (b *requestBody) Close() error {
	_, err := b.dog.wait(func() (int, error) { return 0, b.ReadCloser.Close() })
	return err
}

// A response is a watched ResponseWriter that remembers its status.
type response struct {
	http.ResponseWriter
	dog    watchdog
	status int // 0 until the header is decided
}

func (w *response) WriteHeader(status int) {
	w.begin(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) begin(status int) {
	if w.status == 0 {
		w.status = status
	}
}

func (w *response) Write(p []byte) (written int, err error) {
	w.begin(http.StatusOK)
	for {
		piece := p[written:min(len(p), written+writePieceBytes)]
		n, err := w.dog.wait(func() (int, error) { return w.ResponseWriter.Write(piece) })
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
}

// Flush makes a response an http.Flusher, which Connect's streams require.
func (w *response) Flush() { _ = w.FlushError() }

// FlushError is what http.ResponseController calls.
func (w *response) FlushError() error {
	w.begin(http.StatusOK)
	_, err := w.dog.wait(func() (int, error) { return 0, w.dog.control.Flush() })
	return err
}

// Unwrap lets a WebSocket reach the connection.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish bounds what net/http does after the handler: it sends what is buffered
// and drains an unread body. It clears the deadlines before the next request.
func (w *response) finish() { setDeadline(w.dog.control, time.Now().Add(max(w.dog.left, time.Second))) }
