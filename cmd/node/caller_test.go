package node

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/gen/kerf/admin/v1/adminv1connect"
	"github.com/kerflog/kerf/internal/wire"
)

// A rig is a process and its operator, who has no secret on one without tokens.
type rig struct {
	*process
	operator caller
}

// withTokens is the change that makes a node need tokens from its first start.
func withTokens(cfg *Config) { cfg.Access.AdminTokenFile = filepath.Join(cfg.DataDir, "token") }

// startRig runs a node with every role.
func startRig(t *testing.T, changes ...func(*Config)) *rig {
	t.Helper()
	return rigOf(launch(t, func(cfg *Config) {
		cfg.Roles = nil
		for _, change := range changes {
			change(cfg)
		}
	}))
}

func rigOf(p *process) *rig {
	r := &rig{process: p}
	secret, _ := os.ReadFile(p.cfg.Access.AdminTokenFile) // none without tokens
	r.operator = r.as(strings.TrimSpace(string(secret)), "")
	return r
}

// A caller is a secret and the tenant that it names, either of which may be empty.
type caller struct {
	rig                *rig
	secret, tenant, id string
}

func (r *rig) as(secret, tenant string) caller { return caller{rig: r, secret: secret, tenant: tenant} }

func (c caller) naming(tenant string) caller {
	c.tenant = tenant
	return c
}

func (c caller) http() *http.Client {
	client := wire.Client(wire.ClientConfig{Token: c.secret, Tenant: c.tenant, H2C: true})
	c.rig.t.Cleanup(client.Transport.(interface{ CloseIdleConnections() }).CloseIdleConnections)
	return client
}

func (c caller) tokens() adminv1connect.TokenServiceClient {
	return adminv1connect.NewTokenServiceClient(c.http(), c.rig.url)
}

// issue makes a token, and returns its holder.
func (c caller) issue(tenant, selector string, scopes ...string) caller {
	c.rig.t.Helper()
	res, err := c.tokens().CreateToken(c.rig.t.Context(), &adminv1.CreateTokenRequest{Tenant: tenant, Selector: selector, Scopes: scopes})
	if err != nil {
		c.rig.t.Fatal(err)
	}
	return caller{rig: c.rig, secret: res.GetSecret(), id: res.GetToken().GetId()}
}

func (c caller) revoke(holder caller) {
	c.rig.t.Helper()
	if _, err := c.tokens().RevokeToken(c.rig.t.Context(), &adminv1.RevokeTokenRequest{Id: holder.id}); err != nil {
		c.rig.t.Fatal(err)
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request. Headers are given as name and value in turn.
func (c caller) send(method, path, body string, headers ...string) answer {
	t := c.rig.t
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, c.rig.url+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Close = true
	client := c.http()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	res, err := client.Do(req)
	if err != nil {
		t.Errorf("%s %s: %v", method, path, err)
		return answer{}
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body) // a cut body fails the caller's check
	for name, values := range res.Trailer {
		res.Header[name] = values
	}
	return answer{res.StatusCode, res.Header, string(text)}
}

// pushBody returns a Loki push of one line for each app.
func pushBody(tenant string, apps ...string) string { return pushOf(1, tenant, apps...) }

// pushOf returns a Loki push of n lines for each app, whose labels and text name the tenant and the app.
func pushOf(n int, tenant string, apps ...string) string {
	streams := make([]string, len(apps))
	for i, app := range apps {
		name := tenant + "_" + app
		line := fmt.Sprintf(`,["%d","served %[2]s key_%[2]s=1 from=%[2]s"]`, time.Now().Add(-time.Minute).UnixNano(), name)
		streams[i] = fmt.Sprintf(`{"stream":{"app":%q,"of_%s":"x"},"values":[%s]}`, app, name, strings.Repeat(line, n)[1:])
	}
	return `{"streams":[` + strings.Join(streams, ",") + `]}`
}

func (c caller) push(body string) answer {
	c.rig.t.Helper()
	return c.send(http.MethodPost, "/loki/api/v1/push", body)
}

func (a answer) want(t *testing.T, status int, text string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, text) {
		t.Errorf("got %d %q, want %d with %q", a.status, a.body, status, text)
	}
}
