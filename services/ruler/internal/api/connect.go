package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/ruler/internal/group"
	"github.com/kerflog/kerf/services/ruler/rules"
)

const testTimeout = 2 * time.Minute

type service struct{ *API }

func (s service) ListGroups(ctx context.Context, req *rulerv1.ListGroupsRequest) (*rulerv1.ListGroupsResponse, error) {
	groups, err := s.statuses(ctx, req.GetNamespace())
	return &rulerv1.ListGroupsResponse{Groups: groups, Destinations: int32(s.Destinations)}, wire.ConnectError(err)
}

func (s service) ListAlerts(ctx context.Context, _ *rulerv1.ListAlertsRequest) (*rulerv1.ListAlertsResponse, error) {
	alerts, err := s.alerts(ctx)
	return &rulerv1.ListAlertsResponse{Alerts: alerts}, wire.ConnectError(err)
}

func (s service) PutGroup(ctx context.Context, req *rulerv1.PutGroupRequest) (*rulerv1.PutGroupResponse, error) {
	return &rulerv1.PutGroupResponse{}, wire.ConnectError(s.put(ctx, req.GetGroup()))
}

func (s service) DeleteGroup(ctx context.Context, req *rulerv1.DeleteGroupRequest) (*rulerv1.DeleteGroupResponse, error) {
	return &rulerv1.DeleteGroupResponse{}, wire.ConnectError(s.delete(ctx, req.GetNamespace(), req.GetName()))
}

func (s service) TestRule(ctx context.Context, req *rulerv1.TestRuleRequest) (*rulerv1.TestRuleResponse, error) {
	res, err := s.test(ctx, req)
	return res, wire.ConnectError(err)
}

func (a *API) statuses(ctx context.Context, namespace string) (all []*rulerv1.GroupStatus, err error) {
	records, err := a.list(ctx, namespace)
	for _, rec := range records {
		status, _, err := group.Status(rec, time.Now())
		if err != nil {
			return nil, err
		}
		all = append(all, status)
	}
	return all, err
}

func (a *API) alerts(ctx context.Context) (all []*rulerv1.Alert, err error) {
	groups, err := a.statuses(ctx, "")
	for _, g := range groups {
		all = append(all, g.GetProblems()...)
		for _, r := range g.GetRules() {
			all = append(all, r.GetAlerts()...)
		}
	}
	return all, err
}

func (a *API) test(ctx context.Context, req *rulerv1.TestRuleRequest) (*rulerv1.TestRuleResponse, error) {
	if _, err := tenant.One(ctx); err != nil {
		return nil, err
	}
	if len(req.GetGroup().GetRules()) != 1 {
		return nil, fault.Invalid.Errorf("the group must have exactly one rule")
	}
	def := proto.CloneOf(req.GetGroup())
	def.Namespace, def.Name = cmp.Or(def.GetNamespace(), "test"), cmp.Or(def.GetName(), "test")
	g, err := rules.Compile(def)
	if err != nil {
		return nil, err
	}
	since, err := logql.ParseDuration(cmp.Or(req.GetSince(), "1h"))
	if err != nil {
		return nil, fault.Invalid.Errorf("since: %w", err)
	}
	end := time.Now() // windows of the future are empty, which would fire every rule about absence
	if req.GetEnd() != nil && req.GetEnd().AsTime().Before(end) {
		end = req.GetEnd().AsTime()
	}
	start := end.Add(-since)
	if req.GetStart() != nil {
		start = req.GetStart().AsTime()
	}
	if start.Unix() < 0 || start.After(end) {
		return nil, fault.Invalid.Errorf("the start must lie between 1970 and the earlier of the end and now")
	}
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	return a.Tester.Test(ctx, g.Rules[0], start, end)
}
