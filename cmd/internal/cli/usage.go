package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/gen/kerf/admin/v1/adminv1connect"
	"github.com/kerflog/kerf/internal/wire"
)

type usageCmd struct {
	Days       int32 `default:"1" placeholder:"N" help:"How many UTC days to add up, today included."`
	AllTenants bool  `help:"Report on every tenant."`
	output
	remote
}

func (c *usageCmd) Run(ctx context.Context, console *Console) error {
	client := adminv1connect.NewUsageServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
	res, err := client.GetUsage(ctx, &adminv1.GetUsageRequest{Days: c.Days, AllTenants: c.AllTenants})
	if err != nil {
		return c.callError(err)
	}
	list := newListing("TENANT", "LINES", "BYTES", "THROTTLED", "QUERY TIME", "STORED LINES", "RAW", "STORED", "APP")
	for _, u := range res.GetUsage() {
		a := u.GetActivity()
		list.add(u, u.GetTenant(), humanize.Comma(a.GetLines()), size(a.GetBytes()), humanize.Comma(a.GetThrottledLines()),
			a.GetQueryTime().AsDuration().Round(time.Millisecond).String(),
			humanize.Comma(u.GetStoredLines()), size(u.GetStoredLineBytes()), size(u.GetStoredBytes()), cmp.Or(u.GetApp(), "(no one app)"))
	}
	return list.print(c.printer(console))
}
