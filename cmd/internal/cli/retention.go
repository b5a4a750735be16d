package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/gen/kerf/edit/v1/editv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/wire"
)

type retentionCmd struct {
	Show  retentionShowCmd  `cmd:"" help:"Print the tenant's policy."`
	Set   retentionSetCmd   `cmd:"" help:"Keep the tenant's logs, or some streams, for an age. Older lines are deleted at once."`
	Unset retentionUnsetCmd `cmd:"" help:"Remove a rule, or the tenant's own age."`
	Size  retentionSizeCmd  `cmd:"" help:"Cap the tenant's stored size. Past it the oldest lines are deleted."`
}

// retentionClient holds what the retention commands share.
type retentionClient struct {
	output
	remote
}

// change edits the policy if edit is given, and prints it.
func (c *retentionClient) change(ctx context.Context, console *Console, edit func(*editv1.Retention) error) error {
	client := editv1connect.NewRetentionServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
	res, err := client.GetRetention(ctx, &editv1.GetRetentionRequest{})
	if err != nil {
		return c.callError(err)
	}
	if edit != nil {
		previous := proto.CloneOf(res.GetRetention())
		if err := edit(res.GetRetention()); err != nil {
			return err
		}
		if _, err := client.SetRetention(ctx, &editv1.SetRetentionRequest{Retention: res.GetRetention(), Previous: previous}); err != nil {
			return c.callError(err)
		}
	}
	return c.printer(console).Retention(res)
}

type retentionShowCmd struct{ retentionClient }

func (c *retentionShowCmd) Run(ctx context.Context, console *Console) error {
	return c.change(ctx, console, nil)
}

// ruleFlags name a rule. Neither means the tenant's own age.
type ruleFlags struct {
	App   *string `xor:"rule" placeholder:"NAME" help:"The rule for this app."`
	Match *string `xor:"rule" short:"m" placeholder:"SELECTOR" help:"The rule for these streams."`
}

// selector returns the rule's selector in one spelling, or "" if no rule is named.
// A flag with an empty value is an error, or an unset variable would widen a rule to the tenant.
func (f ruleFlags) selector() (string, error) {
	var text string
	switch {
	case f.App != nil:
		text = fmt.Sprintf("{%s=%s}", labels.App, strconv.Quote(*f.App))
	case f.Match != nil:
		text = *f.Match
	default:
		return "", nil
	}
	matchers, err := logql.ParseSelector(text)
	if err != nil {
		return "", err
	}
	return logql.FormatSelector(matchers), nil
}

func indexOfRule(policy *editv1.Retention, selector string) int {
	return slices.IndexFunc(policy.GetRules(), func(r *editv1.RetentionRule) bool {
		same, _ := ruleFlags{Match: &r.Selector}.selector() // the server has checked it
		return same == selector
	})
}

type retentionSetCmd struct {
	Age string `arg:"" help:"Such as 12h or 30d, or forever."`
	ruleFlags
	retentionClient
}

func (c *retentionSetCmd) Run(ctx context.Context, console *Console) error {
	selector, err := c.selector()
	if err != nil {
		return err
	}
	if c.Age == "forever" {
		c.Age = ""
	}
	return c.change(ctx, console, func(policy *editv1.Retention) error {
		if i := indexOfRule(policy, selector); i >= 0 {
			policy.Rules[i].MaxAge = c.Age
		} else if selector != "" {
			policy.Rules = append(policy.Rules, &editv1.RetentionRule{Selector: selector, MaxAge: c.Age})
		} else {
			policy.MaxAge = c.Age
		}
		return nil
	})
}

type retentionUnsetCmd struct {
	ruleFlags
	retentionClient
}

func (c *retentionUnsetCmd) Run(ctx context.Context, console *Console) error {
	selector, err := c.selector()
	if err != nil {
		return err
	}
	return c.change(ctx, console, func(policy *editv1.Retention) error {
		if i := indexOfRule(policy, selector); i >= 0 {
			policy.Rules = slices.Delete(policy.Rules, i, i+1)
		} else if selector != "" {
			return fault.NotFound.Errorf("there is no rule for %s", selector)
		} else {
			policy.MaxAge = ""
		}
		return nil
	})
}

type retentionSizeCmd struct {
	MiB uint32 `arg:"" name:"mib" help:"The cap in MiB; 0 removes it."`
	retentionClient
}

func (c *retentionSizeCmd) Run(ctx context.Context, console *Console) error {
	return c.change(ctx, console, func(policy *editv1.Retention) error {
		policy.MaxBytes = int64(c.MiB) << 20
		return nil
	})
}
