// Package ruler evaluates alerting and recording rules, and delivers what they find.
//
//	files, APIs -> group.Store -> catalog -> group.Scheduler -> a worker for each group
//	                                            eval (consistent scans) -> outboxes -> deliver
//
// It holds nothing that the catalog does not, so any number of rulers may share
// one, and any may die. Without rules it runs no query and, alone, no timer.
package ruler

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/metric"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/ruler/internal/api"
	"github.com/kerflog/kerf/services/ruler/internal/deliver"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
	"github.com/kerflog/kerf/services/ruler/internal/group"
)

// Deps is what a ruler needs from its process.
type Deps struct {
	Logger  *slog.Logger
	Meter   metric.Meter
	Catalog *catalog.Catalog
	// Scanner serves the rules, and Guarded a caller who tests one.
	Scanner, Guarded scan.Scanner
	Budget           *budget.Pool
	// URL stands in for Config.ExternalURL.
	URL string
}

// A Ruler is the service.
type Ruler struct {
	cfg       Config
	logger    *slog.Logger
	api       *api.API
	scheduler *group.Scheduler
	transport *http.Transport
	files     fileGroups // as last stored
}

// New stores the groups in the rule files, and fails if any is wrong. Nothing is evaluated until Run.
func New(ctx context.Context, cfg Config, deps Deps) (*Ruler, error) {
	metrics, err := group.NewMetrics(deps.Meter)
	if err != nil {
		return nil, err
	}
	r := &Ruler{cfg: cfg, logger: deps.Logger, transport: http.DefaultTransport.(*http.Transport).Clone()}
	evaluator := func(s scan.Scanner) *eval.Evaluator {
		url := strings.TrimRight(cmp.Or(cfg.ExternalURL, deps.URL), "/")
		return eval.New(eval.Deps{Scanner: s, Budget: deps.Budget, URL: url, Lateness: cfg.Lateness})
	}
	opts := group.Options{
		Logger: deps.Logger, Metrics: metrics, Evaluator: evaluator(deps.Scanner), Destinations: r.destinations(),
		Store:      group.NewStore(catalog.NewCollection[*rulerv1.Record](deps.Catalog, "rule group")),
		DelayAlert: cfg.DelayAlert, OutageWait: cfg.OutageWait,
	}
	if !deps.Catalog.Exclusive() {
		opts.Leases = deps.Catalog
	}
	if cfg.RemoteWrite != "" {
		opts.RemoteWriter = deliver.NewRemoteWriter(cfg.RemoteWrite, r.transport)
	}
	r.scheduler = group.NewScheduler(opts)
	r.api = &api.API{Store: opts.Store, Tester: evaluator(deps.Guarded), Destinations: len(opts.Destinations)}
	if err := r.loadFiles(ctx); err != nil {
		return nil, fmt.Errorf("load the rule files: %w", err)
	}
	return r, nil
}

func (r *Ruler) destinations() (all []deliver.Destination) {
	add := func(urls []string, open func(string, http.RoundTripper) deliver.Destination) {
		for _, url := range urls {
			d := open(url, r.transport)
			if url != "" && !slices.ContainsFunc(all, func(other deliver.Destination) bool { return other.Key() == d.Key() }) {
				all = append(all, d)
			}
		}
	}
	add(r.cfg.Alertmanagers, deliver.Alertmanager)
	add(r.cfg.Webhooks, deliver.Webhook)
	return all
}

// Routes returns the ruler's APIs.
func (r *Ruler) Routes() []route.Route { return r.api.Routes() }

// Run evaluates this ruler's share of the groups until ctx ends.
func (r *Ruler) Run(ctx context.Context) error {
	defer r.transport.CloseIdleConnections()
	var files sync.WaitGroup
	files.Go(func() { r.followFiles(ctx) })
	r.scheduler.Run(ctx)
	files.Wait()
	return nil
}
