package rpcapi

import (
	"context"
	"errors"
	"slices"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

const (
	defaultSampleLines = 1000
	defaultTopValues   = 10
)

func (s *service) streams(ctx context.Context, req ranged) ([]labels.Set, error) {
	selector, span, err := parseRequest(req, read.ParseSelector)
	if err != nil {
		return nil, err
	}
	return s.reader.Streams(ctx, span, selector)
}

func (s *service) Labels(ctx context.Context, req *queryv1.LabelsRequest) (*queryv1.LabelsResponse, error) {
	streams, err := s.streams(ctx, req)
	return &queryv1.LabelsResponse{Names: slices.Compact(texts(read.LabelNames(streams)))}, err
}

func (s *service) LabelValues(ctx context.Context, req *queryv1.LabelValuesRequest) (*queryv1.LabelValuesResponse, error) {
	streams, err := s.streams(ctx, req)
	return &queryv1.LabelValuesResponse{Values: slices.Compact(texts(read.LabelValues(streams, req.GetName())))}, err
}

func (s *service) Series(ctx context.Context, req *queryv1.SeriesRequest) (*queryv1.SeriesResponse, error) {
	streams, err := s.streams(ctx, req)
	if err != nil {
		return nil, err
	}
	resp := &queryv1.SeriesResponse{Streams: make([]*queryv1.Stream, len(streams))}
	for i, stream := range streams {
		if err := budget.From(ctx).Grow(mapBytes(stream)); err != nil {
			return nil, err
		}
		resp.Streams[i] = &queryv1.Stream{Labels: mapOf(stream)}
	}
	return resp, nil
}

func (s *service) Fields(ctx context.Context, req *queryv1.FieldsRequest) (*queryv1.FieldsResponse, error) {
	query, span, err := parseRequest(req, logql.ParseLogQuery)
	sample, sampleErr := count("sample", req.GetSample(), defaultSampleLines)
	top, topErr := count("top", req.GetTop(), defaultTopValues)
	if err := errors.Join(err, sampleErr, topErr); err != nil {
		return nil, err
	}
	fields, lines, err := s.reader.Fields(ctx, query, span, sample)
	if err != nil {
		return nil, err
	}
	resp := &queryv1.FieldsResponse{Lines: int64(lines)}
	for _, f := range fields {
		field := &queryv1.Field{
			Name: text(f.Name), Type: f.Type(), Parsers: f.Parsers, JsonPath: texts(f.JSONPath), Lines: f.Lines, Cardinality: int64(len(f.Values)),
		}
		for _, value := range f.TopValues(top) {
			field.TopValues = append(field.TopValues, &queryv1.ValueCount{Value: text(value), Lines: f.Values[value]})
		}
		resp.Fields = append(resp.Fields, field)
	}
	return resp, nil
}

func (s *service) Patterns(ctx context.Context, req *queryv1.PatternsRequest) (*queryv1.PatternsResponse, error) {
	selector, span, err := parseRequest(req, read.ParseSelector)
	step, stepErr := span.Step(req.GetStep())
	limit, limitErr := count("limit", req.GetLimit(), read.DefaultPatterns)
	if err := errors.Join(err, stepErr, limitErr); err != nil {
		return nil, err
	}
	patterns, err := s.reader.Patterns(ctx, selector, span, step, limit)
	if err != nil {
		return nil, err
	}
	resp := new(queryv1.PatternsResponse)
	for _, p := range patterns {
		points, err := pointsOf(ctx, p.Steps, func(c read.Count) (int64, float64) { return c.Time, float64(c.N) })
		if err != nil {
			return nil, err
		}
		resp.Patterns = append(resp.Patterns, &queryv1.Pattern{Pattern: text(p.Text), Level: text(p.Level), Lines: p.Lines, Points: points})
	}
	return resp, nil
}

func (s *service) Volume(ctx context.Context, req *queryv1.VolumeRequest) (*queryv1.VolumeResponse, error) {
	selector, span, err := parseRequest(req, read.ParseSelector)
	limit, limitErr := count("limit", req.GetLimit(), read.DefaultLimit)
	if err := errors.Join(err, limitErr); err != nil {
		return nil, err
	}
	q := read.VolumeRequest{Selector: selector, Range: span, By: req.GetBy()}
	if len(q.By) == 0 {
		q.By = []string{labels.App}
	}
	volumes, _, err := s.reader.Volumes(ctx, q)
	resp := new(queryv1.VolumeResponse)
	for _, v := range volumes[:min(limit, len(volumes))] {
		resp.Volumes = append(resp.Volumes, &queryv1.Volume{Labels: mapOf(v.Labels), Lines: v.Lines, LineBytes: v.Bytes})
	}
	return resp, err
}
