package eval

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	sqlv1 "github.com/kerflog/kerf/gen/kerf/sql/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// SQL runs statements for the tenant in the context.
type SQL interface {
	Query(context.Context, *sqlv1.QueryRequest) (*sqlv1.QueryResponse, error)
}

var errNoSQL = fault.Invalid.Errorf("this server was built without SQL")

func (e *Evaluator) fillSQL(ctx context.Context, r *rules.Rule, steps []Step) error {
	if e.deps.SQL == nil {
		return errNoSQL
	}
	// SQL reads as the server does by default. After one consistent scan, even a
	// stale read has all that was acknowledged before it.
	last := steps[len(steps)-1].Time
	barrier := &planv1.Plan{Start: last, End: last + 1, Output: &planv1.Plan_Streams{Streams: &planv1.Streams{}}}
	if _, err := e.runner.Scan(ctx, barrier, query.Options{}, func(*scanv1.ScanResponse) error { return nil }); err != nil {
		return err
	}
	for i, step := range steps {
		statement := &sqlv1.Statement{Sql: r.SQL, Start: stamp(step.Time - int64(r.Window) + 1), End: stamp(step.Time + 1)}
		res, err := e.deps.SQL.Query(ctx, &sqlv1.QueryRequest{Statement: statement, Limit: int32(r.Limit)})
		switch {
		case connect.CodeOf(err) == connect.CodeUnimplemented:
			return errNoSQL
		case err != nil:
			return wire.FromConnect(err)
		case res.GetTruncated():
			return fault.TooLarge.Errorf("the statement gives more than the rule's limit of %d rows", r.Limit)
		}
		if steps[i].Samples, err = samples(res); err != nil {
			return err
		}
	}
	return nil
}

// samples reads a sample from each row. Without a column "value" the value is 1, and where that is NULL there is no sample.
func samples(res *sqlv1.QueryResponse) (found []Sample, err error) {
	value := slices.IndexFunc(res.GetColumns(), func(c *sqlv1.Column) bool { return strings.EqualFold(c.GetName(), "value") })
	for _, row := range res.GetRows() {
		if slices.Contains(row.GetNulls(), int32(value)) {
			continue
		}
		s, set := Sample{Value: 1}, map[string]string{}
		for i, text := range row.GetValues() {
			if i != value {
				set[res.GetColumns()[i].GetName()] = text
			} else if s.Value, err = strconv.ParseFloat(text, 64); err != nil {
				return nil, fault.Invalid.Errorf(`the column "value" must be a number, and has %.80q`, text)
			}
		}
		s.Series = labels.FromMap(set)
		found = append(found, s)
	}
	return found, nil
}
