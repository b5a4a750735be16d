// Package console serves Kerf's web console.
//
// The console is a TypeScript program, whose source is in web/. It runs in the
// browser and calls the same public APIs as any other client, with the user's
// own token. Its built files are committed in dist/ and embedded, so building
// Kerf needs only Go. This package serves them, and keeps saved queries.
package console

import (
	"embed"
	"net/http"

	"connectrpc.com/connect"

	"github.com/kerflog/kerf/gen/kerf/console/v1/consolev1connect"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/wire"
)

//go:embed dist
var dist embed.FS

// Deps is what the console needs of its process.
type Deps struct {
	Catalog *catalog.Catalog
}

// A Console serves the pages and their own API.
type Console struct {
	service *service
}

// New returns a console.
func New(deps Deps) *Console { return &Console{service: newService(deps.Catalog)} }

// Routes returns the pages, which hold no data and so are public, and the API.
func (c *Console) Routes() []route.Route {
	prefix, rpc := consolev1connect.NewConsoleServiceHandler(c.service, wire.HandlerOptions(), connect.WithReadMaxBytes(2*maxQueryBytes))
	return []route.Route{
		{Pattern: "GET /{$}", Scope: route.Public, BrowsersOnly: true, Handler: http.HandlerFunc(redirectToPages)},
		{Pattern: "GET /ui/{$}", Scope: route.Public, Handler: http.HandlerFunc(servePage)},
		{Pattern: "GET /ui/{page}", Scope: route.Public, Handler: http.HandlerFunc(servePage)},
		{Pattern: "GET /ui/assets/{name}", Scope: route.Public, Handler: http.HandlerFunc(serveAsset)},
		{Pattern: prefix, Scope: route.Read, Handler: rpc},
		{Pattern: consolev1connect.ConsoleServiceSamplesProcedure, Scope: route.Write, Handler: rpc},
	}
}
