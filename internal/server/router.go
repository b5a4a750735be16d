package server

import (
	"net/http"
	"strings"

	"github.com/kerflog/kerf/internal/route"
)

// A router is a ServeMux that also takes patterns whose first segment is a
// wildcard, such as Elasticsearch's /{index}/_bulk. One ServeMux would find
// them in conflict with every RPC service's subtree. They are tried first,
// after the routes that are only for browsers.
type router struct{ pages, wild, plain *http.ServeMux }

func newRouter() router { return router{http.NewServeMux(), http.NewServeMux(), http.NewServeMux()} }

func (r router) add(rt route.Route, handler http.Handler) {
	switch _, path, _ := strings.Cut(rt.Pattern, "/"); {
	case rt.BrowsersOnly:
		r.pages.Handle(rt.Pattern, handler)
	case strings.HasPrefix(path, "{") && strings.Contains(path, "}/"):
		r.wild.Handle(rt.Pattern, handler)
	default:
		r.plain.Handle(rt.Pattern, handler)
	}
}

func (r router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch {
	case opensPage(req) && serves(r.pages, req):
		r.pages.ServeHTTP(w, req)
	case serves(r.wild, req):
		r.wild.ServeHTTP(w, req)
	default:
		r.plain.ServeHTTP(w, req)
	}
}

func serves(mux *http.ServeMux, req *http.Request) bool {
	_, pattern := mux.Handler(req)
	return pattern != ""
}

// opensPage needs both headers, since Java's HTTP client asks for HTML too.
func opensPage(req *http.Request) bool {
	return strings.Contains(req.Header.Get("Accept"), "text/html") && strings.HasPrefix(req.UserAgent(), "Mozilla/")
}
