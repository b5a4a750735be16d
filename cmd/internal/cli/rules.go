package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kerflog/kerf/cmd/internal/render"
	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/gen/kerf/ruler/v1/rulerv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/ruler/rules"
)

type rulesCmd struct {
	Check  rulesCheckCmd  `cmd:"" help:"Check rule files, without a server."`
	Apply  rulesApplyCmd  `cmd:"" help:"Create or replace the groups in rule files."`
	Test   rulesTestCmd   `cmd:"" help:"Show when the alerts in rule files would have fired."`
	List   rulesListCmd   `cmd:"" help:"Show the server's rules and their states."`
	Delete rulesDeleteCmd `cmd:"" help:"Remove a group."`
}

func (r *remote) ruler() rulerv1connect.RulerServiceClient {
	return rulerv1connect.NewRulerServiceClient(r.httpClient(), string(r.Addr), wire.ClientOptions())
}

type ruleFiles struct {
	Files []string `arg:"" name:"file" help:"Rule files, in the YAML of Prometheus and Loki."`
}

func (f ruleFiles) read() ([]*rulerv1.Group, error) {
	groups, err := rules.ReadFiles(f.Files)
	if err == nil && len(groups) == 0 {
		return nil, fault.Invalid.Errorf("the files have no groups")
	}
	return groups, err
}

func printGroup(console *Console, verb string, g *rulerv1.Group) error {
	_, err := fmt.Fprintf(console.Out, "%s %s (rules: %d)\n", verb, render.Safe(g.GetNamespace()+"/"+g.GetName()), len(g.GetRules()))
	return err
}

type rulesCheckCmd struct{ ruleFiles }

func (c *rulesCheckCmd) Run(console *Console) error {
	groups, err := c.read()
	for _, g := range groups {
		if err := printGroup(console, "ok", g); err != nil {
			return err
		}
	}
	return err
}

type rulesApplyCmd struct {
	ruleFiles
	remote
}

func (c *rulesApplyCmd) Run(ctx context.Context, console *Console) error {
	groups, err := c.read()
	for _, g := range groups {
		if _, err := c.ruler().PutGroup(ctx, &rulerv1.PutGroupRequest{Group: g}); err != nil {
			return c.callError(err)
		}
		if err := printGroup(console, "applied", g); err != nil {
			return err
		}
	}
	return err
}

type rulesDeleteCmd struct {
	Namespace string `arg:"" help:"The group's namespace."`
	Group     string `arg:"" help:"The group's name."`
	remote
}

func (c *rulesDeleteCmd) Run(ctx context.Context) error {
	_, err := c.ruler().DeleteGroup(ctx, &rulerv1.DeleteGroupRequest{Namespace: c.Namespace, Name: c.Group})
	return c.callError(err)
}

type rulesListCmd struct {
	output
	remote
}

func (c *rulesListCmd) Run(ctx context.Context, console *Console) error {
	res, err := c.ruler().ListGroups(ctx, &rulerv1.ListGroupsRequest{})
	if err != nil {
		return c.callError(err)
	}
	if len(res.GetGroups()) > 0 && res.GetDestinations() == 0 {
		console.notef("nobody is told of alerts: the server has no --alertmanager or --alert-webhook")
	}
	var messages []proto.Message
	rows := [][]string{{"NAMESPACE", "GROUP", "RULE", "STATE", "ALERTS", "EVALUATED", "ERROR"}}
	for _, g := range res.GetGroups() {
		messages = append(messages, g)
		for i, r := range g.GetRules() {
			def := g.GetGroup().GetRules()[i]
			rows = append(rows, []string{
				g.GetGroup().GetNamespace(), g.GetGroup().GetName(), def.GetAlert() + def.GetRecord(),
				strings.ToLower(strings.TrimPrefix(r.GetState().String(), "STATE_")), fmt.Sprint(len(r.GetAlerts())),
				alertTime(r.GetEvaluatedUntil()), r.GetLastError(),
			})
		}
	}
	if c.Format == render.JSONL {
		return c.printer(console).Messages(messages)
	}
	return c.printer(console).Cells(rows)
}

type rulesTestCmd struct {
	ruleFiles
	Rule string `placeholder:"NAME" help:"Test only the alerts of this name."`
	span
	output
	remote
}

func (c *rulesTestCmd) Run(ctx context.Context, console *Console) error {
	groups, err := c.read()
	if err != nil {
		return err
	}
	tested := false
	for _, g := range groups {
		for _, r := range g.GetRules() {
			if r.GetAlert() == "" || c.Rule != "" && c.Rule != r.GetAlert() {
				continue
			}
			g.Rules, tested = []*rulerv1.Rule{r}, true
			res, err := c.ruler().TestRule(ctx, &rulerv1.TestRuleRequest{Group: g, Since: c.Since, Start: c.From.at, End: c.To.at})
			if err != nil {
				return fmt.Errorf("%s: %w", r.GetAlert(), c.callError(err))
			}
			if err := c.print(console, r.GetAlert(), res); err != nil {
				return err
			}
		}
	}
	if !tested {
		return fault.Invalid.Errorf("the files have no such alerting rule")
	}
	return nil
}

func (c *rulesTestCmd) print(console *Console, name string, res *rulerv1.TestRuleResponse) error {
	if res.GetTruncated() {
		console.notef("%s would have fired more often than is shown", name)
	}
	var messages []proto.Message
	lines := []string{fmt.Sprintf("%s: %d fired from %s to %s", name, len(res.GetAlerts()), alertTime(res.GetStart()), alertTime(res.GetEnd()))}
	for _, a := range res.GetAlerts() {
		messages = append(messages, a)
		until := "still firing"
		if a.GetResolvedAt() != nil {
			until = "until " + alertTime(a.GetResolvedAt())
		}
		lines = append(lines, fmt.Sprintf("  %s, %s  %s = %g", alertTime(a.GetFiredAt()), until, render.Selector(a.GetLabels()), a.GetValue()))
		for _, line := range a.GetEvidence().GetLines() {
			lines = append(lines, "    "+line.GetText())
		}
	}
	if c.Format == render.JSONL {
		return c.printer(console).Messages(messages)
	}
	return c.printer(console).Values(lines)
}

func alertTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return "never"
	}
	return t.AsTime().Local().Format(time.DateTime)
}
