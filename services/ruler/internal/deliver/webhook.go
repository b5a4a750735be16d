package deliver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/ruler/rules"
)

const (
	// With these a message stays within the 40,000 characters at which Slack cuts it.
	alertsPerMessage = 5
	maxDetailBytes   = 4000
)

type webhook struct{ endpoint }

// Webhook returns the destination for a URL that takes Slack's messages. Its
// outbox is a queue, with a notice each time that an alert fires or is resolved.
func Webhook(url string, transport http.RoundTripper) Destination {
	return webhook{endpoint{"webhook", url, transport}}
}

func (webhook) Add(box *rulerv1.Outbox, a *rulerv1.Alert) int {
	return push(box, &rulerv1.Notice{Alert: a})
}

// A HookBody is what a webhook gets. Slack reads Text, and programs read Alerts.
type HookBody struct {
	Text   string      `json:"text"`
	Alerts []HookAlert `json:"alerts"`
}

// A HookAlert is one notice. A repeat has the same ID.
type HookAlert struct {
	ID          string            `json:"id"`
	Status      string            `json:"status"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Value is text, since JSON has no NaN.
	Value    string    `json:"value"`
	StartsAt time.Time `json:"startsAt"`
	EndsAt   time.Time `json:"endsAt,omitzero"`
	Query    string    `json:"query,omitempty"`
	Count    *int64    `json:"count,omitempty"`
	Lines    []string  `json:"lines,omitempty"`
	URL      string    `json:"url,omitempty"`
}

func (d webhook) Next(box *rulerv1.Outbox, _ time.Time, _ func(*rulerv1.Alert) *rulerv1.Alert) (*Message, time.Time) {
	due := slices.Clone(box.GetNotices()[:min(len(box.GetNotices()), alertsPerMessage)])
	if len(due) == 0 {
		return nil, time.Time{}
	}
	var hook HookBody
	var texts []string
	for _, n := range due {
		h := hookAlert(n.GetAlert())
		hook.Alerts, texts = append(hook.Alerts, h), append(texts, h.slack())
	}
	hook.Text = strings.Join(texts, "\n\n")
	body, _ := json.Marshal(hook) // strings and times always marshal
	return &Message{to: d.endpoint, body: body, Sent: func(box *rulerv1.Outbox) {
		box.Notices = slices.DeleteFunc(box.Notices, func(n *rulerv1.Notice) bool { return slices.Contains(due, n) })
	}}, time.Time{}
}

func hookAlert(a *rulerv1.Alert) HookAlert {
	h := HookAlert{
		Status: "firing", Labels: a.GetLabels(), Annotations: a.GetAnnotations(),
		Value: strconv.FormatFloat(a.GetValue(), 'g', -1, 64), StartsAt: a.GetFiredAt().AsTime(), URL: a.GetEvidence().GetUrl(),
	}
	if isResolved(a) {
		h.Status, h.EndsAt = "resolved", a.GetResolvedAt().AsTime()
	} else if e := a.GetEvidence(); e != nil {
		h.Query, h.Count, h.Lines = e.GetQuery(), new(e.GetCount()), lineTexts(e)
	}
	h.ID = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%s %d %s", h.Status, h.StartsAt.UnixNano(), labels.FromMap(h.Labels))))
	return h
}

// Slack reads <...> as a mention or a link, and three backquotes as the end of a block.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "`\u200b")

// slack returns the alert in Slack's markup. All that may come from logs is in a code block.
func (h HookAlert) slack() string {
	var text, detail strings.Builder
	fmt.Fprintf(&text, "*[%s] %s*", strings.ToUpper(h.Status), slackEscaper.Replace(h.Labels[rules.AlertLabel]))
	if h.Count != nil && *h.Count == 1 {
		text.WriteString(": 1 line")
	} else if h.Count != nil {
		fmt.Fprintf(&text, ": %d lines", *h.Count)
	}
	if h.URL != "" {
		fmt.Fprintf(&text, " <%s|Open in Kerf>", slackEscaper.Replace(h.URL))
	}
	for _, name := range slices.Sorted(maps.Keys(h.Annotations)) {
		fmt.Fprintf(&detail, "%s: %s\n", name, h.Annotations[name])
	}
	fmt.Fprintf(&detail, "%s = %s\n", labels.FromMap(h.Labels), h.Value)
	for _, line := range h.Lines {
		detail.WriteString("\n" + line)
	}
	fmt.Fprintf(&text, "\n```\n%s\n```", slackEscaper.Replace(rules.Clip(strings.TrimSpace(detail.String()), maxDetailBytes)))
	return text.String()
}
