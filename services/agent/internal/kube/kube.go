// Package kube finds the containers on a node by listing and watching pods.
//
// It needs two calls of the API, so it makes them over plain HTTP: client-go
// would double the binary. While the API is unreachable, the last known pods stand.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/agent/internal/httpauth"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"
	pageSize          = 500
	// watchTime is how long the server keeps a watch open. A call that outlasts it is dead.
	watchTime = 5 * time.Minute
	// deletedGrace is how long a deleted pod is still reported: its containers may still be stopping.
	deletedGrace           = time.Minute
	minBackoff, maxBackoff = 500 * time.Millisecond, 30 * time.Second
)

// Config is one item of kubernetes_sd_configs.
type Config struct {
	Role string `yaml:"role"`
	// APIServer is a URL. If it is empty, the pod's own service account is used.
	APIServer       string `yaml:"api_server"`
	httpauth.Config `yaml:",inline"`
	Namespaces      struct {
		Names []string `yaml:"names"`
	} `yaml:"namespaces"`
	Selectors []struct {
		Role  string `yaml:"role"`
		Label string `yaml:"label"`
		Field string `yaml:"field"`
	} `yaml:"selectors"`
}

// A Watcher follows the pods of one namespace, or of all.
type Watcher struct {
	url       string
	selectors url.Values
	auth      httpauth.Config
	client    *http.Client
	log       *slog.Logger

	containers map[string][]map[string]string // by pod uid
	deletedAt  map[string]time.Time
	version    string // where to resume; empty if a list is needed
}

// NewWatchers returns a watcher for each namespace of cfg. A node, if given, restricts them to its pods.
func NewWatchers(cfg Config, node string, log *slog.Logger) ([]*Watcher, error) {
	selectors, err := cfg.selectors(node)
	if err != nil {
		return nil, err
	}
	if cfg.APIServer == "" {
		host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
		if host == "" {
			return nil, errors.New("outside a cluster, it needs an api_server")
		}
		cfg.APIServer = "https://" + net.JoinHostPort(host, port)
		cfg.Config = httpauth.Config{BearerTokenFile: serviceAccountDir + "token", TLS: httpauth.TLS{CAFile: serviceAccountDir + "ca.crt"}}
	}
	tlsConfig, err := cfg.TLS.Build()
	if err != nil {
		return nil, err
	}
	paths := []string{"/api/v1/pods"}
	if len(cfg.Namespaces.Names) > 0 {
		paths = nil
	}
	for _, name := range cfg.Namespaces.Names {
		paths = append(paths, "/api/v1/namespaces/"+url.PathEscape(name)+"/pods")
	}
	client := wire.Client(wire.ClientConfig{TLS: tlsConfig})
	var watchers []*Watcher
	for _, path := range paths {
		watchers = append(watchers, &Watcher{
			url: strings.TrimRight(cfg.APIServer, "/") + path, selectors: selectors, auth: cfg.Config, client: client, log: log,
			containers: map[string][]map[string]string{}, deletedAt: map[string]time.Time{},
		})
	}
	return watchers, nil
}

func (c Config) selectors(node string) (url.Values, error) {
	var byLabel, byField []string
	if node != "" {
		byField = append(byField, "spec.nodeName="+node)
	}
	role := c.Role
	for _, s := range c.Selectors {
		if byLabel, byField = append(byLabel, s.Label), append(byField, s.Field); s.Role != "pod" {
			role = s.Role
		}
	}
	if role != "pod" {
		return nil, fmt.Errorf("the role %q is not supported: only pod is", role)
	}
	join := func(terms []string) []string {
		return []string{strings.Join(slices.DeleteFunc(terms, func(term string) bool { return term == "" }), ",")}
	}
	return url.Values{"labelSelector": join(byLabel), "fieldSelector": join(byField)}, nil
}

// Run calls update with every container's labels at each change, until ctx ends.
// The maps must not be changed.
func (w *Watcher) Run(ctx context.Context, update func(containers []map[string]string)) {
	defer w.client.CloseIdleConnections()
	publish := func() { update(w.current()) }
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		var err error
		if w.version == "" {
			err = w.list(ctx)
		}
		if err == nil {
			publish()
			err = w.watch(ctx, publish)
		}
		if err == nil {
			backoff = minBackoff
		} else if ctx.Err() == nil {
			w.log.Warn("cannot watch pods; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		}
	}
}

func (w *Watcher) current() (list []map[string]string) {
	for uid, at := range w.deletedAt {
		if time.Since(at) > deletedGrace {
			delete(w.containers, uid)
			delete(w.deletedAt, uid)
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(w.containers)) {
		list = append(list, w.containers[uid]...)
	}
	return list
}

func (w *Watcher) list(ctx context.Context) error {
	found := map[string][]map[string]string{}
	var version string
	for next := ""; next != "" || version == ""; {
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []pod
		}
		query := url.Values{"limit": {strconv.Itoa(pageSize)}, "continue": {next}}
		if err := w.get(ctx, query, func(d *json.Decoder) error { return d.Decode(&page) }); err != nil {
			return err
		}
		for _, p := range page.Items {
			found[p.Metadata.UID] = p.containers()
		}
		if version, next = page.Metadata.ResourceVersion, page.Metadata.Continue; version == "" {
			return fmt.Errorf("%s is not a list of pods", w.url)
		}
	}
	for uid := range w.containers {
		if found[uid] == nil {
			w.deletedAt[uid] = cmp.Or(w.deletedAt[uid], time.Now())
		}
	}
	maps.Copy(w.containers, found)
	w.version = version
	w.log.Info("listed pods", "count", len(found), "selector", w.selectors.Get("fieldSelector"))
	return nil
}

// watch applies events until the server ends the stream.
func (w *Watcher) watch(ctx context.Context, changed func()) error {
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {w.version},
		"timeoutSeconds": {strconv.Itoa(int(watchTime.Seconds()))},
	}
	return w.get(ctx, query, func(d *json.Decoder) error {
		for {
			var event struct {
				Type   string
				Object json.RawMessage
			}
			if err := d.Decode(&event); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			// Usually "410 Gone": the server no longer has the history since our version.
			if event.Type == "ERROR" {
				w.version = ""
				return nil
			}
			var p pod
			if err := json.Unmarshal(event.Object, &p); err != nil {
				w.version = ""
				return err
			}
			w.apply(event.Type, &p)
			changed()
		}
	})
}

func (w *Watcher) apply(event string, p *pod) {
	w.version = p.Metadata.ResourceVersion
	switch uid := p.Metadata.UID; event {
	case "ADDED", "MODIFIED":
		w.containers[uid] = p.containers()
		delete(w.deletedAt, uid)
	case "DELETED":
		w.deletedAt[uid] = time.Now()
	}
}

func (w *Watcher) get(ctx context.Context, query url.Values, read func(*json.Decoder) error) error {
	ctx, cancel := context.WithTimeout(ctx, watchTime+time.Minute)
	defer cancel()
	maps.Copy(query, w.selectors)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, w.url+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	if err := w.auth.Authorize(req); err != nil {
		return err
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		return read(json.NewDecoder(resp.Body))
	}
	w.version = ""
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&status) // the HTTP status says enough without it
	return fmt.Errorf("the API answers %s: %s", resp.Status, status.Message)
}
