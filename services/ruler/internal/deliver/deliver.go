// Package deliver sends alerts to Alertmanagers and webhooks, and recorded
// series to Prometheus.
//
// What a destination has yet to hear is an outbox, which is stored with the
// group. A notice leaves it only after the destination has answered, so a crash
// may repeat a notice and never loses one.
package deliver

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
)

const (
	requestTimeout = 10 * time.Second
	// maxNotices bounds an outbox. Past it the oldest are dropped.
	maxNotices = 5000
)

// A Destination is told of alerts. Its methods may read and change an outbox,
// but not the alerts in it.
type Destination interface {
	// Key names its outbox, and String names it in logs. Neither gives away the URL, which may be a secret.
	Key() string
	String() string
	// Add queues an alert that has fired or was resolved, and returns how many old notices it dropped.
	Add(box *rulerv1.Outbox, a *rulerv1.Alert) (dropped int)
	// Next returns what to send now or, if there is nothing, when to ask again: zero means after an Add.
	// current gives the latest state of a firing alert.
	Next(box *rulerv1.Outbox, now time.Time, current func(*rulerv1.Alert) *rulerv1.Alert) (*Message, time.Time)
}

// A Message is one request to a destination.
type Message struct {
	// Sent updates the outbox after the request has succeeded, whatever was added meanwhile.
	Sent func(box *rulerv1.Outbox)

	to   endpoint
	body []byte
	// partial says that a 400 refuses only some of the body, and that the rest was taken.
	partial bool
}

// Taken reports whether a request that ended in err counts as sent.
func (m *Message) Taken(err error) bool {
	return err == nil || m.partial && fault.KindOf(err) == fault.Invalid
}

// Send makes the request.
func (m *Message) Send(ctx context.Context) error {
	return m.to.post(ctx, m.body, http.Header{"Content-Type": {"application/json"}})
}

// CheckURL refuses what is no destination's URL, without quoting it.
func CheckURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("must be a URL that starts with http:// or https://")
	}
	return nil
}

type endpoint struct {
	kind, url string
	transport http.RoundTripper
}

func (e endpoint) Key() string { return fmt.Sprintf("%s.%.8x", e.kind, sha256.Sum256([]byte(e.url))) }

func (e endpoint) String() string {
	u, _ := url.Parse(e.url) // it passed CheckURL
	return e.kind + " " + u.Host
}

// post returns an error of kind fault.Invalid if the answer is 400.
func (e endpoint) post(ctx context.Context, body []byte, header http.Header) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	// A redirect would send log lines to a place that the administrator did not name.
	client := http.Client{Transport: e.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if err != nil {
		return fault.Unavailable.Errorf("%s: %w", e, errors.Unwrap(err)) // the wrapper quotes the URL
	}
	defer res.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(res.Body, 4<<10))
	kind := fault.Unavailable
	switch {
	case res.StatusCode/100 == 2:
		return nil
	case res.StatusCode == http.StatusBadRequest:
		kind = fault.Invalid
	}
	return kind.Errorf("%s answered %d: %.200q", e, res.StatusCode, bytes.TrimSpace(answer))
}

// push appends a notice, and drops the oldest past the limit.
func push(box *rulerv1.Outbox, n *rulerv1.Notice) (dropped int) {
	box.Notices = append(box.Notices, n)
	dropped = max(len(box.Notices)-maxNotices, 0)
	box.Notices = box.Notices[dropped:]
	return dropped
}

func isResolved(a *rulerv1.Alert) bool { return a.GetResolvedAt() != nil }
