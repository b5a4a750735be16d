package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// spillBytes is how much of a body is gathered before it is written. A shorter
	// body goes out in one write, with its length.
	spillBytes = 1 << 20
	// Below gzipMinBytes, compressing takes longer than sending.
	gzipMinBytes = 32 << 10
)

var (
	buffers     = sync.Pool{New: func() any { return new([]byte) }}
	compressors = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // fails only for an unknown level
		return w
	}}
)

// A reply is an answer being written. Handlers append to buf and call spill
// between items, so that a body of any size needs little memory.
type reply struct {
	buf    []byte
	status int

	w       http.ResponseWriter
	r       *http.Request
	pooled  *[]byte
	out     io.Writer // nil until the first write
	gzipper *gzip.Writer
	err     error
}

func newReply(w http.ResponseWriter, r *http.Request) *reply {
	pooled := buffers.Get().(*[]byte)
	return &reply{buf: (*pooled)[:0], status: http.StatusOK, w: w, r: r, pooled: pooled}
}

func (b *reply) add(text string) { b.buf = append(b.buf, text...) }

// addValue appends v by reflection, which suits the small answers.
func (b *reply) addValue(v any) error {
	text, err := json.Marshal(v)
	b.buf = append(b.buf, text...)
	return err
}

// spill writes the buffer out if it is long. The last byte stays, because
// closing a JSON list replaces its final comma.
func (b *reply) spill() {
	if last := len(b.buf) - 1; last >= spillBytes {
		b.write(b.buf[:last], false)
		b.buf = append(b.buf[:0], b.buf[last])
	}
}

// finish writes the rest of the body. An error here means that the client has
// gone, and there is no one left to tell.
func (b *reply) finish() {
	b.write(b.buf, true)
	if b.gzipper != nil {
		_ = b.gzipper.Close()
		b.gzipper.Reset(io.Discard)
		compressors.Put(b.gzipper)
	}
}

func (b *reply) release() {
	if cap(b.buf) <= 4*spillBytes {
		*b.pooled = b.buf
		buffers.Put(b.pooled)
	}
}

func (b *reply) write(data []byte, last bool) {
	if b.out == nil {
		b.begin(len(data), last)
	}
	if b.err == nil {
		_, b.err = b.out.Write(data)
	}
}

func (b *reply) begin(size int, whole bool) {
	h := b.w.Header()
	if h.Get("Content-Type") == "" {
		h.Set("Content-Type", "application/json; charset=utf-8")
	}
	h.Set("X-Content-Type-Options", "nosniff")
	h.Add("Vary", "Accept-Encoding")
	b.out = b.w
	if size >= gzipMinBytes && wantsGzip(b.r) {
		h.Set("Content-Encoding", "gzip")
		b.gzipper = compressors.Get().(*gzip.Writer)
		b.gzipper.Reset(b.w)
		b.out = b.gzipper
	} else if whole {
		h.Set("Content-Length", strconv.Itoa(size))
	}
	b.w.WriteHeader(b.status)
}

// wantsGzip reports whether the client accepts gzip and gains by it. Most
// clients accept it unasked, and on loopback there is no network time to save.
func wantsGzip(r *http.Request) bool {
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && peer.Addr().IsLoopback() {
		return false
	}
	for item := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, weight, _ := strings.Cut(item, ";"); strings.EqualFold(strings.TrimSpace(coding), "gzip") {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}
