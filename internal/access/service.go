package access

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/gen/kerf/admin/v1/adminv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
)

// maxRequestBytes also bounds a token's name and selector, which every process holds.
const maxRequestBytes = 16 << 10

// Routes returns TokenService's endpoints.
func (g *Guard) Routes() []route.Route {
	prefix, handler := adminv1connect.NewTokenServiceHandler(service{g},
		wire.HandlerOptions(), wire.ErrorCodes(), connect.WithReadMaxBytes(maxRequestBytes))
	return []route.Route{
		{Pattern: prefix, Scope: route.Admin, Handler: handler},
		{Pattern: adminv1connect.TokenServiceWhoAmIProcedure, Scope: route.SignedIn, Handler: handler},
	}
}

type service struct{ *Guard }

func (s service) WhoAmI(ctx context.Context, _ *adminv1.WhoAmIRequest) (*adminv1.WhoAmIResponse, error) {
	caller := From(ctx)
	resp := &adminv1.WhoAmIResponse{Token: caller.token, Open: caller == s.anyone, Tenants: tenant.All(ctx)}
	if resp.Open && RequireOperator(ctx) != nil {
		resp.Token = &adminv1.Token{Tenant: resp.GetTenants()[0], Scopes: caller.token.GetScopes()}
	}
	return resp, nil
}

func (s service) CreateToken(ctx context.Context, req *adminv1.CreateTokenRequest) (*adminv1.CreateTokenResponse, error) {
	token, err := s.describe(ctx, req)
	if err != nil {
		return nil, err
	}
	// From here on the call must finish, though the first token ends every call without one.
	ctx = context.WithoutCancel(ctx)
	if err := s.makeRoom(ctx, token.GetTenant()); err != nil {
		return nil, err
	}
	secret := newSecret()
	if err := s.store(ctx, token, secret); err != nil {
		return nil, err
	}
	s.deps.Logger.Info("token created", "id", token.GetId(), "tenant", token.GetTenant(), "scopes", token.GetScopes(), "by", token.GetCreator())
	return &adminv1.CreateTokenResponse{Token: token, Secret: secret}, s.load(ctx)
}

// describe returns the token that a request asks for, if the caller may make it.
func (s service) describe(ctx context.Context, req *adminv1.CreateTokenRequest) (*adminv1.Token, error) {
	caller := From(ctx)
	own, err := tenant.One(ctx)
	if err != nil {
		return nil, err
	}
	token := &adminv1.Token{
		Name: req.GetName(), Tenant: cmp.Or(req.GetTenant(), own), Selector: req.GetSelector(), Creator: caller.ID(),
		Scopes: slices.Compact(slices.Sorted(slices.Values(req.GetScopes()))),
	}
	if token.ExpireTime, err = expiry(req.GetExpiresIn(), caller.token.GetExpireTime()); err != nil {
		return nil, err
	}
	grant, err := newGrant(token)
	switch {
	case err != nil:
		return nil, err
	case !caller.covers(token.GetTenant()):
		return nil, fault.Forbidden.Errorf("an admin of %q cannot make a token for %q", caller.token.GetTenant(), token.GetTenant())
	case caller != s.anyone:
		return token, nil
	case s.deps.BehindProxy:
		return nil, fault.Forbidden.Errorf("behind a proxy, the first token comes from --admin-token-file")
	case grant.Require(route.Operator) != nil:
		return nil, fault.Invalid.Errorf("the first token closes the server to callers without one, so it must be able to make the others: " +
			"start with `kerf token create --all-tenants --scope admin`")
	}
	return token, nil
}

// expiry returns when a token ends: after a duration, and no later than its maker.
func expiry(duration string, latest *timestamppb.Timestamp) (*timestamppb.Timestamp, error) {
	if duration == "" {
		return latest, nil
	}
	d, err := logql.ParseDuration(duration)
	if err != nil || d <= 0 {
		return nil, fault.Invalid.Errorf("a token expires in a duration above zero, such as 12h or 90d, not %q", duration)
	}
	if at := time.Now().Add(d); latest == nil || at.Before(latest.AsTime()) {
		return timestamppb.New(at), nil
	}
	return latest, nil
}

// managed returns the tokens that the caller may see and revoke.
func (s service) managed(ctx context.Context) ([]document, error) {
	if caller := From(ctx); !caller.everyTenant() {
		return s.tokens.List(ctx, caller.token.GetTenant())
	} else if caller == s.anyone {
		return nil, nil // whatever another process has made since is not for this caller
	}
	return s.tokens.All(ctx)
}

func (s service) ListTokens(ctx context.Context, _ *adminv1.ListTokensRequest) (*adminv1.ListTokensResponse, error) {
	docs, err := s.managed(ctx)
	return &adminv1.ListTokensResponse{Tokens: oldestFirst(docs)}, err
}

func (s service) RevokeToken(ctx context.Context, req *adminv1.RevokeTokenRequest) (*adminv1.RevokeTokenResponse, error) {
	docs, err := s.managed(ctx)
	if err != nil {
		return nil, err
	}
	missing := fault.NotFound.Errorf("there is no token with that id: `kerf token list` shows them")
	i := slices.IndexFunc(docs, func(d document) bool { return d.Name == req.GetId() })
	if i < 0 {
		return nil, missing
	}
	ctx = context.WithoutCancel(ctx) // a token may revoke itself
	doc, err := s.tokens.Update(ctx, docs[i].Tenant, docs[i].Name, func(stored *adminv1.StoredToken) error {
		if stored.GetToken() == nil {
			return missing
		}
		stored.Token.RevokeTime = cmp.Or(stored.GetToken().GetRevokeTime(), timestamppb.Now())
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.deps.Logger.Info("token revoked", "id", doc.Name, "tenant", doc.Tenant, "by", From(ctx).ID())
	return &adminv1.RevokeTokenResponse{Token: doc.Body.GetToken()}, s.load(ctx)
}
