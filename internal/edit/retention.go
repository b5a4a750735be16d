package edit

import (
	"fmt"
	"math"
	"time"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
)

// maxRetentionRules bounds what each pushed line and each query may have to try.
const maxRetentionRules = 256

// A Retention is a tenant's compiled policy. It is immutable, and nil keeps everything.
type Retention struct {
	policy    *editv1.Retention
	rules     []rule             // the last matches every stream
	selectors []*planv1.Selector // of the rules
	shortest  time.Duration
}

type rule struct {
	selector stage.Selector
	age      time.Duration // 0 is for ever
}

// CompileRetention checks a policy. Its errors are of kind fault.Invalid.
func CompileRetention(policy *editv1.Retention) (*Retention, error) {
	if n := len(policy.GetRules()); n > maxRetentionRules {
		return nil, fault.Invalid.Errorf("a retention policy may have %d rules, and this has %d", maxRetentionRules, n)
	}
	if policy.GetMaxBytes() < 0 {
		return nil, fault.Invalid.Errorf("the retention size must not be negative")
	}
	r := &Retention{policy: policy, shortest: math.MaxInt64}
	for _, rule := range policy.GetRules() {
		matchers, err := logql.ParseSelector(rule.GetSelector())
		if err == nil {
			err = r.add(matchers, rule.GetMaxAge())
		}
		if err != nil {
			return nil, fault.Invalid.Errorf("retention rule %q: %w", rule.GetSelector(), err)
		}
	}
	return r, fault.Invalid.Wrap(r.add(nil, policy.GetMaxAge()))
}

func (r *Retention) add(matchers []*planv1.Matcher, maxAge string) error {
	selector, err := stage.CompileSelector(matchers)
	if err != nil {
		return err
	}
	var age time.Duration
	if maxAge != "" {
		if age, err = logql.ParseDuration(maxAge); err != nil || age < time.Second {
			return fmt.Errorf("the age %q is not a duration of at least a second, such as 12h or 30d", maxAge)
		}
		r.shortest = min(r.shortest, age)
	}
	r.rules, r.selectors = append(r.rules, rule{selector, age}), append(r.selectors, &planv1.Selector{Matchers: matchers})
	return nil
}

// Policy returns what was compiled. It must not be changed.
func (r *Retention) Policy() *editv1.Retention {
	if r == nil {
		return &editv1.Retention{}
	}
	return r.policy
}

// horizon returns the earliest time that is kept. It moves in whole seconds, so
// that equal queries can share a result.
func horizon(now time.Time, age time.Duration) int64 {
	return now.Truncate(time.Second).UnixNano() - int64(age)
}

// Deletes returns the edits that remove what has expired by now.
func (r *Retention) Deletes(now time.Time) (edits []*planv1.Edit) {
	if r == nil {
		return nil
	}
	for i, rule := range r.rules {
		if rule.age > 0 {
			e := DeleteBefore(horizon(now, rule.age))
			e.Selector, e.Unless = r.selectors[i].GetMatchers(), r.selectors[:i]
			edits = append(edits, e)
		}
	}
	return edits
}

// DeleteBefore returns the edit that deletes every row before a time.
func DeleteBefore(end int64) *planv1.Edit {
	return &planv1.Edit{Version: Always, Start: math.MinInt64, End: end, Action: &planv1.Edit_Delete{Delete: true}}
}

// Expired returns the age that a row has passed by now, or 0 if it is kept.
func (r *Retention) Expired(stream labels.Set, t int64, now time.Time) time.Duration {
	if t >= now.UnixNano()-int64(r.shortest) {
		return 0
	}
	for _, rule := range r.rules {
		if !rule.selector.Matches(stream) {
			continue
		}
		if t < horizon(now, rule.age) {
			return rule.age
		}
		break
	}
	return 0
}
