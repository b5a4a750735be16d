package rpcapi

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

// exportMessageBytes keeps a message well under the 4 MiB that gRPC clients accept by default.
const exportMessageBytes = 1 << 20

func (s *service) Query(ctx context.Context, req *queryv1.QueryRequest) (*queryv1.QueryResponse, error) {
	expr, span, err := parseRequest(req, logql.Parse)
	if err != nil {
		return nil, err
	}
	if req.GetNoCache() {
		ctx = read.WithoutCache(ctx)
	}
	if req.GetAllowPartial() {
		ctx = read.WithPartial(ctx)
	}
	if ctx, err = read.WaitingFor(ctx, req.GetWaitFor()); err != nil {
		return nil, err
	}
	if q, ok := expr.(*logql.LogQuery); ok {
		return s.logs(ctx, req, q, span)
	}
	return s.metric(ctx, req, expr, span)
}

func (s *service) logs(ctx context.Context, req *queryv1.QueryRequest, query *logql.LogQuery, span read.Range) (*queryv1.QueryResponse, error) {
	limit, err := count("limit", req.GetLimit(), read.DefaultLimit)
	q := read.LogRequest{Query: query, Range: span, Limit: limit, Forward: req.GetForward(), LinesOnly: req.GetLinesOnly()}
	if err := errors.Join(err, q.Resume(req.GetCursor())); err != nil {
		return nil, err
	}
	rows, next, stats, err := s.reader.Page(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := chargeEntries(ctx, rows); err != nil {
		return nil, err
	}
	return &queryv1.QueryResponse{
		Type: queryv1.ResultType_RESULT_TYPE_LOGS, Entries: entriesOf(rows, q.LinesOnly), NextCursor: next,
		Start: timestampOf(q.Start), End: timestampOf(q.End), Stats: statsOf(stats), Coverage: coverageOf(stats),
	}, nil
}

func (s *service) metric(ctx context.Context, req *queryv1.QueryRequest, expr logql.Expr, span read.Range) (*queryv1.QueryResponse, error) {
	step, err := span.Step(req.GetStep())
	if err != nil {
		return nil, err
	}
	resp := &queryv1.QueryResponse{Type: queryv1.ResultType_RESULT_TYPE_METRICS, Step: durationpb.New(step)}
	if req.GetInstant() {
		span.Start, step, resp.Step = span.End, 0, nil
	}
	result, stats, err := s.reader.Metric(ctx, expr, span, step)
	if err != nil {
		return nil, err
	}
	resp.Start, resp.End, resp.Stats, resp.Coverage = timestampOf(span.Start), timestampOf(span.End), statsOf(stats), coverageOf(stats)
	resp.Series, err = seriesOf(ctx, result.Series)
	return resp, err
}

func (s *service) Export(ctx context.Context, req *queryv1.ExportRequest, stream *connect.ServerStream[queryv1.ExportResponse]) error {
	query, span, err := parseRequest(req, logql.ParseLogQuery)
	limit, limitErr := count("limit", req.GetLimit(), 0)
	q := read.LogRequest{Query: query, Range: span, Limit: limit, Forward: req.GetForward(), LinesOnly: req.GetLinesOnly()}
	if err := errors.Join(err, limitErr, q.Resume(req.GetCursor())); err != nil {
		return err
	}
	if req.GetAllowPartial() {
		ctx = read.WithPartial(ctx)
	}
	stats, err := s.reader.Export(ctx, q, func(rest []*scanv1.Row) error {
		for len(rest) > 0 {
			var rows []*scanv1.Row
			rows, rest = read.CutRows(rest, exportMessageBytes)
			resp := &queryv1.ExportResponse{Entries: entriesOf(rows, q.LinesOnly), NextCursor: q.CursorAfter(rows[len(rows)-1])}
			if err := stream.Send(resp); err != nil {
				return hungUp(err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return hungUp(stream.Send(&queryv1.ExportResponse{Stats: statsOf(stats), Coverage: coverageOf(stats)}))
}

func (s *service) Context(ctx context.Context, req *queryv1.ContextRequest) (*queryv1.ContextResponse, error) {
	before, beforeErr := count("before", req.GetBefore(), 0)
	after, afterErr := count("after", req.GetAfter(), 0)
	within, withinErr := read.Duration("within", req.GetWithin(), 0)
	q := read.ContextRequest{Cursor: req.GetCursor(), Before: before, After: after, Within: within}
	var queryErr error
	if req.GetQuery() != "" {
		q.Query, queryErr = logql.ParseLogQuery(req.GetQuery())
	}
	if err := errors.Join(beforeErr, afterErr, withinErr, queryErr); err != nil {
		return nil, err
	}
	n, err := s.reader.Context(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(chargeEntries(ctx, n.Before), chargeEntries(ctx, n.After)); err != nil {
		return nil, err
	}
	resp := &queryv1.ContextResponse{Before: entriesOf(n.Before, false), After: entriesOf(n.After, false), Stats: statsOf(n.Stats)}
	if n.Entry != nil {
		resp.Entry = entriesOf([]*scanv1.Row{n.Entry}, false)[0]
	}
	return resp, nil
}

func (s *service) Tail(ctx context.Context, req *queryv1.TailRequest, stream *connect.ServerStream[queryv1.TailResponse]) error {
	query, queryErr := logql.ParseLogQuery(req.GetQuery())
	start, rangeErr := read.OpenStart(timeOf(req.GetStart()), req.GetSince(), time.Now())
	limit, limitErr := count("limit", req.GetLimit(), 0)
	cursor, cursorErr := read.DecodeCursor(req.GetCursor())
	if err := errors.Join(queryErr, rangeErr, limitErr, cursorErr); err != nil {
		return err
	}
	q := tail.Request{Query: query, Start: start, Limit: limit, Cursor: cursor, LinesOnly: req.GetLinesOnly()}
	return s.tailer.Follow(ctx, q, func(_ context.Context, batch tail.Batch) error {
		resp := &queryv1.TailResponse{Entries: entriesOf(batch.Rows, q.LinesOnly), Cursor: read.EncodeCursor(batch.Cursor)}
		for _, d := range batch.Dropped {
			resp.Dropped = append(resp.Dropped, &queryv1.Dropped{Labels: mapOf(d.Stream), Entries: d.Entries})
		}
		return hungUp(stream.Send(resp))
	})
}

func (s *service) Explain(ctx context.Context, req *queryv1.ExplainRequest) (*queryv1.ExplainResponse, error) {
	expr, err := logql.Parse(req.GetRequest().GetQuery())
	if err != nil {
		return nil, err
	}
	var answer *queryv1.QueryResponse
	reports, err := s.reader.Explain(func(reader *read.Reader) (err error) {
		answer, err = (&service{reader: reader}).Query(ctx, req.GetRequest())
		return err
	})
	if err != nil {
		return nil, err
	}
	resp := &queryv1.ExplainResponse{Query: text(logql.Format(expr)), Results: int64(len(answer.GetEntries()) + len(answer.GetSeries())), Stats: answer.GetStats()}
	for _, report := range reports {
		resp.Scans = append(resp.Scans, scanReportOf(report))
	}
	return resp, nil
}

func scanReportOf(r read.ScanReport) *queryv1.ScanReport {
	out := &queryv1.ScanReport{Selector: text(logql.FormatSelector(r.Plan.GetSelector())), Stats: statsOf(r.Stats)}
	for i, stage := range r.Plan.GetStages() {
		report := &queryv1.StageReport{Stage: text(logql.FormatStage(stage))}
		if work := r.Stats.GetStages(); i < len(work) {
			report.ColumnRows, report.LineRows = work[i].GetColumnRows(), work[i].GetPlainRows()
		}
		out.Stages = append(out.Stages, report)
	}
	for _, name := range r.Stats.GetColumns() {
		out.Columns = append(out.Columns, text(alias.String(name)))
	}
	return out
}
