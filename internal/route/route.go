// Package route is how a service offers its HTTP and RPC handlers to the
// server, which applies one set of guards to them all.
package route

import "net/http"

// A Scope is the right that a caller needs.
type Scope string

// The scopes. Peer is held by Kerf's own services only.
const (
	Public Scope = "public"
	Read   Scope = "read"
	Write  Scope = "write"
	Admin  Scope = "admin"
	Peer   Scope = "peer"
)

// A Route is a handler under an http.ServeMux pattern.
type Route struct {
	Pattern string
	Scope   Scope
	Handler http.Handler
	// BrowsersOnly limits the route to browsers that are opening a page. Other
	// callers reach whichever other route has the pattern.
	BrowsersOnly bool
}
