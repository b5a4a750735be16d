package node

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/wire"
)

const (
	createToken = "/kerf.admin.v1.TokenService/CreateToken"
	whoAmI      = "/kerf.admin.v1.TokenService/WhoAmI"
	getUsage    = "/kerf.admin.v1.UsageService/GetUsage"
)

func (c caller) post(path, body string) answer {
	c.rig.t.Helper()
	return c.send(http.MethodPost, path, body)
}

func TestTheFirstTokenClosesAServerForGood(t *testing.T) {
	r := startRig(t)
	anyone := r.as("", "")
	anyone.post(whoAmI, "{}").want(t, 200, `"open"`)
	anyone.post(createToken, `{"scopes":["write"]}`).want(t, 400, "--all-tenants --scope admin")
	first := anyone.issue("*", "", "admin")
	anyone.post(whoAmI, "{}").want(t, 401, "needs a token")
	anyone.send(http.MethodPost, whoAmI, "{}", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("any:"+first.secret))).want(t, 200, first.id)
	first.revoke(first)
	r.stop()

	if err := filepath.WalkDir(r.cfg.DataDir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(first.secret)) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	again := startRig(t, func(cfg *Config) { cfg.DataDir = r.cfg.DataDir }, withTokens)
	again.as("", "").post(whoAmI, "{}").want(t, 401, "needs a token")
	again.as(first.secret, "").post(whoAmI, "{}").want(t, 401, "revoked")
	again.operator.post(whoAmI, "{}").want(t, 200, "admin token file")
}

func TestATenantsAdminStaysInItsTenant(t *testing.T) {
	r := startRig(t, withTokens)
	admin, other := r.operator.issue("acme", "", "admin"), r.operator.issue("globex", "", "read", "write")
	other.push(pushBody("globex", "web")).want(t, 204, "")
	admin.post(createToken, `{"tenant":"globex","scopes":["read"]}`).want(t, 403, "")
	admin.post(createToken, `{"tenant":"*","scopes":["admin"]}`).want(t, 403, "")
	admin.post(createToken, `{"scopes":["monitor"]}`).want(t, 400, "all tenants")
	admin.post(createToken, `{"scopes":["operator"]}`).want(t, 400, "not a scope")
	admin.post(createToken, `{"scopes":["admin"],"selector":"{a=\"b\"}"}`).want(t, 400, "cannot have a selector")
	admin.post("/kerf.admin.v1.TokenService/RevokeToken", `{"id":"`+other.id+`"}`).want(t, 404, "")
	admin.post(getUsage, `{"allTenants":true}`).want(t, 403, "")
	for _, path := range []string{"/kerf.admin.v1.TokenService/ListTokens", getUsage} {
		if a := admin.post(path, "{}"); a.status != http.StatusOK || strings.Contains(a.body, "globex") || strings.Contains(a.body, `"*"`) {
			t.Errorf("%s gave %d %s", path, a.status, a.body)
		}
	}
	r.operator.post(getUsage, `{"allTenants":true}`).want(t, 200, "globex")
}

func TestBehindAProxyATenantIsNotTheOperator(t *testing.T) {
	r := startRig(t, func(cfg *Config) { cfg.Server.BehindAuthProxy = true })
	tenant := r.as("", "acme")
	tenant.push(pushBody("acme", "web")).want(t, 204, "")
	tenant.post("/flush", "").want(t, 403, "whole server")
	tenant.post(getUsage, `{"allTenants":true}`).want(t, 403, "whole server")
	tenant.post(createToken, `{"tenant":"*","scopes":["admin"]}`).want(t, 403, "--admin-token-file")
	r.as("", "").post("/flush", "").want(t, 204, "")
}

func TestAQuotaAnswers429AndLosesNothing(t *testing.T) {
	r := startRig(t)
	c, body := r.as("", "acme"), pushBody("acme", "pay", "web")
	setDaily := func(bytes string) {
		c.post("/kerf.admin.v1.SettingsService/UpdateApp", `{"app":{"app":"web","bytesPerDay":`+bytes+`}}`).want(t, 200, "")
	}
	setDaily("1")
	c.push(pushBody("acme", "web")).want(t, 204, "")
	refused := c.push(body)
	if refused.want(t, 429, `the app "web"`); refused.header.Get("Retry-After") == "" {
		t.Errorf("no hint of at least %v", wire.RetryAfter)
	}
	r.as("", "globex").push(body).want(t, 204, "")
	setDaily("0")
	c.push(body).want(t, 204, "")
	if got := c.send(http.MethodGet, `/export?query={app="pay"}`, "").body; strings.Count(got, "from=acme_pay") != 1 {
		t.Errorf("stored %q", got)
	}
}

func TestTokensAndSettingsReachEveryNodeOfACluster(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	add := newCluster(t, 2, func(cfg *Config) { cfg.Access.AdminTokenFile = file })
	tiers, gateway, federator := rigOf(add(roleRealtime, roleHistorical)), rigOf(add(roleGateway)), rigOf(add(roleFederator))
	reader := tiers.operator.issue("acme", `{app="web"}`, "read")
	read := func() answer {
		return federator.as(reader.secret, "").send(http.MethodGet, "/export?query="+url.QueryEscape(anyApp), "")
	}

	writer := gateway.operator.naming("acme")
	writer.push(pushBody("acme", "web", "pay")).want(t, 204, "")
	if a := read(); !strings.Contains(a.body, "acme_web") || strings.Contains(a.body, "acme_pay") {
		t.Errorf("read %d %s", a.status, a.body)
	}
	tiers.operator.revoke(reader)
	tiers.operator.naming("acme").post("/kerf.admin.v1.SettingsService/UpdateLimits", `{"limits":{"bytesPerDay":1}}`).want(t, 200, "")
	until(t, "the federator knows of the revocation", func() bool { return read().status == http.StatusUnauthorized })
	until(t, "the gateway knows of the quota", func() bool { return writer.push(pushBody("acme", "web")).status == http.StatusTooManyRequests })
	tiers.as("", "").send(http.MethodGet, "/metrics", "").want(t, 401, "")
}
