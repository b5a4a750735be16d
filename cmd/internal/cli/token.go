package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/gen/kerf/admin/v1/adminv1connect"
	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

type tokenCmd struct {
	Create tokenCreateCmd `cmd:"" help:"Make a token, and print its secret once."`
	List   tokenListCmd   `cmd:"" help:"List tokens."`
	Revoke tokenRevokeCmd `cmd:"" help:"End a token for good."`
}

func (r *remote) tokens() adminv1connect.TokenServiceClient {
	return adminv1connect.NewTokenServiceClient(r.httpClient(), string(r.Addr), wire.ClientOptions())
}

type tokenCreateCmd struct {
	Scope      []string `required:"" placeholder:"SCOPE" help:"Any of read, write, admin and monitor."`
	AllTenants bool     `help:"Let it act for any tenant. With the scope admin, it runs the whole server."`
	Name       string   `help:"What it is for."`
	Selector   string   `help:"Let it read and write only these streams, such as '{env=\"dev\"}'."`
	Expires    string   `placeholder:"DURATION" help:"End it after this long, such as 12h or 90d."`
	remote
}

func (c *tokenCreateCmd) Run(ctx context.Context, console *Console) error {
	req := &adminv1.CreateTokenRequest{Name: c.Name, Scopes: c.Scope, Selector: c.Selector, ExpiresIn: c.Expires}
	if c.AllTenants {
		if c.Tenant != "" {
			return fault.Invalid.Errorf("give either --all-tenants, or --tenant (KERF_TENANT)")
		}
		req.Tenant = access.AllTenants
	}
	res, err := c.tokens().CreateToken(ctx, req)
	if err != nil {
		return c.callError(err)
	}
	console.notef("made the token %s for the tenant %s; its secret is shown only now", res.GetToken().GetId(), res.GetToken().GetTenant())
	_, err = fmt.Fprintln(console.Out, res.GetSecret())
	return err
}

type tokenListCmd struct {
	output
	remote
}

func (c *tokenListCmd) Run(ctx context.Context, console *Console) error {
	res, err := c.tokens().ListTokens(ctx, &adminv1.ListTokensRequest{})
	if err != nil {
		return c.callError(err)
	}
	list := newListing("ID", "TENANT", "SCOPES", "STATE", "NAME", "SELECTOR")
	for _, t := range res.GetTokens() {
		if c.Tenant == "" || t.GetTenant() == c.Tenant {
			list.add(t, t.GetId(), t.GetTenant(), strings.Join(t.GetScopes(), ","), tokenState(t), cmp.Or(t.GetName(), "-"), cmp.Or(t.GetSelector(), "-"))
		}
	}
	return list.print(c.printer(console))
}

func tokenState(t *adminv1.Token) string {
	switch expiry := t.GetExpireTime(); {
	case t.GetRevokeTime() != nil:
		return "revoked " + localTime(t.GetRevokeTime())
	case expiry == nil:
		return "valid"
	case expiry.AsTime().Before(time.Now()):
		return "expired " + localTime(expiry)
	default:
		return "valid until " + localTime(expiry)
	}
}

func localTime(t *timestamppb.Timestamp) string { return t.AsTime().Local().Format(time.DateTime) }

type tokenRevokeCmd struct {
	ID string `arg:"" help:"The token's id, as listed."`
	remote
}

func (c *tokenRevokeCmd) Run(ctx context.Context, console *Console) error {
	if _, err := c.tokens().RevokeToken(ctx, &adminv1.RevokeTokenRequest{Id: c.ID}); err != nil {
		return c.callError(err)
	}
	console.notef("revoked the token %s", c.ID)
	return nil
}
