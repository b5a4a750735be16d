package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/gen/kerf/admin/v1/adminv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

type settingsCmd struct {
	App               string    `placeholder:"NAME" help:"Change this app's settings, instead of the whole tenant's."`
	Rate              *byteSize `placeholder:"SIZE" help:"Bytes that may be pushed in a second, such as 5MiB. 0 removes this or any other setting."`
	Daily             *byteSize `placeholder:"SIZE" help:"Bytes that may be pushed in a UTC day."`
	Partitions        *int32    `placeholder:"N" help:"For an app: over how many journal partitions its streams are spread."`
	QueryRate         *int32    `placeholder:"N" help:"For a tenant: queries in a second."`
	ConcurrentQueries *int32    `placeholder:"N" help:"For a tenant: queries at once."`
	output
	remote
}

func (c *settingsCmd) Run(ctx context.Context, console *Console) error {
	settings, err := c.apply(ctx)
	if err != nil {
		return c.callError(err)
	}
	list, l := newListing("RATE", "DAILY", "QUERY RATE", "CONCURRENT", "PARTITIONS", "APP"), settings.GetLimits()
	list.add(&adminv1.Settings{Limits: l}, orNone(l.GetBytesPerSecond(), size), orNone(l.GetBytesPerDay(), size),
		orNone(int64(l.GetQueriesPerSecond()), humanize.Comma), orNone(int64(l.GetConcurrentQueries()), humanize.Comma), "-", "(the tenant)")
	for _, app := range settings.GetApps() {
		list.add(app, orNone(app.GetBytesPerSecond(), size), orNone(app.GetBytesPerDay(), size), "-", "-", spread(app), app.GetApp())
	}
	return list.print(c.printer(console))
}

// apply makes the change that the flags ask for, if any, and returns the settings in force.
func (c *settingsCmd) apply(ctx context.Context) (*adminv1.Settings, error) {
	client := adminv1connect.NewSettingsServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
	rate, daily := (*int64)(c.Rate), (*int64)(c.Daily)
	switch queries := c.QueryRate != nil || c.ConcurrentQueries != nil; {
	case c.App != "" && queries:
		return nil, fault.Invalid.Errorf("--query-rate and --concurrent-queries are for a whole tenant: leave out --app")
	case c.App == "" && c.Partitions != nil:
		return nil, fault.Invalid.Errorf("--partitions is for one app: name it with --app")
	case rate == nil && daily == nil && c.Partitions == nil && !queries:
		res, err := client.GetSettings(ctx, &adminv1.GetSettingsRequest{})
		return res.GetSettings(), err
	case c.App != "":
		res, err := client.UpdateApp(ctx, &adminv1.UpdateAppRequest{App: &adminv1.AppSettings{
			App: c.App, BytesPerSecond: rate, BytesPerDay: daily, Partitions: c.Partitions,
		}})
		return res.GetSettings(), err
	}
	res, err := client.UpdateLimits(ctx, &adminv1.UpdateLimitsRequest{Limits: &adminv1.Limits{
		BytesPerSecond: rate, BytesPerDay: daily, QueriesPerSecond: c.QueryRate, ConcurrentQueries: c.ConcurrentQueries,
	}})
	return res.GetSettings(), err
}

func spread(app *adminv1.AppSettings) string {
	spreads := app.GetSpreads()
	if len(spreads) == 0 {
		return "-"
	}
	count := "default"
	if n := app.GetPartitions(); n > 0 {
		count = strconv.Itoa(int(n))
	}
	return count + " from " + localTime(spreads[len(spreads)-1].GetStart())
}

func orNone(n int64, format func(int64) string) string {
	if n == 0 {
		return "-"
	}
	return format(n)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// A byteSize is a flag such as 500kB or 2GiB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500kB or 2GiB", text)
	}
	*s = byteSize(n)
	return nil
}
