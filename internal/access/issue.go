package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
)

const (
	// secretPrefix lets people and secret scanners recognise a token.
	secretPrefix = "kerf_"
	// The hash is fast and unsalted, which is safe only for secrets that cannot be guessed.
	minSecretBytes = 24
	idBytes        = 8
	// Every process holds every token, so no tenant may make any number.
	maxTokensPerTenant = 1000
)

type document = catalog.Document[*adminv1.StoredToken]

func newSecret() string { return secretPrefix + rand.Text() }

// store gives a token its id and records it. It returns catalog.ErrConflict for a secret that is known.
func (g *Guard) store(ctx context.Context, token *adminv1.Token, secret string) error {
	hash := sha256.Sum256([]byte(secret))
	id := sha256.Sum256(hash[:])
	token.Id, token.CreateTime = hex.EncodeToString(id[:idBytes]), timestamppb.Now()
	_, err := g.tokens.Swap(ctx, document{Tenant: token.GetTenant(), Name: token.GetId(), Body: &adminv1.StoredToken{Token: token, Hash: hash[:]}})
	return err
}

// makeRoom forgets a tenant's oldest dead token if it has as many as it may.
// Those for all tenants stay: they keep the server closed and a token file's secret revoked.
func (g *Guard) makeRoom(ctx context.Context, tenant string) error {
	if tenant == AllTenants {
		return nil
	}
	docs, err := g.tokens.List(ctx, tenant)
	if err != nil || len(docs) < maxTokensPerTenant {
		return err
	}
	for _, token := range oldestFirst(docs) {
		if token.GetRevokeTime() != nil || expired(token) {
			return g.tokens.Delete(ctx, tenant, token.GetId())
		}
	}
	return fault.Invalid.Errorf("the tenant has the limit of %d tokens: revoke one first", maxTokensPerTenant)
}

func oldestFirst(docs []document) []*adminv1.Token {
	tokens := make([]*adminv1.Token, len(docs))
	for i, doc := range docs {
		tokens[i] = doc.Body.GetToken()
	}
	slices.SortStableFunc(tokens, func(a, b *adminv1.Token) int { return a.GetCreateTime().AsTime().Compare(b.GetCreateTime().AsTime()) })
	return tokens
}

// adoptFile makes the secret in a file an admin of all tenants, unless it is a
// token already. So a restart adds nothing, and what was revoked stays revoked.
func (g *Guard) adoptFile(ctx context.Context, path string) error {
	secret, err := readOrMakeSecret(path)
	if err != nil {
		return fmt.Errorf("--admin-token-file: %w", err)
	}
	if err := g.load(ctx); err != nil {
		return err
	}
	if known := (*g.grants.Load())[sha256.Sum256([]byte(secret))]; known != nil {
		if known.life.Err() != nil || known.Require(route.Operator) != nil {
			g.deps.Logger.Warn("the secret in --admin-token-file is no longer, or not, an admin of all tenants: remove the file to get a new one", "id", known.ID())
		}
		return nil
	}
	token := &adminv1.Token{Name: "admin token file", Tenant: AllTenants, Scopes: []string{string(route.Admin)}}
	if err := g.store(ctx, token, secret); err != nil && !errors.Is(err, catalog.ErrConflict) { // another process may have the same file
		return err
	}
	g.deps.Logger.Info("token created", "id", token.GetId(), "file", path)
	return nil
}

func readOrMakeSecret(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret := newSecret()
		return secret, writeSecret(path, secret)
	} else if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if len(secret) < minSecretBytes || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fault.Invalid.Errorf("%s must hold one random word of at least %d ASCII characters; remove it, and Kerf makes one", path, minSecretBytes)
	}
	return secret, nil
}

// writeSecret syncs the file, since the token that follows closes the server.
func writeSecret(path, secret string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(secret + "\n")
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
