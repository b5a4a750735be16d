// Package tenant carries a request's tenants in its context. The server's
// middleware puts them there; handlers never read the header themselves.
package tenant

import (
	"context"

	"github.com/kerflog/kerf/internal/fault"
)

const (
	// Header names the tenant of a request or, joined by "|", the tenants of a read.
	Header = "X-Scope-OrgID"
	// Default is the tenant of a request that names none.
	Default = "default"
	// Label tells the tenants apart in a read of several.
	Label = "__tenant_id__"
)

type contextKey struct{}

// With returns a context for the given tenants, which are sorted and distinct.
func With(ctx context.Context, tenants ...string) context.Context {
	return context.WithValue(ctx, contextKey{}, tenants)
}

// All returns the context's tenants: at least one.
func All(ctx context.Context) []string {
	if tenants, _ := ctx.Value(contextKey{}).([]string); len(tenants) > 0 {
		return tenants
	}
	return []string{Default}
}

// One returns the context's tenant, for a call that cannot serve several.
func One(ctx context.Context) (string, error) {
	tenants := All(ctx)
	if len(tenants) > 1 {
		return "", fault.Invalid.Errorf("this call takes one tenant, and %s names %d", Header, len(tenants))
	}
	return tenants[0], nil
}
