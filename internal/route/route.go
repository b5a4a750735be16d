// Package route is how a service offers its HTTP and RPC handlers to the
// server, which applies one set of guards to them all.
package route

import "net/http"

// A Scope is the right that a caller needs.
type Scope string

// The scopes. From Read to Admin they are rights over the request's tenants only.
const (
	Public   Scope = "public"
	SignedIn Scope = "signed-in" // any valid token
	Read     Scope = "read"      // for what is read by scans, which a token's selector confines
	ReadAll  Scope = "read-all"  // for what stems from logs otherwise; refuses a token with a selector
	Write    Scope = "write"
	Admin    Scope = "admin"
	Monitor  Scope = "monitor"  // the process's own metrics
	Operator Scope = "operator" // whatever shows or changes the whole server
	Peer     Scope = "peer"     // held by Kerf's own services only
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
