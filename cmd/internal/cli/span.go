package cli

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stamp"
)

// span holds the flags that pick a time range.
type span struct {
	Since string `group:"Time range" default:"1h" placeholder:"1h" help:"How far back from the end to look, such as 90s, 12h or 7d. --from overrides it."`
	From  moment `group:"Time range" aliases:"start" placeholder:"TIME" help:"The start, included: a timestamp (local unless it names a zone), or a time ago such as 2h."`
	To    moment `group:"Time range" aliases:"end" placeholder:"TIME" help:"The end, excluded. Unset means now."`
}

// A moment is a time as people type it. Unset leaves the choice to the server.
type moment struct{ at *timestamppb.Timestamp }

func (m *moment) UnmarshalText(text []byte) error {
	t, err := parseMoment(string(text), time.Now())
	m.at = timestamppb.New(t)
	return err
}

func parseMoment(text string, now time.Time) (time.Time, error) {
	if text == "now" {
		return now, nil
	}
	if ago, err := logql.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	nanos, err := stamp.Parser{Zone: now.Location(), Now: now.UnixNano()}.Parse(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w: write it as 2027-01-02T15:04:05Z, '2027-01-02 15:04', or a time ago such as 2h", err)
	}
	return time.Unix(0, nanos), nil
}
