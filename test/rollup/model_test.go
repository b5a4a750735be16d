package rollup

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"

// filters pairs each query with what it means, written without Kerf's stages.
var filters = []struct {
	query string
	holds func(row) bool
}{
	{everything, func(row) bool { return true }},
	{`{service_name="a"}`, func(r row) bool { return r.stream.Get(labels.App) == "a" }},
	{`{env="dev"} |= "blue"`, func(r row) bool { return r.stream.Get("env") == "dev" && strings.Contains(r.Line, "blue") }},
	{everything + ` |= "` + traceID + `"`, func(r row) bool { return strings.Contains(r.Line, traceID) }},
	{everything + ` | logfmt | colour="red"`, func(r row) bool { return strings.Contains(r.Line, "colour=red ") }},
	{everything + ` | user="u1"`, func(r row) bool { return r.Metadata.Get("user") == "u1" }},
	{everything + ` | detected_level="error"`, func(r row) bool { return r.Metadata.Get(labels.Level) == "error" }},
}

// A simulation does each random step to a machine and to a list of rows.
type simulation struct {
	*machine
	rng          *rand.Rand
	model        []row // in order of arrival
	devAge, age  time.Duration
	keepsForever bool // app "a" is exempt
}

func TestEveryQueryEqualsTheModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &simulation{machine: newMachine(t).boot(), rng: rand.New(rand.NewPCG(seed, 6))}
			steps := []func(){
				s.pushSome, s.pushSome, s.commitSome, s.commitSome, s.commitSome, s.edit, s.edit, s.editAndCancel,
				s.passTime, s.passTime, s.catchUp, s.catchUp, s.changeRetention, s.crashInRollup, s.rebuildCatalog,
			}
			for range 70 {
				steps[s.rng.IntN(len(steps))]()
				s.check()
			}
			s.checkStoredBytes()
		})
	}
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (s *simulation) pushSome() {
	// Times are coarse, so that arrivals have ties to break; some pushes are alike enough to have stored counts.
	kinds, rows := pick(s.rng, 1, 1000), make([]row, 1+s.rng.IntN(40))
	for i := range rows {
		if rows[i] = rows[0]; i == 0 || kinds > 1 {
			rows[i].stream = labels.FromStrings(labels.App, pick(s.rng, "a", "b"), "env", pick(s.rng, "dev", "prod"))
			rows[i].Time = s.now().Truncate(time.Minute).Add(-pick(s.rng, 0, 0, time.Minute, time.Hour, day, 5*day)).UnixNano()
		}
		rows[i].Line = fmt.Sprintf("colour=%s n=%d", pick(s.rng, "red", "blue", "green"), s.rng.IntN(1000))
		rows[i].Metadata = labels.FromStrings(labels.Level, pick(s.rng, "info", "info", "error"), "user", pick(s.rng, "u1", "u2", "blue"))
	}
	s.push(rows...)
	s.pushAs("other", rows[0])
	s.model = append(s.model, rows...)
}

func (s *simulation) commitSome() {
	s.pushSome()
	s.flush()
}

func (s *simulation) passTime() { s.wait(pick(s.rng, time.Minute, 2*time.Hour, day)) }

// randomChange returns a change, and what it does to a row.
func (s *simulation) randomChange() (*editv1.Change, func(*row) (keep bool)) {
	filter := pick(s.rng, filters...)
	start := s.now().Truncate(time.Minute).Add(-pick(s.rng, time.Minute, day, 100*day))
	end := start.Add(pick(s.rng, time.Minute, day, 200*day))
	change := &editv1.Change{Query: filter.query, Start: timestamppb.New(start), End: timestamppb.New(end)}
	var apply func(line *string, metadata map[string]string)
	switch s.rng.IntN(4) {
	case 0:
		change.Action = &editv1.Change_Delete{Delete: true}
	case 1: // the second replacement is not idempotent
		text, with := pick(s.rng, "blue", "red"), pick(s.rng, traceID, "red red")
		change.Action = &editv1.Change_Redact{Redact: &editv1.Redact{Match: &editv1.Redact_Text{Text: text}, Replacement: with}}
		apply = func(line *string, metadata map[string]string) {
			*line = strings.ReplaceAll(*line, text, with)
			for name, value := range metadata {
				metadata[name] = strings.ReplaceAll(value, text, with)
			}
		}
	case 2:
		values := pick(s.rng, map[string]string{"user": "u1"}, map[string]string{labels.Level: "error", "note": "x"})
		change.Action = &editv1.Change_SetMetadata{SetMetadata: &editv1.SetMetadata{Values: values}}
		apply = func(_ *string, metadata map[string]string) { maps.Copy(metadata, values) }
	default:
		name := pick(s.rng, "user", labels.Level)
		change.Action = &editv1.Change_DropMetadata{DropMetadata: &editv1.DropMetadata{Names: []string{name}}}
		apply = func(_ *string, metadata map[string]string) { delete(metadata, name) }
	}
	return change, func(r *row) bool {
		if !filter.holds(*r) || r.Time < start.UnixNano() || r.Time >= end.UnixNano() {
			return true
		}
		if apply != nil {
			metadata := r.Metadata.Map()
			apply(&r.Line, metadata)
			r.Metadata = labels.FromMap(metadata)
		}
		return apply != nil
	}
}

func (s *simulation) edit() {
	change, apply := s.randomChange()
	s.submit(change)
	var kept []row
	for _, r := range s.model {
		if apply(&r) {
			kept = append(kept, r)
		}
	}
	s.model = kept
}

func (s *simulation) editAndCancel() {
	change, _ := s.randomChange()
	id := s.submit(change).GetId()
	s.rows(everything)
	s.catchUp()
	must(s.edits().Cancel(s.ctx, &editv1.CancelRequest{Id: id}))
}

func (s *simulation) changeRetention() {
	s.devAge, s.age, s.keepsForever = pick(s.rng, 0, time.Hour, 9*day), pick(s.rng, 0, 2*day), s.rng.IntN(2) == 0
	spell := func(age time.Duration) string {
		if age == 0 {
			return ""
		}
		return logql.FormatDuration(age)
	}
	policy := &editv1.Retention{MaxAge: spell(s.age)}
	if s.keepsForever {
		policy.Rules = append(policy.Rules, &editv1.RetentionRule{Selector: `{service_name="a"}`})
	}
	policy.Rules = append(policy.Rules, &editv1.RetentionRule{Selector: `{env="dev"}`, MaxAge: spell(s.devAge)})
	s.setRetention(policy)
}

func (s *simulation) expired(r row) bool {
	age := s.age
	if s.keepsForever && r.stream.Get(labels.App) == "a" {
		age = 0
	} else if r.stream.Get("env") == "dev" {
		age = s.devAge
	}
	return age > 0 && r.Time < s.now().Truncate(time.Second).Add(-age).UnixNano()
}

func (s *simulation) crashInRollup() {
	s.flush()
	s.pushSome()
	left := s.rng.IntN(25)
	s.fs.Inject(func(_ memfs.Op, name string) error {
		if strings.HasPrefix(name, "/stripes") {
			if left--; left < 0 {
				return memfs.ErrCrashed
			}
		}
		return nil
	})
	_ = s.rollup.CatchUp(s.ctx) // it fails if it gets as far as the crash
	s.halt(s.fs.Crash(s.rng))
	s.boot()
}

func (s *simulation) rebuildCatalog() {
	s.halt(s.fs.Kill())
	s.loseCatalog()
	if _, problems, err := s.open().Rebuild(s.ctx); err != nil || len(problems) > 0 {
		s.Fatalf("rebuild: %v, %v", problems, err)
	}
	s.halt(s.fs.Kill())
	s.boot()
}

func (s *simulation) expected(holds func(row) bool) []row {
	want := slices.DeleteFunc(slices.Clone(s.model), func(r row) bool { return !holds(r) })
	slices.SortStableFunc(want, func(a, b row) int { return cmp.Or(cmp.Compare(a.Time, b.Time), labels.Compare(a.stream, b.stream)) })
	return want
}

func (s *simulation) check() {
	s.model = slices.DeleteFunc(s.model, s.expired)
	for _, filter := range filters {
		want, req := s.expected(filter.holds), request(filter.query)
		if got := s.rowsOf(s.scanner, req); !slices.Equal(got, want) {
			s.Fatalf("%s gave %d rows, want %d:\n%v\n%v", filter.query, len(got), len(want), got, want)
		}
		req.Plan.Output = &planv1.Plan_Aggregate{Aggregate: &planv1.Aggregate{
			Grid: &planv1.Grid{Step: int64(time.Hour), Range: int64(time.Hour)}, Reduction: planv1.Reduction_REDUCTION_COUNT, Grouping: &planv1.Grouping{},
		}}
		if _, count := s.scan(s.scanner, req); count != int64(len(want)) {
			s.Fatalf("%s counted %d rows, want %d", filter.query, count, len(want))
		}
	}
	s.checkStreamsAndPatterns()
}

func (s *simulation) checkStreamsAndPatterns() {
	req, want, got := request(everything), map[labels.Set]bool{}, map[labels.Set]bool{}
	req.Plan.Output = &planv1.Plan_Streams{Streams: &planv1.Streams{}}
	res, _ := s.scan(s.scanner, req)
	for _, stream := range res.GetStreams() {
		got[labels.View(stream)] = true
	}
	for _, r := range s.model {
		want[r.stream] = true
	}
	req.Plan.Output = &planv1.Plan_Patterns{Patterns: &planv1.Patterns{Step: int64(day)}}
	res, _ = s.scan(s.scanner, req)
	left := int64(len(s.model))
	for _, p := range res.GetPatterns() {
		for _, n := range p.GetCounts() {
			left -= n
		}
	}
	if !maps.Equal(got, want) || left != 0 {
		s.Fatalf("got the streams %v, want %v; patterns miss %d rows", got, want, left)
	}
}

// checkStoredBytes lets every edit finish. The store must then hold the model's rows and no others.
func (s *simulation) checkStoredBytes() {
	s.setRetention(&editv1.Retention{})
	s.devAge, s.age = 0, 0
	s.flush()
	s.wait(2 * time.Hour)
	s.catchUp()
	s.check()
	for _, e := range must(s.edits().List(s.ctx, &editv1.ListRequest{})).GetEdits() {
		if e.GetFinishTime() == nil {
			s.Errorf("an edit has not finished: %v", e)
		}
	}
	if got, want := s.stored(), s.expected(filters[0].holds); !slices.Equal(got, want) {
		s.Errorf("the store holds %d rows, want %d", len(got), len(want))
	}
	other := request(everything)
	other.Tenant = "other"
	if got := len(s.rowsOf(s.scanner, other)); got != s.pushes/2 {
		s.Errorf("the other tenant has %d rows, want %d", got, s.pushes/2)
	}
}

// line returns a row of an app at a time.
func line(app string, at time.Time, text string) row {
	return row{labels.FromStrings(labels.App, app), entry.Entry{Time: at.UnixNano(), Line: text}}
}
