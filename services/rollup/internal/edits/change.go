package edits

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/stamp"
)

const (
	hidden             = "…"
	defaultReplacement = "[redacted]"
	// These bound how much an edit can make a line grow.
	maxReplacementBytes = 256
	maxMetadataBytes    = 4 << 10
)

// compile checks a change, fills in its end, and returns what readers apply.
func compile(change *editv1.Change, now time.Time) (*planv1.Edit, error) {
	query, err := logql.ParseLogQuery(change.GetQuery())
	if err != nil {
		return nil, err
	}
	for _, s := range query.Stages {
		if s.GetLineFormat() != nil || s.GetUnpack() != nil || s.GetDecolorize() != nil || stage.Reads(s).Time {
			return nil, fault.Invalid.Errorf("an edit's query must neither rewrite lines nor read the time, and %q does", logql.FormatStage(s))
		}
	}
	step := &planv1.Edit{Selector: query.Selector, Stages: query.Stages}
	if change.GetEnd() == nil {
		change.End = timestamppb.New(now)
	}
	if step.Start, err = nanos("start", change.GetStart()); err != nil {
		return nil, err
	}
	if step.End, err = nanos("end", change.GetEnd()); err != nil {
		return nil, err
	}
	if step.GetEnd() <= step.GetStart() {
		return nil, fault.Invalid.Errorf("an edit's end must be after its start")
	}
	return step, setAction(step, change)
}

func nanos(name string, t *timestamppb.Timestamp) (int64, error) {
	if t == nil {
		return 0, fault.Invalid.Errorf("an edit needs a %s", name)
	}
	n, err := stamp.Nanos(t.GetSeconds(), int64(t.GetNanos()))
	if err != nil {
		return 0, fault.Invalid.Errorf("%s: %w", name, err)
	}
	return n, nil
}

func setAction(step *planv1.Edit, change *editv1.Change) error {
	switch {
	case change.GetDelete():
		step.Action = &planv1.Edit_Delete{Delete: true}
		return nil
	case change.GetRedact() != nil:
		redaction, err := compileRedaction(change.GetRedact())
		step.Action = &planv1.Edit_Redact{Redact: redaction}
		return err
	case change.GetSetMetadata() != nil:
		values := change.GetSetMetadata().GetValues()
		set := labels.FromMap(values)
		if len(set) > maxMetadataBytes || slices.Contains(slices.Collect(maps.Values(values)), "") {
			return fault.Invalid.Errorf("metadata values must not be empty, and may take %d bytes together", maxMetadataBytes)
		}
		step.Action = &planv1.Edit_SetMetadata{SetMetadata: set.Bytes()}
		return checkNames(slices.Collect(maps.Keys(values)))
	case change.GetDropMetadata() != nil:
		list := &planv1.LabelList{}
		for _, name := range change.GetDropMetadata().GetNames() {
			list.Labels = append(list.Labels, &planv1.Matcher{Name: name})
		}
		step.Action = &planv1.Edit_DropMetadata{DropMetadata: list}
		return checkNames(change.GetDropMetadata().GetNames())
	}
	return fault.Invalid.Errorf("an edit needs an action: delete, redact, set metadata or drop metadata")
}

func compileRedaction(r *editv1.Redact) (*planv1.Redaction, error) {
	redaction := &planv1.Redaction{Regexp: r.GetRegexp() + regexp.QuoteMeta(r.GetText()), Replacement: r.GetReplacement()}
	if redaction.GetReplacement() == "" {
		redaction.Replacement = defaultReplacement
	}
	pattern, err := regexp.Compile(redaction.GetRegexp())
	switch {
	case err != nil:
		return nil, fault.Invalid.Wrap(err)
	case pattern.MatchString(""):
		return nil, fault.Invalid.Errorf("the text or regexp to redact must not match the empty string")
	case len(redaction.GetReplacement()) > maxReplacementBytes:
		return nil, fault.Invalid.Errorf("a replacement may have %d bytes", maxReplacementBytes)
	}
	return redaction, nil
}

func checkNames(names []string) error {
	if len(names) == 0 {
		return fault.Invalid.Errorf("name at least one item of metadata")
	}
	for _, name := range names {
		if normal := string(intake.AppendNormalName(nil, name)); name == "" || normal != name {
			return fault.Invalid.Errorf("no metadata is stored as %q: a name has letters, digits and underscores, as in %q", name, normal)
		}
	}
	return nil
}

// mask returns a change without the parts that may spell what it removes.
func mask(change *editv1.Change, step *planv1.Edit, hideSelector bool) *editv1.Change {
	masked := proto.CloneOf(change)
	switch {
	case hideSelector:
		masked.Query = "{" + hidden + "}"
	case len(step.GetStages()) > 0:
		masked.Query = logql.FormatSelector(step.GetSelector()) + " | " + hidden
	}
	if redact := masked.GetRedact(); redact != nil {
		redact.Match = &editv1.Redact_Text{Text: hidden}
	}
	// A later edit may have to remove what this one sets.
	for name := range masked.GetSetMetadata().GetValues() {
		masked.GetSetMetadata().Values[name] = hidden
	}
	return masked
}
