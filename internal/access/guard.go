package access

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
)

const (
	// An unknown secret may be a token that another process has just made. Strangers
	// can send any number, so only this many a second send a guard to the catalog.
	lookupsPerSecond = 5
	lookupTimeout    = 2 * time.Second
)

var (
	errNoToken = fault.Unauthenticated.Errorf("this server needs a token, as Bearer or as a Basic password")
	errUnknown = fault.Unauthenticated.Errorf("the token is not one of this server's")
	errRevoked = fault.Unauthenticated.Errorf("the token is revoked")
	errExpired = fault.Unauthenticated.Errorf("the token has expired")
)

// Config says where a server's first token comes from.
type Config struct {
	AdminTokenFile string `name:"admin-token-file" placeholder:"FILE" help:"A file with the secret of an admin of all tenants. If it is missing, Kerf makes one and writes it there. The server then needs tokens from its first start, and may listen on any address."`
}

// Deps is what a Guard needs from its process.
type Deps struct {
	Logger  *slog.Logger
	Catalog *catalog.Catalog
	// BehindProxy says that a proxy chooses each caller's tenants. While the server
	// is open, a call that names tenants is then their admin, and not the server's.
	BehindProxy bool
}

type digest = [sha256.Size]byte

// A Guard admits calls. It is safe for concurrent use.
type Guard struct {
	deps    Deps
	tokens  catalog.Collection[*adminv1.StoredToken]
	lookups *rate.Limiter
	anyone  *Grant // of every caller while the server is open; it ends with the first token

	loading sync.Mutex // held across a read of the catalog, so that an older one never wins
	grants  atomic.Pointer[map[digest]*Grant]
}

// Open loads the tokens. Run must follow.
func Open(ctx context.Context, cfg Config, deps Deps) (*Guard, error) {
	anyone, err := newGrant(&adminv1.Token{Tenant: AllTenants, Scopes: []string{string(route.Admin)}})
	if err != nil {
		return nil, err
	}
	g := &Guard{
		deps: deps, anyone: anyone, lookups: rate.NewLimiter(lookupsPerSecond, lookupsPerSecond),
		tokens: catalog.NewCollection[*adminv1.StoredToken](deps.Catalog, "token"),
	}
	g.grants.Store(&map[digest]*Grant{})
	if cfg.AdminTokenFile != "" {
		if err := g.adoptFile(ctx, cfg.AdminTokenFile); err != nil {
			return nil, err
		}
	}
	return g, g.load(ctx)
}

// Run follows other processes' changes until ctx ends. While the catalog is
// away, the tokens stay as they were last seen.
func (g *Guard) Run(ctx context.Context) error {
	g.deps.Catalog.Follow(ctx, g.deps.Logger, "tokens", g.load)
	return nil
}

// Required reports whether calls need a token. Once true, it stays so.
func (g *Guard) Required() bool { return g.anyone.life.Err() != nil }

// Admit checks that a secret holds a scope for the tenants that a call names,
// which may be none. It returns the context in which to serve the call, and a
// function to call afterwards. The context ends if the token is revoked or expires.
//
// A protocol with sessions calls it for each statement.
func (g *Guard) Admit(ctx context.Context, secret string, scope route.Scope, named []string) (context.Context, func(), error) {
	if g.Required() {
		grant, err := g.find(ctx, secret)
		if err != nil {
			return nil, nil, err
		}
		return grant.admit(ctx, scope, named)
	}
	if g.deps.BehindProxy && len(named) > 0 && (scope == route.Operator || scope == route.Monitor) {
		return nil, nil, errThroughProxy
	}
	return g.anyone.admit(context.WithValue(ctx, proxiedKey{}, g.deps.BehindProxy && len(named) > 0), scope, named)
}

var errThroughProxy = fault.Forbidden.Errorf("this call is about the whole server, and behind a proxy %s marks a tenant's: send it without that header", tenant.Header)

type proxiedKey struct{}

// RequireOperator returns why an admitted caller may not act on the whole
// server, or nil. It is for a handler that needs that right for some requests only.
func RequireOperator(ctx context.Context) error {
	if proxied, _ := ctx.Value(proxiedKey{}).(bool); proxied {
		return errThroughProxy
	}
	if g := From(ctx); g != nil {
		return g.Require(route.Operator)
	}
	return nil
}

// find looks a secret up by its hash, so the time taken says nothing about any real one.
func (g *Guard) find(ctx context.Context, secret string) (*Grant, error) {
	if secret == "" {
		return nil, errNoToken
	}
	hash := sha256.Sum256([]byte(secret))
	grant := (*g.grants.Load())[hash]
	if grant == nil && g.deps.Catalog.Shared() && g.lookups.Allow() {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		if err := g.load(ctx); err != nil {
			return nil, fault.Unavailable.Errorf("the token is not known here, and the catalog cannot be asked now")
		}
		grant = (*g.grants.Load())[hash]
	}
	switch {
	case grant == nil:
		return nil, errUnknown
	case grant.life.Err() != nil:
		return nil, context.Cause(grant.life)
	case expired(grant.token): // the timer stands still while a machine sleeps
		return nil, errExpired
	}
	return grant, nil
}

func expired(t *adminv1.Token) bool {
	return t.GetExpireTime() != nil && !time.Now().Before(t.GetExpireTime().AsTime())
}

// load brings the grants in line with the catalog, and ends those that it must.
func (g *Guard) load(ctx context.Context) error {
	g.loading.Lock()
	defer g.loading.Unlock()
	docs, err := g.tokens.All(ctx)
	if err != nil {
		return err
	}
	before, after := *g.grants.Load(), make(map[digest]*Grant, len(docs))
	for _, doc := range docs {
		var hash digest
		copy(hash[:], doc.Body.GetHash())
		token, grant := doc.Body.GetToken(), before[hash]
		if grant == nil {
			grant = grantOf(token)
		}
		if after[hash] = grant; token.GetRevokeTime() != nil {
			grant.end(errRevoked)
		}
	}
	g.grants.Store(&after)
	for hash, grant := range before {
		if after[hash] == nil {
			grant.end(errUnknown)
		}
	}
	if len(docs) > 0 {
		g.anyone.end(errNoToken)
	}
	return nil
}

// grantOf returns a stored token's grant. One that this version cannot
// understand has ended from the start, and keeps no other token from working.
func grantOf(token *adminv1.Token) *Grant {
	grant, err := newGrant(token)
	if err != nil {
		grant = &Grant{token: token}
		grant.life, grant.end = context.WithCancelCause(context.Background())
		grant.end(fault.Unauthenticated.Errorf("this server cannot use the token: %w", err))
	} else if at := token.GetExpireTime(); at != nil {
		time.AfterFunc(time.Until(at.AsTime()), func() { grant.end(errExpired) })
	}
	return grant
}
