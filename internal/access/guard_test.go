package access

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
)

const operatorSecret = "an-operator-secret-for-tests-only"

// openGuard starts a guard on the catalog and the token file in dir, which several may share.
func openGuard(t testing.TB, dir string) (*Guard, error) {
	t.Helper()
	c, err := sqlite.Open(t.Context(), filepath.Join(dir, "catalog.db"), catalog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		running.Wait()
		_ = c.Close()
	})
	g, err := Open(t.Context(), Config{AdminTokenFile: filepath.Join(dir, "token")}, Deps{Logger: slog.New(slog.DiscardHandler), Catalog: c})
	if err == nil {
		running.Go(func() { _ = g.Run(t.Context()) })
	}
	return g, err
}

func guardWithFile(t testing.TB, dir, content string) *Guard {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "token"), []byte(content), 0o600))
	g, err := openGuard(t, dir)
	must(t, err)
	return g
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func admitted(t *testing.T, g *Guard, secret string) context.Context {
	t.Helper()
	ctx, done, err := g.Admit(t.Context(), secret, route.SignedIn, nil)
	must(t, err)
	t.Cleanup(done)
	return ctx
}

func wantEnd(ctx context.Context, t *testing.T, cause error) {
	t.Helper()
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
	}
	if got := context.Cause(ctx); !errors.Is(got, cause) {
		t.Errorf("the call ended with %v, not %v", got, cause)
	}
}

func TestAnotherProcessFollowsCreationAndRevocation(t *testing.T) {
	dir := t.TempDir()
	a, b := guardWithFile(t, dir, operatorSecret), guardWithFile(t, dir, "\ufeff"+operatorSecret+"\r\n")
	operator := admitted(t, a, operatorSecret)
	made, err := service{a}.CreateToken(operator, &adminv1.CreateTokenRequest{Tenant: "acme", Scopes: []string{"read"}})
	must(t, err)
	running := admitted(t, b, made.GetSecret())
	_, err = service{a}.RevokeToken(operator, &adminv1.RevokeTokenRequest{Id: made.GetToken().GetId()})
	must(t, err)
	wantEnd(running, t, errRevoked)
	if listed, err := (service{b}).ListTokens(operator, nil); err != nil || len(listed.GetTokens()) != 2 {
		t.Errorf("listed %v, %v", listed, err)
	}
}

func TestATokenExpiresWithItsCallsAndWhatItMade(t *testing.T) {
	g := guardWithFile(t, t.TempDir(), operatorSecret)
	create := func(secret, expiresIn string) *adminv1.CreateTokenResponse {
		made, err := service{g}.CreateToken(admitted(t, g, secret), &adminv1.CreateTokenRequest{Scopes: []string{"admin"}, ExpiresIn: expiresIn})
		must(t, err)
		return made
	}
	parent := create(operatorSecret, "1d")
	for _, expiresIn := range []string{"", "2d"} {
		if got := create(parent.GetSecret(), expiresIn).GetToken().GetExpireTime(); !got.AsTime().Equal(parent.GetToken().GetExpireTime().AsTime()) {
			t.Errorf("a token for %q outlives its maker: %v", expiresIn, got)
		}
	}
	brief := create(operatorSecret, "500ms").GetSecret()
	if running, done, err := g.Admit(t.Context(), brief, route.Read, nil); err == nil { // else a slow machine has missed it
		defer done()
		wantEnd(running, t, errExpired)
	}
	if _, _, err := g.Admit(t.Context(), brief, route.Read, nil); !errors.Is(err, errExpired) {
		t.Errorf("got %v", err)
	}
}

func TestTheTokenFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "token")
	g, err := openGuard(t, dir)
	must(t, err)
	content, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || !g.Required() {
		t.Fatalf("the file is %v, %v", info, err)
	}
	secret := strings.TrimSpace(string(content))
	operator := admitted(t, g, secret)
	_, err = service{g}.RevokeToken(operator, &adminv1.RevokeTokenRequest{Id: From(operator).ID()})
	must(t, err)
	if _, _, err := guardWithFile(t, dir, secret).Admit(t.Context(), secret, route.Read, nil); !errors.Is(err, errRevoked) {
		t.Errorf("after a restart the revoked secret gives %v", err)
	}
	for _, weak := range []string{"", "hunter2\n", operatorSecret + "\n" + operatorSecret} {
		must(t, os.WriteFile(path, []byte(weak), 0o600))
		if _, err := openGuard(t, dir); fault.KindOf(err) != fault.Invalid {
			t.Errorf("a file with %q gives %v", weak, err)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	g := guardWithFile(b, b.TempDir(), operatorSecret)
	b.ReportAllocs()
	for b.Loop() {
		_, done, err := g.Admit(b.Context(), operatorSecret, route.Read, nil)
		if err != nil {
			b.Fatal(err)
		}
		done()
	}
}
