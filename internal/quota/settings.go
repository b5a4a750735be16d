package quota

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/gen/kerf/admin/v1/adminv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
)

const (
	maxRequestBytes = 16 << 10
	// Every process holds every tenant's settings.
	maxAppSettings = 10_000
	maxSpreads     = 16
	// spreadLead is how long every gateway has to learn of a new spread before the
	// first entry that it routes is written, allowing for senders' clocks.
	spreadLead = 2 * time.Minute
)

// Routes returns the endpoints of SettingsService and UsageService.
func (k *Keeper) Routes() []route.Route {
	options := connect.WithHandlerOptions(wire.HandlerOptions(), wire.ErrorCodes(), connect.WithReadMaxBytes(maxRequestBytes))
	settingsPrefix, settings := adminv1connect.NewSettingsServiceHandler(service{k}, options)
	usagePrefix, usage := adminv1connect.NewUsageServiceHandler(service{k}, options)
	return []route.Route{
		{Pattern: settingsPrefix, Scope: route.Admin, Handler: settings},
		{Pattern: adminv1connect.SettingsServiceUpdateLimitsProcedure, Scope: route.Operator, Handler: settings},
		{Pattern: usagePrefix, Scope: route.Admin, Handler: usage},
	}
}

type service struct{ *Keeper }

func (s service) GetSettings(ctx context.Context, _ *adminv1.GetSettingsRequest) (*adminv1.GetSettingsResponse, error) {
	name, err := tenant.One(ctx)
	if err != nil {
		return nil, err
	}
	doc, err := s.settings.Get(ctx, name, "")
	if fault.KindOf(err) == fault.NotFound {
		return &adminv1.GetSettingsResponse{Settings: new(adminv1.Settings)}, nil
	}
	return &adminv1.GetSettingsResponse{Settings: doc.Body}, err
}

func (s service) UpdateLimits(ctx context.Context, req *adminv1.UpdateLimitsRequest) (*adminv1.UpdateLimitsResponse, error) {
	l := req.GetLimits()
	if min(l.GetBytesPerSecond(), l.GetBytesPerDay(), int64(l.GetQueriesPerSecond()), int64(l.GetConcurrentQueries())) < 0 {
		return nil, errNegative
	}
	settings, err := s.update(ctx, func(settings *adminv1.Settings) error {
		proto.Merge(settings, &adminv1.Settings{Limits: l})
		return nil
	})
	return &adminv1.UpdateLimitsResponse{Settings: settings}, err
}

var errNegative = fault.Invalid.Errorf("a setting cannot be negative: 0 removes it")

func (s service) UpdateApp(ctx context.Context, req *adminv1.UpdateAppRequest) (*adminv1.UpdateAppResponse, error) {
	change := req.GetApp()
	switch {
	case change.GetApp() == "" || !listable(change.GetApp()):
		return nil, fault.Invalid.Errorf("name the app, in at most %d bytes", maxAppBytes)
	case min(change.GetBytesPerSecond(), change.GetBytesPerDay(), int64(change.GetPartitions())) < 0:
		return nil, errNegative
	}
	change.Spreads = nil
	settings, err := s.update(ctx, func(settings *adminv1.Settings) error { return changeApp(settings, change, s.deps.Now()) })
	return &adminv1.UpdateAppResponse{Settings: settings}, err
}

func changeApp(settings *adminv1.Settings, change *adminv1.AppSettings, now time.Time) error {
	i, found := slices.BinarySearchFunc(settings.GetApps(), change.GetApp(), func(a *adminv1.AppSettings, name string) int {
		return cmp.Compare(a.GetApp(), name)
	})
	if !found {
		settings.Apps = slices.Insert(settings.GetApps(), i, new(adminv1.AppSettings))
	}
	app := settings.GetApps()[i]
	before := app.GetPartitions()
	if proto.Merge(app, change); app.GetPartitions() != before {
		app.Spreads = withSpread(app.GetSpreads(), now.Add(spreadLead), app.GetPartitions())
	}
	if app.GetBytesPerSecond() == 0 && app.GetBytesPerDay() == 0 && len(app.GetSpreads()) == 0 {
		settings.Apps = slices.Delete(settings.GetApps(), i, i+1)
	}
	if len(settings.GetApps()) > maxAppSettings {
		return fault.Invalid.Errorf("a tenant may have settings for at most %d apps", maxAppSettings)
	}
	return nil
}

// withSpread adds a change, after all the others even if the clock has gone back.
func withSpread(spreads []*adminv1.Spread, start time.Time, partitions int32) []*adminv1.Spread {
	if n := len(spreads); n > 0 && !start.After(spreads[n-1].GetStart().AsTime()) {
		start = spreads[n-1].GetStart().AsTime().Add(time.Second)
	}
	spreads = append(spreads, &adminv1.Spread{Start: timestamppb.New(start), Partitions: partitions})
	return spreads[max(len(spreads)-maxSpreads, 0):]
}

// update changes the settings of the context's tenant, and puts them in force in this process.
func (s service) update(ctx context.Context, change func(*adminv1.Settings) error) (*adminv1.Settings, error) {
	name, err := tenant.One(ctx)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // what is stored must also be loaded
	doc, err := s.settings.Update(ctx, name, "", change)
	if err != nil {
		return nil, err
	}
	return doc.Body, s.load(ctx)
}
