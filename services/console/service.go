package console

import (
	"context"
	"errors"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	consolev1 "github.com/kerflog/kerf/gen/kerf/console/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/sample"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
)

const (
	maxNameBytes  = 200
	maxQueryBytes = 64 << 10
	maxQueries    = 1000 // of one tenant
)

type savedQuery = catalog.Document[*consolev1.SavedQuery]

type service struct {
	queries catalog.Collection[*consolev1.SavedQuery]
}

func newService(c *catalog.Catalog) *service {
	return &service{queries: catalog.NewCollection[*consolev1.SavedQuery](c, "saved query")}
}

func (s *service) ListQueries(ctx context.Context, _ *consolev1.ListQueriesRequest) (*consolev1.ListQueriesResponse, error) {
	owner, err := tenant.One(ctx)
	if err != nil {
		return nil, wire.ConnectError(err)
	}
	documents, err := s.queries.List(ctx, owner)
	resp := new(consolev1.ListQueriesResponse)
	for _, d := range documents {
		resp.Queries = append(resp.Queries, d.Body)
	}
	return resp, wire.ConnectError(err)
}

func (s *service) SaveQuery(ctx context.Context, req *consolev1.SaveQueryRequest) (*consolev1.SaveQueryResponse, error) {
	return new(consolev1.SaveQueryResponse), wire.ConnectError(s.save(ctx, req.GetQuery(), req.GetReplace()))
}

func (s *service) save(ctx context.Context, q *consolev1.SavedQuery, replace bool) error {
	owner, err := tenant.One(ctx)
	if err := errors.Join(err, check(q)); err != nil {
		return err
	}
	existing, err := s.queries.List(ctx, owner)
	if err != nil {
		return err
	}
	q.Saved = timestamppb.Now()
	d := savedQuery{Tenant: owner, Name: q.GetName(), Body: q}
	for _, old := range existing {
		if replace && old.Name == d.Name {
			d.Revision = old.Revision
		}
	}
	if d.Revision == 0 && len(existing) >= maxQueries {
		return fault.TooLarge.Errorf("a tenant may have %d saved queries: delete one first", maxQueries)
	}
	if _, err = s.queries.Swap(ctx, d); errors.Is(err, catalog.ErrConflict) {
		return fault.Invalid.Errorf("the name %q is taken, or its query has just been changed", d.Name)
	}
	return err
}

func check(q *consolev1.SavedQuery) error {
	switch {
	case strings.TrimSpace(q.GetName()) == "" || len(q.GetName()) > maxNameBytes:
		return fault.Invalid.Errorf("a saved query needs a name of at most %d bytes", maxNameBytes)
	case strings.TrimSpace(q.GetQuery()) == "":
		return fault.Invalid.Errorf("there is no query to save")
	case proto.Size(q) > maxQueryBytes:
		return fault.TooLarge.Errorf("a saved query may take %d KiB", maxQueryBytes>>10)
	}
	return nil
}

func (s *service) DeleteQuery(ctx context.Context, req *consolev1.DeleteQueryRequest) (*consolev1.DeleteQueryResponse, error) {
	owner, err := tenant.One(ctx)
	if err == nil {
		err = s.queries.Delete(ctx, owner, req.GetName())
	}
	return new(consolev1.DeleteQueryResponse), wire.ConnectError(err)
}

func (*service) Samples(_ context.Context, _ *consolev1.SamplesRequest, stream *connect.ServerStream[consolev1.SamplesResponse]) error {
	for push, progress := range sample.NewShop(time.Now()).History() {
		if err := stream.Send(&consolev1.SamplesResponse{Push: push, Progress: progress}); err != nil {
			return err
		}
	}
	return nil
}
