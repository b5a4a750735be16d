// Package access decides who may do what.
//
// A token is a random secret, of which the catalog keeps the hash beside a
// tenant, scopes, and perhaps a selector and an expiry. A [Guard] holds every
// token in memory, so a request costs one hash and one look-up. It admits each
// call of any protocol into a context that carries the call's tenants and its
// [Grant], and that ends when the token does.
//
// Below that, nothing looks at credentials. Handlers take tenants from the
// context, reads pass through [Confine], and writes ask [Grant.Allows].
//
// A server that has never had a token is open: it admits everyone. Revoked
// tokens are kept, so that it never opens again.
package access

import (
	"context"
	"slices"
	"strings"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/tenant"
)

// AllTenants is the tenant of a token that acts for whichever a request names.
const AllTenants = "*"

// tokenScopes are the scopes that a token can be given. The others follow from them.
var tokenScopes = []route.Scope{route.Read, route.Write, route.Admin, route.Monitor}

// A Grant is what a caller may do. It never changes, but it may end. Nil is the
// grant of the server's own work, which has no id and no selector.
type Grant struct {
	token    *adminv1.Token
	matchers []*planv1.Matcher
	selector stage.Selector

	life context.Context
	end  context.CancelCauseFunc
}

// newGrant checks a token's rights and compiles them.
func newGrant(token *adminv1.Token) (g *Grant, err error) {
	g = &Grant{token: token}
	if err := g.checkRights(); err != nil {
		return nil, err
	}
	if token.GetSelector() != "" {
		if g.matchers, err = logql.ParseSelector(token.GetSelector()); err != nil {
			return nil, fault.Invalid.Errorf("read the token's selector: %w", err)
		}
		if len(g.matchers) == 0 {
			return nil, fault.Invalid.Errorf("the selector %s limits nothing: leave it out", token.GetSelector())
		}
		if g.selector, err = stage.CompileSelector(g.matchers); err != nil {
			return nil, err
		}
	}
	g.life, g.end = context.WithCancelCause(context.Background())
	return g, nil
}

func (g *Grant) checkRights() error {
	for _, scope := range g.token.GetScopes() {
		if !slices.Contains(tokenScopes, route.Scope(scope)) {
			return fault.Invalid.Errorf("%q is not a scope: use read, write, admin or monitor", scope)
		}
	}
	switch {
	case len(g.token.GetScopes()) == 0:
		return fault.Invalid.Errorf("a token needs a scope: read, write, admin or monitor")
	case g.lists(route.Admin) && g.token.GetSelector() != "":
		return fault.Invalid.Errorf("an admin cannot have a selector, since it could make itself a token without one")
	case g.lists(route.Monitor) && !g.everyTenant():
		return fault.Invalid.Errorf("the monitor scope shows the whole server, so its token must be for all tenants")
	}
	return tenant.Check(g.token.GetTenant())
}

func (g *Grant) lists(scope route.Scope) bool {
	return slices.Contains(g.token.GetScopes(), string(scope))
}

func (g *Grant) everyTenant() bool { return g.token.GetTenant() == AllTenants }

// Require returns why the grant does not hold a scope, or nil.
func (g *Grant) Require(scope route.Scope) error {
	admin := g.lists(route.Admin)
	switch scope {
	case route.SignedIn:
		return nil
	case route.Read, route.Write, route.Admin:
		return need(admin || g.lists(scope), "a token with the scope ", string(scope))
	case route.ReadAll:
		return need(admin || g.lists(route.Read) && g.matchers == nil, "a token with the scope read and no selector")
	case route.Monitor:
		return need(g.everyTenant() && (admin || g.lists(scope)), "a token for all tenants with the scope monitor")
	case route.Operator:
		return need(g.everyTenant() && admin, "a token for all tenants with the scope admin")
	default:
		return need(false, "the credentials of one of Kerf's own services")
	}
}

func need(held bool, what ...string) error {
	if held {
		return nil
	}
	return fault.Forbidden.Errorf("this call needs %s", strings.Join(what, ""))
}

// covers reports whether the grant acts for a tenant.
func (g *Grant) covers(name string) bool { return g.everyTenant() || g.token.GetTenant() == name }

// tenants returns those of a call that names the given ones.
func (g *Grant) tenants(named []string) ([]string, error) {
	for _, name := range named {
		if !g.covers(name) {
			return nil, fault.Forbidden.Errorf("the token is for the tenant %q, not %q", g.token.GetTenant(), name)
		}
	}
	if len(named) == 0 && !g.everyTenant() {
		return []string{g.token.GetTenant()}, nil
	}
	return named, nil
}

// ID returns the token's id, for audit records. It is empty without tokens.
func (g *Grant) ID() string {
	if g == nil {
		return ""
	}
	return g.token.GetId()
}

// Selector returns the selector that confines the caller, or "".
func (g *Grant) Selector() string {
	if g == nil {
		return ""
	}
	return g.token.GetSelector()
}

// Allows reports whether the caller may touch a stream.
func (g *Grant) Allows(stream labels.Set) bool {
	return g == nil || g.matchers == nil || g.selector.Matches(stream)
}

// A call is one admitted request or statement.
type call struct {
	grant *Grant
	ctx   context.Context
}

type callKey struct{}

// From returns the grant under which ctx was admitted, or nil.
func From(ctx context.Context) *Grant {
	c, _ := ctx.Value(callKey{}).(*call)
	if c == nil {
		return nil
	}
	return c.grant
}

// Call returns the context of the whole call of which ctx is a part, or nil for
// the server's own work. It is the same for all parts, and ends with the call.
func Call(ctx context.Context) context.Context {
	c, _ := ctx.Value(callKey{}).(*call)
	if c == nil {
		return nil
	}
	return c.ctx
}

// admit starts a call under the grant.
func (g *Grant) admit(ctx context.Context, scope route.Scope, named []string) (context.Context, func(), error) {
	if err := g.Require(scope); err != nil {
		return nil, nil, err
	}
	tenants, err := g.tenants(named)
	if err != nil {
		return nil, nil, err
	}
	c := &call{grant: g}
	ctx, cancel := context.WithCancelCause(context.WithValue(tenant.With(ctx, tenants...), callKey{}, c))
	c.ctx = ctx
	unwatch := context.AfterFunc(g.life, func() { cancel(context.Cause(g.life)) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}, nil
}
