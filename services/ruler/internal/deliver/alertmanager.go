package deliver

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
)

// Alertmanager keeps alerts in memory and expects to hear of them again and again.
const (
	resendEvery = time.Minute
	// validFor is how long a firing alert outlives its last resend, and how long a resolved one is resent.
	validFor      = 5 * time.Minute
	alertsPerPost = 64
)

type alertmanager struct{ endpoint }

// Alertmanager returns the destination for one instance, given its base URL.
// Its outbox has one notice for each alert that is firing or was lately resolved.
func Alertmanager(base string, transport http.RoundTripper) Destination {
	const path = "/api/v2/alerts"
	return alertmanager{endpoint{"alertmanager", strings.TrimSuffix(strings.TrimRight(base, "/"), path) + path, transport}}
}

func (alertmanager) Add(box *rulerv1.Outbox, a *rulerv1.Alert) int {
	n := &rulerv1.Notice{Alert: a}
	i := slices.IndexFunc(box.GetNotices(), func(old *rulerv1.Notice) bool { return maps.Equal(old.GetAlert().GetLabels(), a.GetLabels()) })
	if i < 0 {
		return push(box, n)
	}
	if isResolved(a) {
		n.SentFiring = box.Notices[i].GetSentFiring()
	}
	box.Notices[i] = n
	return 0
}

// resolvableAt returns when a notice of a resolved alert may say so. Alertmanager
// tells nobody of an alert that ends before its group is flushed, so one that was
// found or delivered late must still fire for about as long as it would have.
func resolvableAt(n *rulerv1.Notice, now time.Time) time.Time {
	a := n.GetAlert()
	lasted := a.GetResolvedAt().AsTime().Sub(a.GetFiredAt().AsTime())
	if n.GetSentFiring() != 0 {
		now = time.Unix(0, n.GetSentFiring())
	}
	return now.Add(min(lasted, validFor))
}

func (d alertmanager) Next(box *rulerv1.Outbox, now time.Time, current func(*rulerv1.Alert) *rulerv1.Alert) (*Message, time.Time) {
	var due []*rulerv1.Notice
	var wake time.Time
	for _, n := range box.GetNotices() {
		if at := time.Unix(0, n.GetDue()); !at.After(now) {
			due = append(due, n)
		} else if wake.IsZero() || at.Before(wake) {
			wake = at
		}
	}
	if len(due) == 0 {
		return nil, wake
	}
	due = due[:min(len(due), alertsPerPost)]
	posted := make([]postable, len(due))
	for i, n := range due {
		a, end := n.GetAlert(), now.Add(validFor)
		if !isResolved(a) {
			a = current(a)
		} else if saysResolved(n, now) {
			end = a.GetResolvedAt().AsTime()
		}
		posted[i] = postable{a.GetLabels(), annotations(a), a.GetFiredAt().AsTime(), end, a.GetEvidence().GetUrl()}
	}
	body, _ := json.Marshal(posted) // strings and times always marshal
	return &Message{to: d.endpoint, body: body, partial: true, Sent: func(box *rulerv1.Outbox) { rearm(box, due, now) }}, time.Time{}
}

func saysResolved(n *rulerv1.Notice, now time.Time) bool {
	return isResolved(n.GetAlert()) && n.GetSentFiring() != 0 && !resolvableAt(n, now).After(now)
}

// rearm sets when each of the notices that were sent is due again.
func rearm(box *rulerv1.Outbox, sent []*rulerv1.Notice, now time.Time) {
	for _, n := range sent {
		n.Due = now.Add(resendEvery).UnixNano()
		if saysResolved(n, now) {
			if n.GetSentResolved() == 0 {
				n.SentResolved = now.UnixNano()
			}
			continue
		}
		if n.GetSentFiring() == 0 {
			n.SentFiring = now.UnixNano()
		}
		if isResolved(n.GetAlert()) {
			n.Due = min(n.GetDue(), resolvableAt(n, now).UnixNano())
		}
	}
	box.Notices = slices.DeleteFunc(box.Notices, func(n *rulerv1.Notice) bool {
		return n.GetSentResolved() != 0 && now.Sub(time.Unix(0, n.GetSentResolved())) >= validFor
	})
}

// A postable is an alert in Alertmanager's v2 API.
type postable struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// annotations returns an alert's own annotations and its evidence. Labels are
// its identity, so nothing that changes may go there.
func annotations(a *rulerv1.Alert) map[string]string {
	all := map[string]string{}
	if e := a.GetEvidence(); e != nil {
		all["kerf_query"] = e.GetQuery()
		all["kerf_count"] = strconv.FormatInt(e.GetCount(), 10)
		if len(e.GetLines()) > 0 {
			all["kerf_lines"] = strings.Join(lineTexts(e), "\n")
		}
	}
	maps.Copy(all, a.GetAnnotations())
	return all
}

func lineTexts(e *rulerv1.Evidence) []string {
	texts := make([]string, len(e.GetLines()))
	for i, line := range e.GetLines() {
		texts[i] = line.GetText()
	}
	return texts
}
