package console_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/console"
)

const rpc = "/kerf.console.v1.ConsoleService/"

type fixture struct {
	*testing.T
	mux    *http.ServeMux
	scopes map[string]route.Scope
}

func start(t *testing.T) fixture {
	c, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), catalog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	f := fixture{t, http.NewServeMux(), map[string]route.Scope{}}
	for _, r := range console.New(console.Deps{Catalog: c}).Routes() {
		f.mux.Handle(r.Pattern, r.Handler)
		f.scopes[r.Pattern] = r.Scope
	}
	return f
}

func (f fixture) get(path string, header http.Header) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.Header = header
	f.mux.ServeHTTP(w, r)
	return w
}

// call fails the test unless the answer holds want.
func (f fixture) call(owner, method, body, want string) {
	f.Helper()
	r := httptest.NewRequestWithContext(tenant.With(f.Context(), owner), http.MethodPost, rpc+method, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	w := httptest.NewRecorder()
	if f.mux.ServeHTTP(w, r); !strings.Contains(w.Body.String(), want) {
		f.Errorf("%s %.80s: got %s, want %s", method, body, w.Body, want)
	}
}

func TestEachPageHasItsOwnNonce(t *testing.T) {
	f, seen := start(t), map[string]bool{}
	for _, path := range []string{"/ui/", "/ui/explore?q=x"} {
		w := f.get(path, nil)
		policy := w.Header().Get("Content-Security-Policy")
		nonce := regexp.MustCompile(`'nonce-(\w+)'`).FindStringSubmatch(policy)
		if nonce == nil || seen[nonce[1]] || strings.Contains(policy, "unsafe") || !strings.Contains(w.Body.String(), `nonce="`+nonce[1]) {
			t.Fatalf("%s: policy %q for %s", path, policy, w.Body)
		}
		seen[nonce[1]] = true
	}
}

func TestAssetsAreCompressedAndRevalidated(t *testing.T) {
	const path = "/ui/assets/main.js"
	f := start(t)
	plain := f.get(path, nil)
	z, err := gzip.NewReader(f.get(path, http.Header{"Accept-Encoding": {"gzip, br"}}).Body)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(z); err != nil || len(got) == 0 || string(got) != plain.Body.String() {
		t.Errorf("unpacked %d bytes of %d: %v", len(got), plain.Body.Len(), err)
	}
	if w := f.get(path, http.Header{"If-None-Match": {plain.Header().Get("ETag")}}); w.Code != http.StatusNotModified {
		t.Errorf("a cached file got %d", w.Code)
	}
	if w := f.get("/ui/assets/index.html", nil); w.Code != http.StatusNotFound {
		t.Errorf("the page without its policy got %d", w.Code)
	}
}

func TestSavedQueries(t *testing.T) {
	f := start(t)
	save := func(name, query string, replace bool) string {
		return fmt.Sprintf(`{"query":{"name":%q,"query":%q},"replace":%t}`, name, query, replace)
	}
	f.call("a", "SaveQuery", save("mine", "vector(1)", false), "{}")
	f.call("a", "SaveQuery", save("mine", "vector(2)", false), "is taken")
	f.call("a", "ListQueries", "{}", "vector(1)")
	f.call("a", "SaveQuery", save("mine", "vector(3)", true), "{}")
	f.call("b", "ListQueries", "{}", "{}")
	f.call("b", "DeleteQuery", `{"name":"mine"}`, "not_found")
	f.call("a", "ListQueries", "{}", "vector(3)")
	f.call("a", "DeleteQuery", `{"name":"mine"}`, "{}")

	f.call("a", "SaveQuery", "{}", "needs a name")
	f.call("a", "SaveQuery", save("x", " ", false), "no query")
	f.call("a", "SaveQuery", save("x", strings.Repeat("y", 65<<10), false), "64 KiB")
	f.call("a", "ListQueries", "{}", "{}")
}

func TestSavedQueriesBelongToReaders(t *testing.T) {
	f := start(t)
	for method, want := range map[string]route.Scope{"ListQueries": route.Read, "SaveQuery": route.Read, "DeleteQuery": route.Read, "Samples": route.Write} {
		if _, pattern := f.mux.Handler(httptest.NewRequest(http.MethodPost, rpc+method, nil)); f.scopes[pattern] != want {
			t.Errorf("%s needs %q, want %q", method, f.scopes[pattern], want)
		}
	}
}
