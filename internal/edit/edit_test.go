package edit

import (
	"testing"
	"time"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

func TestBadPoliciesAreRefused(t *testing.T) {
	for _, policy := range []*editv1.Retention{
		{MaxAge: "0s"}, {MaxAge: "-1h"}, {MaxAge: "30"}, {MaxAge: "9999y"}, {MaxBytes: -1},
		{Rules: []*editv1.RetentionRule{{Selector: "web", MaxAge: "1d"}}},
		{Rules: []*editv1.RetentionRule{{Selector: `{a="b"} |= "c"`, MaxAge: "1d"}}},
		{Rules: make([]*editv1.RetentionRule, maxRetentionRules+1)},
	} {
		if _, err := CompileRetention(policy); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%.80v: got %v", policy, err)
		}
	}
}

// A push must be refused exactly if a query would hide it.
func TestIngestAndQueriesAgreeOnWhatHasExpired(t *testing.T) {
	retention, err := CompileRetention(&editv1.Retention{MaxAge: "2h", Rules: []*editv1.RetentionRule{
		{Selector: `{app="audit"}`}, {Selector: `{env="dev"}`, MaxAge: "1h"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1e9, 0)
	list, err := Compile(retention.Deletes(now))
	if err != nil {
		t.Fatal(err)
	}
	editor, err := list.NewEditor()
	if err != nil {
		t.Fatal(err)
	}
	streams := []labels.Set{labels.FromStrings("app", "audit", "env", "dev"), labels.FromStrings("env", "dev"), labels.FromStrings("env", "prod")}
	pending := list.Pending(Uncommitted, streams)
	for i, kept := range []time.Duration{1000 * time.Hour, time.Hour, 2 * time.Hour} {
		for _, age := range []time.Duration{0, time.Hour, time.Hour + 1, 2 * time.Hour, 2*time.Hour + 1} {
			e := entry.Entry{Time: now.Add(-age).UnixNano()}
			refused, hidden := retention.Expired(streams[i], e.Time, now) > 0, editor.Apply(pending, int32(i), &e) == Deleted
			if want := age > kept; refused != want || hidden != want {
				t.Errorf("%v at the age of %v: refused %t, hidden %t, want %t", streams[i], age, refused, hidden, want)
			}
		}
	}
}
