// Package api serves edits and retention over Connect, and Loki's delete API.
package api

import (
	"context"
	"net/http"

	"connectrpc.com/connect"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/gen/kerf/edit/v1/editv1connect"
	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/rollup/internal/edits"
	"github.com/kerflog/kerf/services/rollup/internal/policy"
)

// maxRequestBytes is small, because every query carries the open edits.
const maxRequestBytes = 64 << 10

// A Service implements EditService and RetentionService.
type Service struct {
	Desk   *edits.Desk
	Budget *budget.Pool
}

// Routes returns the endpoints.
func (s *Service) Routes() []route.Route {
	options := connect.WithHandlerOptions(wire.HandlerOptions(), connect.WithReadMaxBytes(maxRequestBytes))
	admin := func(pattern string, handler http.Handler) route.Route {
		return route.Route{Pattern: pattern, Scope: route.Admin, Handler: handler}
	}
	return []route.Route{
		admin(editv1connect.NewEditServiceHandler(s, options)),
		admin(editv1connect.NewRetentionServiceHandler(s, options)),
		admin("POST "+deletePath, loki(s.submitDelete)),
		admin("PUT "+deletePath, loki(s.submitDelete)),
		admin("GET "+deletePath, loki(s.listDeletes)),
		admin("DELETE "+deletePath, loki(s.cancelDelete)),
	}
}

// forTenant runs a call for the request's one tenant, and gives its error a Connect code.
func forTenant[R any](ctx context.Context, call func(tenant string) (*R, error)) (res *R, err error) {
	name, err := tenant.One(ctx)
	if err == nil {
		res, err = call(name)
	}
	return res, wire.ConnectError(err)
}

// Preview implements EditService.
func (s *Service) Preview(ctx context.Context, req *editv1.PreviewRequest) (*editv1.PreviewResponse, error) {
	ctx, release := s.Budget.Open(ctx)
	defer release()
	return forTenant(ctx, func(tenant string) (*editv1.PreviewResponse, error) { return s.Desk.Preview(ctx, tenant, req) })
}

// Submit implements EditService.
func (s *Service) Submit(ctx context.Context, req *editv1.SubmitRequest) (*editv1.SubmitResponse, error) {
	return forTenant(ctx, func(tenant string) (*editv1.SubmitResponse, error) {
		e, err := s.Desk.Submit(ctx, tenant, access.From(ctx).ID(), req)
		return &editv1.SubmitResponse{Edit: e}, err
	})
}

// Get implements EditService.
func (s *Service) Get(ctx context.Context, req *editv1.GetRequest) (*editv1.GetResponse, error) {
	return forTenant(ctx, func(tenant string) (*editv1.GetResponse, error) {
		e, err := s.Desk.Get(ctx, tenant, req.GetId())
		return &editv1.GetResponse{Edit: e}, err
	})
}

// List implements EditService.
func (s *Service) List(ctx context.Context, _ *editv1.ListRequest) (*editv1.ListResponse, error) {
	return forTenant(ctx, func(tenant string) (*editv1.ListResponse, error) {
		list, err := s.Desk.List(ctx, tenant)
		return &editv1.ListResponse{Edits: list}, err
	})
}

// Cancel implements EditService.
func (s *Service) Cancel(ctx context.Context, req *editv1.CancelRequest) (*editv1.CancelResponse, error) {
	return forTenant(ctx, func(tenant string) (*editv1.CancelResponse, error) {
		e, err := s.Desk.Cancel(ctx, tenant, req.GetId(), req.GetForce())
		return &editv1.CancelResponse{Edit: e}, err
	})
}

// GetRetention implements RetentionService.
func (s *Service) GetRetention(ctx context.Context, _ *editv1.GetRetentionRequest) (*editv1.GetRetentionResponse, error) {
	return forTenant(ctx, func(tenant string) (*editv1.GetRetentionResponse, error) {
		snapshot, err := s.Desk.Catalog.Refresh(ctx)
		if err != nil {
			return nil, err
		}
		return &editv1.GetRetentionResponse{
			Retention: snapshot.Retention(tenant).Policy(), StoredBytes: policy.StoredBytes(snapshot.Sections(tenant, scan.Everything())),
		}, nil
	})
}

// SetRetention implements RetentionService.
func (s *Service) SetRetention(ctx context.Context, req *editv1.SetRetentionRequest) (*editv1.SetRetentionResponse, error) {
	return forTenant(ctx, func(tenant string) (*editv1.SetRetentionResponse, error) {
		return &editv1.SetRetentionResponse{}, s.Desk.SetRetention(ctx, tenant, req)
	})
}
