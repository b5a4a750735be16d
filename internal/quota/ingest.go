package quota

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/fault"
)

const (
	// maxRetryHint keeps a shipper that obeys hints from sleeping through a raised quota.
	maxRetryHint = time.Minute
	// Clearing a map costs its peak size, so a Tally keeps only a small one.
	maxReusedApps = 64
)

// A Tally is the size of one push, by app. It is reusable and belongs to one goroutine.
type Tally struct {
	apps    []amount
	index   map[string]int
	names   []byte // which the apps' names alias
	current int
}

type amount struct {
	app          string
	lines, bytes int64
}

// Reset starts a push.
func (t *Tally) Reset() {
	if t.index == nil || len(t.apps) > maxReusedApps {
		t.index = map[string]int{}
	}
	clear(t.index)
	t.apps, t.names = t.apps[:0], t.names[:0]
}

// App sets the app of the entries that follow. It does not keep the string.
func (t *Tally) App(app string) {
	var known bool
	if t.current, known = t.index[app]; !known {
		t.names = append(t.names, app...)
		app = alias.String(t.names[len(t.names)-len(app):])
		t.current, t.index[app] = len(t.apps), len(t.apps)
		t.apps = append(t.apps, amount{app: app})
	}
}

// Add counts an entry of that many bytes.
func (t *Tally) Add(bytes int) {
	a := &t.apps[t.current]
	a.lines++
	a.bytes += int64(bytes)
}

// Spreads returns the changes of partition spread of a tenant's apps. The caller must not change them.
func (k *Keeper) Spreads(tenant string) map[string][]batch.Spread { return k.policyOf(tenant).spreads }

// Push calls store if the tenant's and the apps' quotas have room, and counts
// the push if that succeeds. Otherwise it returns an error of kind
// fault.Throttled with a hint of when to retry. A push that fails uses no quota.
func (k *Keeper) Push(tenant string, t *Tally, store func() error) error {
	now, p := k.deps.Now(), k.policyOf(tenant)
	claims := p.claims(t)
	for i, c := range claims {
		if err := k.grant(tenant, c, now); err != nil {
			refund(claims[:i])
			k.ledger.addPush(dayOf(now), tenant, p, t, false)
			return err
		}
	}
	if err := store(); err != nil {
		refund(claims)
		return err
	}
	k.ledger.addPush(dayOf(now), tenant, p, t, true)
	return nil
}

// A claim is what a push asks of one allowance.
type claim struct {
	allowance
	app   string // "" for the tenant's own
	bytes int64
}

func (p *policy) claims(t *Tally) (claims []claim) {
	var total int64
	for _, a := range t.apps {
		total += a.bytes
		if limit := p.apps[a.app]; limit != (allowance{}) && a.lines > 0 {
			claims = append(claims, claim{limit, a.app, a.bytes})
		}
	}
	if p.ingest != (allowance{}) {
		claims = append(claims, claim{p.ingest, "", total})
	}
	return claims
}

func (k *Keeper) grant(tenant string, c claim, now time.Time) error {
	if c.bytesPerDay > 0 && k.ledger.bytes(dayOf(now), tenant, c.app) >= c.bytesPerDay {
		return c.refusal(tenant, (dayOf(now) + 1).start().Sub(now), humanize.IBytes(uint64(c.bytesPerDay))+" a day, which starts anew at 00:00 UTC")
	}
	if wait := c.rate.take(now, c.bytes); wait > 0 {
		return c.refusal(tenant, wait, humanize.IBytes(uint64(c.rate.perSecond))+" a second")
	}
	return nil
}

func (c claim) refusal(tenant string, wait time.Duration, quota string) error {
	who := fmt.Sprintf("the tenant %q", tenant)
	if c.app != "" {
		who = fmt.Sprintf("the app %q", c.app)
	}
	return fault.RetryIn(min(wait, maxRetryHint),
		fault.Throttled.Errorf("%s has used its quota of %s: nothing of this push was kept, so send it again later", who, quota))
}

func refund(claims []claim) {
	for _, c := range claims {
		c.rate.refund(c.bytes)
	}
}
