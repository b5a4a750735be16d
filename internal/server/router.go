package server

import (
	"net/http"
	"strings"
)

// A router is a ServeMux that also takes patterns whose first segment is a
// wildcard, such as Elasticsearch's /{index}/_bulk. One ServeMux would find
// them in conflict with every RPC service's subtree. They are tried first.
type router struct{ wild, plain *http.ServeMux }

func newRouter() router { return router{http.NewServeMux(), http.NewServeMux()} }

func (r router) Handle(pattern string, handler http.Handler) {
	if _, path, _ := strings.Cut(pattern, "/"); strings.HasPrefix(path, "{") && strings.Contains(path, "}/") {
		r.wild.Handle(pattern, handler)
	} else {
		r.plain.Handle(pattern, handler)
	}
}

func (r router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if _, pattern := r.wild.Handler(req); pattern != "" {
		r.wild.ServeHTTP(w, req)
	} else {
		r.plain.ServeHTTP(w, req)
	}
}
