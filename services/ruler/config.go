package ruler

import (
	"errors"
	"fmt"
	"time"

	"github.com/kerflog/kerf/services/ruler/internal/deliver"
)

// Config is the ruler's settings. Destinations are here, and not in rules, so
// that only whoever runs the server decides where log lines are sent.
type Config struct {
	Rules         []string      `name:"rules" placeholder:"PATH" help:"A rule file, or a folder of them. Files in a subfolder belong to the tenant of that name. They are read again every 10 seconds."`
	Alertmanagers []string      `name:"alertmanager" placeholder:"URL" help:"An Alertmanager's base URL. Name every instance, and no load balancer."`
	Webhooks      []string      `name:"alert-webhook" placeholder:"URL" help:"A URL that gets each alert in a body that Slack accepts."`
	RemoteWrite   string        `name:"remote-write" placeholder:"URL" help:"The Prometheus remote write URL for recording rules."`
	ExternalURL   string        `name:"external-url" placeholder:"URL" help:"The URL at which people reach this server, for the links in notifications. Unset means the address on which it listens."`
	Lateness      time.Duration `name:"rule-lateness" default:"5m" help:"How late a line may arrive and still fire an alert. Each evaluation looks this far back again; 0 turns that off."`
	DelayAlert    time.Duration `name:"rule-delay-alert" default:"1m" help:"How far rules may fall behind before that is an alert."`
	OutageWait    time.Duration `name:"rule-outage-wait" default:"30s" help:"How long rules that are so far behind, or that silence can fire, wait after the server starts, for senders to deliver what they held."`
}

// Validate reports the first mistake.
func (c Config) Validate() error {
	for flag, urls := range map[string][]string{
		"alertmanager": c.Alertmanagers, "alert-webhook": c.Webhooks, "remote-write": {c.RemoteWrite}, "external-url": {c.ExternalURL},
	} {
		for _, url := range urls {
			if err := deliver.CheckURL(url); err != nil && url != "" {
				return fmt.Errorf("--%s %w", flag, err)
			}
		}
	}
	if c.Lateness < 0 || c.OutageWait < 0 || c.DelayAlert < time.Second {
		return errors.New("--rule-lateness and --rule-outage-wait may not be negative, and --rule-delay-alert must be at least 1s")
	}
	return nil
}
