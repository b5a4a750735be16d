package quota

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/catalog"
)

// Senders choose app names, so a day's document lists only so many, and only
// short ones. The rest are counted under no app, unless they have settings.
const (
	maxAppsPerDay = 10_000
	maxAppBytes   = 256
)

const secondsPerDay = 24 * 60 * 60

// A day is a UTC day, counted from the Unix epoch.
type day int64

func dayOf(t time.Time) day    { return day(t.Unix() / secondsPerDay) }
func (d day) start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// counts is adminv1.Activity as a plain value.
type counts struct {
	lines, bytes, throttled, scans int64
	queryTime                      time.Duration
}

func countsOf(a *adminv1.Activity) counts {
	return counts{a.GetLines(), a.GetBytes(), a.GetThrottledLines(), a.GetScans(), a.GetQueryTime().AsDuration()}
}

func (c counts) plus(o counts) counts {
	return counts{c.lines + o.lines, c.bytes + o.bytes, c.throttled + o.throttled, c.scans + o.scans, c.queryTime + o.queryTime}
}

func (c counts) message() *adminv1.Activity {
	return &adminv1.Activity{Lines: c.lines, Bytes: c.bytes, ThrottledLines: c.throttled, Scans: c.scans, QueryTime: durationpb.New(c.queryTime)}
}

// A ledger counts in memory, and adds its counts to the catalog's when it is saved.
type ledger struct {
	catalog *catalog.Catalog
	saving  sync.Mutex // taken before mu

	mu    sync.Mutex
	pages map[pageKey]*page
}

type pageKey struct {
	day    day
	tenant string
}

// A page is one tenant's day.
type page struct {
	apps  map[string]*account
	bytes int64 // of all the accounts
}

type account struct {
	savedBytes int64 // by every process, as last seen
	unsaved    counts
}

func (a *account) bytes() int64 { return a.savedBytes + a.unsaved.bytes }

func newLedger(c *catalog.Catalog) *ledger { return &ledger{catalog: c, pages: map[pageKey]*page{}} }

// documents returns a day's, one for each tenant. Each day is a kind of its
// own, so that reading one does not cost more as the years pass.
func (l *ledger) documents(d day) catalog.Collection[*adminv1.UsageDay] {
	return catalog.NewCollection[*adminv1.UsageDay](l.catalog, "usage of "+d.start().Format(time.DateOnly))
}

func (l *ledger) page(key pageKey) *page {
	p := l.pages[key]
	if p == nil {
		p = &page{apps: map[string]*account{}}
		l.pages[pageKey{key.day, strings.Clone(key.tenant)}] = p
	}
	return p
}

func (p *page) account(app string) *account {
	a := p.apps[app]
	if a == nil {
		a = new(account)
		p.apps[strings.Clone(app)] = a
	}
	return a
}

func (p *page) add(policy *policy, app string, c counts) {
	if p.apps[app] == nil {
		if _, set := policy.apps[app]; !set && (len(p.apps) >= maxAppsPerDay || !listable(app)) {
			app = ""
		}
	}
	a := p.account(app)
	a.unsaved = a.unsaved.plus(c)
	p.bytes += c.bytes
}

func listable(app string) bool { return len(app) <= maxAppBytes && utf8.ValidString(app) }

func (l *ledger) addPush(d day, tenant string, policy *policy, t *Tally, stored bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.page(pageKey{d, tenant})
	for _, a := range t.apps {
		switch {
		case a.lines == 0:
		case stored:
			p.add(policy, a.app, counts{lines: a.lines, bytes: a.bytes})
		default:
			p.add(policy, a.app, counts{throttled: a.lines})
		}
	}
}

func (l *ledger) addScan(d day, tenant string, policy *policy, app string, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.page(pageKey{d, tenant}).add(policy, app, counts{scans: 1, queryTime: took})
}

// bytes returns what an app has pushed in a day or, for "", its whole tenant.
func (l *ledger) bytes(d day, tenant, app string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.page(pageKey{d, tenant})
	if app == "" {
		return p.bytes
	}
	return p.account(app).bytes()
}

// load reads a day's counts, so that a restart refills no quota.
func (l *ledger) load(ctx context.Context, d day) error {
	docs, err := l.documents(d).All(ctx)
	for _, doc := range docs {
		l.settle(pageKey{d, doc.Tenant}, doc.Body, nil)
	}
	return err
}

// save adds the unsaved counts to the catalog's, and so learns of other
// processes' too. What it cannot save stays for the next time.
func (l *ledger) save(ctx context.Context, today day) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	for key, apps := range l.unsaved(today) {
		doc, err := l.documents(key.day).Update(ctx, key.tenant, "", func(usage *adminv1.UsageDay) error {
			if usage.Apps == nil {
				usage.Apps = map[string]*adminv1.Activity{}
			}
			for app, c := range apps {
				usage.Apps[app] = countsOf(usage.GetApps()[app]).plus(c).message()
			}
			return nil
		})
		if err != nil {
			return err
		}
		l.settle(key, doc.Body, apps)
	}
	return nil
}

// unsaved returns a copy of the unsaved counts, and forgets past days that have none.
func (l *ledger) unsaved(today day) map[pageKey]map[string]counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := map[pageKey]map[string]counts{}
	for key, p := range l.pages {
		apps := map[string]counts{}
		for app, a := range p.apps {
			if a.unsaved != (counts{}) {
				apps[app] = a.unsaved
			}
		}
		if len(apps) > 0 {
			found[key] = apps
		} else if key.day < today {
			delete(l.pages, key)
		}
	}
	return found
}

// settle takes a page's stored counts, which now include the given ones of this process.
func (l *ledger) settle(key pageKey, stored *adminv1.UsageDay, saved map[string]counts) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.page(key)
	for app, activity := range stored.GetApps() {
		a, c := p.account(app), saved[app]
		p.bytes -= a.bytes()
		a.savedBytes, a.unsaved = activity.GetBytes(), a.unsaved.plus(counts{-c.lines, -c.bytes, -c.throttled, -c.scans, -c.queryTime})
		p.bytes += a.bytes()
	}
}
