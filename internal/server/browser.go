package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/fault"
)

// checkHost stops DNS rebinding. A web page can point its own name at
// 127.0.0.1 and then read what a loopback server answers, but it cannot change
// the Host header. With credentials in play the page gains nothing by it, so
// any name will do unless the operator has listed them.
func (s *Server) checkHost(r *http.Request) error {
	name := hostname(r.Host)
	if isLocal(name) || s.listed(name) || s.authenticated() && len(s.cfg.AllowHosts) == 0 {
		return nil
	}
	return fault.Forbidden.Errorf("host %q is not a name of this server: use localhost, or start it with --allow-host", name)
}

// checkOrigin stops other sites' pages from using a visitor's browser to write,
// open a WebSocket or time a query. Programs send none of these headers.
func (s *Server) checkOrigin(r *http.Request) error {
	if origin := r.Header.Get("Origin"); origin != "" {
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host) && !s.listed(hostname(u.Host)) {
			return fault.Forbidden.Errorf("pages from %q may not call this server: if that is its own address, start it with --allow-host", origin)
		}
		return nil
	}
	// Images, scripts and frames come without an Origin. A followed link is welcome.
	site := r.Header.Get("Sec-Fetch-Site")
	if (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document" {
		return fault.Forbidden.Errorf("pages from other sites may not call this server")
	}
	return nil
}

func (s *Server) listed(name string) bool {
	return slices.ContainsFunc(s.cfg.AllowHosts, func(allowed string) bool { return hostname(allowed) == name })
}

// hostname drops the port, and the spellings that do not change which host is meant.
func hostname(hostport string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostport}).Hostname()), ".")
}

// isLocal reports whether name can only mean this machine. Only HTTP/1.0 programs send no name.
func isLocal(name string) bool {
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback()
	}
	return name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
