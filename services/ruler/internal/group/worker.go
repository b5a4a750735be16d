package group

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// A worker runs one definition of one group. Alerting, recording and each
// destination have a goroutine, so that none waits for another's network.
type worker struct {
	*Scheduler
	logger *slog.Logger
	group  *rules.Group // without rules if it is deleted
	saved  notify.Signal

	// mu is held across the write of the record, so nothing is sent that is not stored.
	// An alert in the record is never changed in place.
	mu     sync.Mutex
	doc    Doc
	broken error // the record in memory may differ from the stored one
}

// work runs a group from its stored record until an error. That is of kind fault.NotFound if the group is gone.
func (s *Scheduler) work(ctx context.Context, k key, listed <-chan int64) (err error) {
	w := &worker{Scheduler: s, group: new(rules.Group)}
	if w.doc, err = s.Store.records.Get(ctx, k.tenant, k.name); err != nil {
		return err
	}
	def := w.doc.Body.GetGroup()
	w.logger = s.Logger.With("tenant", k.tenant, "namespace", def.GetNamespace(), "group", def.GetName())
	if !w.doc.Body.GetDeleted() {
		if w.group, err = rules.Compile(def); err != nil {
			return err
		}
	}
	if err := w.update(ctx, w.adopt); err != nil {
		return err
	}
	outage := w.afterOutage()
	g, ctx := errgroup.WithContext(tenant.With(ctx, k.tenant))
	start := func(task func() error) {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return task()
		})
	}
	start(func() error { return w.watch(ctx, listed) })
	for _, d := range s.Destinations {
		start(func() error { return w.send(ctx, d) })
	}
	for _, recording := range []bool{false, true} {
		if list := slices.DeleteFunc(slices.Clone(w.group.Rules), func(r *rules.Rule) bool { return r.Recording != recording }); len(list) > 0 {
			start(func() error {
				if outage { // senders may hold the very lines whose absence would fire an alert
					sleep(ctx, time.Until(s.started.Add(s.OutageWait)))
				}
				return w.evaluate(ctx, list)
			})
		}
	}
	return g.Wait()
}

// afterOutage reports whether the group must give senders time after the server's
// start. An outage of any length can mislead a rule that fires on silence, unless the rule is new.
func (w *worker) afterOutage() bool {
	rec := w.doc.Body
	return delay(w.group, rec, time.Now()) > w.DelayAlert || slices.ContainsFunc(w.group.Rules, func(r *rules.Rule) bool {
		state := rec.GetRules()[r.Key]
		return state.GetUntil() > state.GetSince() && r.FiresOnSilence()
	})
}

// update lets edit change the record, and stores it if edit or the group's problems say that it has changed.
func (w *worker) update(ctx context.Context, edit func(*rulerv1.Record) bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken != nil {
		return w.broken
	}
	rec := w.doc.Body
	edited := edit(rec)
	edited = w.reviewProblems(rec, time.Now()) || edited
	switch {
	case rec.GetDeleted() && undelivered(rec) == 0:
		w.broken = cmp.Or(w.Store.records.Remove(ctx, w.doc), NotFound(rec.GetGroup().GetNamespace(), rec.GetGroup().GetName()))
	case edited:
		w.doc.Revision, w.broken = w.Store.records.Swap(ctx, w.doc)
		w.saved.Broadcast()
	}
	return w.broken
}

func undelivered(rec *rulerv1.Record) (n int) {
	for _, box := range rec.GetOutboxes() {
		n += len(box.GetNotices())
	}
	return n
}

// adopt brings a record in line with its definition and with this ruler's destinations.
func (w *worker) adopt(rec *rulerv1.Record) (edited bool) {
	before := rec.GetOutboxes()
	rec.Outboxes = map[string]*rulerv1.Outbox{}
	for _, d := range w.Destinations {
		box := before[d.Key()]
		if box == nil {
			box, edited = new(rulerv1.Outbox), true
			for _, a := range firing(rec) {
				d.Add(box, a)
			}
		}
		rec.Outboxes[d.Key()] = box
	}
	defined := map[string]bool{}
	for _, r := range w.group.Rules {
		defined[r.Key] = true
	}
	for key, state := range rec.GetRules() {
		if defined[key] {
			continue
		}
		for _, a := range state.GetAlerts() {
			if a.GetState() == rulerv1.State_STATE_FIRING {
				w.announce(rec, resolved(a, time.Now()))
			}
		}
		delete(rec.Rules, key)
		edited = true
	}
	return edited || len(before) != len(rec.GetOutboxes())
}

// firing returns all of a record's firing alerts.
func firing(rec *rulerv1.Record) []*rulerv1.Alert {
	found := slices.Clone(rec.GetProblems())
	for _, state := range rec.GetRules() {
		found = append(found, state.GetAlerts()...)
	}
	return slices.DeleteFunc(found, func(a *rulerv1.Alert) bool { return a.GetState() != rulerv1.State_STATE_FIRING })
}

func resolved(a *rulerv1.Alert, now time.Time) *rulerv1.Alert {
	a = proto.CloneOf(a)
	a.State, a.ResolvedAt = rulerv1.State_STATE_INACTIVE, timestamppb.New(now)
	return a
}

// announce queues an alert that has fired or was resolved.
func (w *worker) announce(rec *rulerv1.Record, a *rulerv1.Alert) {
	for _, d := range w.Destinations {
		if dropped := d.Add(rec.GetOutboxes()[d.Key()], a); dropped > 0 {
			w.Metrics.notifications.Add(context.Background(), int64(dropped), outcome("dropped"))
			w.logger.Error("a full outbox has dropped its oldest notification", "destination", d.String())
		}
	}
}

// watch notices what no other goroutine would: that they are late, or that someone else has changed the record.
func (w *worker) watch(ctx context.Context, listed <-chan int64) (err error) {
	tick := time.NewTicker(w.DelayAlert / 4)
	defer tick.Stop()
	for err == nil {
		select {
		case <-tick.C:
			err = w.update(ctx, func(*rulerv1.Record) bool { return false })
		case revision := <-listed:
			err = w.checkRevision(ctx, revision)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (w *worker) checkRevision(ctx context.Context, listed int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if listed == w.doc.Revision {
		return nil
	}
	// The list may just be older than this worker's last write.
	stored, err := w.Store.records.Get(ctx, w.doc.Tenant, w.doc.Name)
	if err == nil && stored.Revision != w.doc.Revision {
		return catalog.ErrConflict
	}
	return err
}
