package stamp_test

import (
	"errors"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/stamp"
)

var now = time.Date(2025, 1, 10, 0, 0, 0, 0, time.UTC).UnixNano()

var spellings = map[string][]string{
	"2024-03-25T16:11:12Z": {
		"2024-03-25T16:11:12Z", " 2024-03-25t16:11:12z ", "2024-03-25 16:11:12", "2024/03/25 16:11:12", "2024.3.25 16.11.12",
		"2024-03-25T21:41:12+05:30", "2024-03-25 12:11:12 -0400", "2024-03-25 17:11:12+01", "2024-03-25T17:11:12+01:00[Europe/Oslo]",
		"20240325T161112Z", "20240325161112", "25/Mar/2024:17:11:12 +0100", "[25/MAR/2024:16:11:12 +0000]", "25.03.2024 16:11:12",
		"3/25/2024 4:11:12 PM", "March 25th, 2024 at 4:11:12\u202fpm", "Mon, 25 Mar 2024 16:11:12 GMT", "mon mar 25 09:11:12 pdt 2024",
		"Mar 25 16:11:12", "25-Mar-24 16:11:12", "2024-Mar-25 16:11:12 UTC", "2024年3月25日 16:11:12",
		"Mon Mar 25 2024 17:11:12 GMT+0100 (Central European Standard Time)", "2024-03-26 00:11:12 +0800 CST m=+0.01",
		"1711383072", "1711383072000", "1711383072000000", "1711383072000000000", "1.711383072e9", "1.711383072E+12", "1711383072.0",
	},
	"2024-03-25T16:11:12.123456Z": {
		"2024-03-25T16:11:12.123456Z", "2024-03-25 16:11:12,123456", "1711383072.123456", "1711383072123.456", "1.711383072123456e9",
	},
	"2024-03-03T00:00:00Z": {"2024-03-03", "03/03/2024", "20240303", "3 March 2024", "Mar 3 2024 12:00 AM"},
	"2025-01-11T01:00:00Z": {"Jan 11 01:00:00"},
}

func TestSpellings(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			nanos, err := stamp.Parser{Now: now}.Parse(text)
			if got := time.Unix(0, nanos).UTC().Format(time.RFC3339Nano); err != nil || got != want {
				t.Errorf("%q is %s, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for want, texts := range map[error][]string{
		stamp.ErrAmbiguous:  {"03/04/2024 10:00:00", "1.2.2024", "24/03/25 10:00:00", "2024-03-25 10:00:00 IST"},
		stamp.ErrUnreadable: {"", "noon", "12.5", "0", "10:11:12", "1.2.3", "2024-02-30", "2024-13-01", "2024-03-25 25:00:00", "1e", "35ms"},
		stamp.ErrRange:      {"0001-01-01T00:00:00Z", "9999-01-01", "99999999999", "99999999999999999999"},
	} {
		for _, text := range texts {
			if _, err := (stamp.Parser{}).Parse(text); !errors.Is(err, want) {
				t.Errorf("%q gives %v, want %v", text, err, want)
			}
		}
	}
}

func TestOrderAndZoneSettleAmbiguity(t *testing.T) {
	for _, c := range []struct{ order, zone, text, want string }{
		{"dmy", "", "03/04/2024 10:00", "2024-04-03T10:00:00Z"},
		{"MDY", "+05:30", "03/04/24 10:00 IST", "2024-03-04T04:30:00Z"},
		{"", "-03:00", "2024-03-04T10:00:00+01:00", "2024-03-04T09:00:00Z"},
	} {
		p, err := stamp.NewParser(c.order, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		nanos, err := p.Parse(c.text)
		if got := time.Unix(0, nanos).UTC().Format(time.RFC3339); err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func FuzzParseAgreesWithRFC3339(f *testing.F) {
	for _, texts := range spellings {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := stamp.Parser{Now: now}.Parse(text)
		if want, wantErr := time.Parse(time.RFC3339, text); err == nil && wantErr == nil && got != want.UnixNano() {
			t.Errorf("%q is %d, want %d", text, got, want.UnixNano())
		}
	})
}
