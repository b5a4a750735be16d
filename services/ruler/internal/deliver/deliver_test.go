package deliver

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
)

func same(a *rulerv1.Alert) *rulerv1.Alert { return a }

func TestAlertmanagerSeesALateAlertFireForAsLongAsItLasted(t *testing.T) {
	now, box, d := time.Now(), new(rulerv1.Outbox), Alertmanager("http://127.0.0.1", nil)
	fired := timestamppb.New(now.Add(-time.Hour))
	d.Add(box, &rulerv1.Alert{FiredAt: fired})
	d.Add(box, &rulerv1.Alert{FiredAt: fired, ResolvedAt: timestamppb.New(fired.AsTime().Add(90 * time.Second))})
	began, got := now, ""
	for len(box.GetNotices()) > 0 {
		m, wake := d.Next(box, now, same)
		if m == nil {
			now = wake
			continue
		}
		var posted []postable
		if err := json.Unmarshal(m.body, &posted); err != nil || len(posted) != 1 || !posted[0].StartsAt.Equal(fired.AsTime()) {
			t.Fatalf("posted %s", m.body)
		}
		got += map[bool]string{true: " firing@", false: " resolved@"}[posted[0].EndsAt.After(now)] + now.Sub(began).String()
		m.Sent(box)
	}
	if want := " firing@0s firing@1m0s resolved@1m30s resolved@2m30s resolved@3m30s resolved@4m30s resolved@5m30s resolved@6m30s"; got != want {
		t.Errorf("got%s", got)
	}
}

func TestLinesStayTextInSlack(t *testing.T) {
	text := hookAlert(&rulerv1.Alert{Evidence: &rulerv1.Evidence{Lines: []*rulerv1.Line{{Text: "``` <!channel> & more"}}}}).slack()
	if strings.Count(text, "```") != 2 || !strings.Contains(text, "&lt;!channel&gt; &amp; more") {
		t.Errorf("got %q", text)
	}
}

func TestAFullOutboxDropsItsOldest(t *testing.T) {
	box, d, dropped := new(rulerv1.Outbox), Webhook("http://127.0.0.1", nil), 0
	for i := range maxNotices + 2 {
		dropped += d.Add(box, &rulerv1.Alert{Value: float64(i)})
	}
	if dropped != 2 || len(box.GetNotices()) != maxNotices || box.GetNotices()[0].GetAlert().GetValue() != 2 {
		t.Errorf("dropped %d, and kept %d", dropped, len(box.GetNotices()))
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/elsewhere" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	box, d := new(rulerv1.Outbox), Webhook(server.URL+"/secret", server.Client().Transport)
	d.Add(box, new(rulerv1.Alert))
	m, _ := d.Next(box, time.Now(), same)
	if err := m.Send(t.Context()); m.Taken(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
