package cli

import (
	"context"
	"time"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/gen/kerf/edit/v1/editv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

// editPoll is how often --wait asks how far an edit has got.
const editPoll = 500 * time.Millisecond

type editCmd struct {
	Delete editDeleteCmd `cmd:"" help:"Delete the lines that a query returns."`
	Redact editRedactCmd `cmd:"" help:"Replace text in their lines and metadata."`
	Set    editSetCmd    `cmd:"" help:"Set metadata on them."`
	Drop   editDropCmd   `cmd:"" help:"Drop metadata from them."`
	List   editListCmd   `cmd:"" help:"List edits, with their progress."`
	Cancel editCancelCmd `cmd:"" help:"Undo an edit that is still waiting."`
}

// editClient holds what the edit commands share.
type editClient struct {
	output
	remote
}

func (c *editClient) edits() editv1connect.EditServiceClient {
	return editv1connect.NewEditServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
}

// change holds the arguments of the commands that make an edit.
type change struct {
	Query        string `arg:"" help:"A LogQL log query."`
	From         moment `required:"" aliases:"start" placeholder:"TIME" help:"The start, included: a timestamp (local unless it names a zone), or a time ago such as 30d."`
	To           moment `aliases:"end" placeholder:"TIME" help:"The end, excluded. Unset means now."`
	Yes          bool   `short:"y" help:"Make the change. Without this it is only previewed."`
	Wait         bool   `help:"Return only when the old bytes are gone."`
	Reason       string `help:"Why, for the audit record."`
	HideSelector bool   `help:"Keep the selector out of the audit record, as the filters always are."`
	editClient
}

func (c *change) run(ctx context.Context, console *Console, change *editv1.Change) error {
	change.Query, change.Start, change.End = c.Query, c.From.at, c.To.at
	if !c.Yes {
		res, err := c.edits().Preview(ctx, &editv1.PreviewRequest{Change: change})
		if err != nil {
			return c.callError(err)
		}
		defer console.notef("%d lines match; nothing was changed: add --yes to do it", res.GetLines())
		return c.printer(console).Preview(res)
	}
	res, err := c.edits().Submit(ctx, &editv1.SubmitRequest{Change: change, Reason: c.Reason, HideSelector: c.HideSelector})
	e := res.GetEdit()
	if err == nil && c.Wait {
		e, err = c.await(ctx, console, e)
	}
	if err != nil {
		return c.callError(err)
	}
	if err := c.printer(console).Edits([]*editv1.Edit{e}); err != nil || e.GetState() != editv1.State_STATE_CANCELED {
		return err
	}
	return fault.Canceled.Errorf("the edit was canceled")
}

func (c *change) await(ctx context.Context, console *Console, e *editv1.Edit) (*editv1.Edit, error) {
	console.notef("edit %s is in effect; waiting for the old bytes to go", e.GetId())
	for e.GetFinishTime() == nil {
		select {
		case <-time.After(editPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		res, err := c.edits().Get(ctx, &editv1.GetRequest{Id: e.GetId()})
		if err != nil {
			return nil, err
		}
		if problem := res.GetEdit().GetProblem(); problem != "" && problem != e.GetProblem() {
			console.notef("it is held up: %s", problem)
		}
		e = res.GetEdit()
	}
	return e, nil
}

type editDeleteCmd struct{ change }

func (c *editDeleteCmd) Run(ctx context.Context, console *Console) error {
	return c.run(ctx, console, &editv1.Change{Action: &editv1.Change_Delete{Delete: true}})
}

type editRedactCmd struct {
	Text   string `xor:"match" required:"" help:"The text to replace."`
	Regexp string `xor:"match" required:"" help:"Replace each match of this instead."`
	With   string `default:"[redacted]" help:"What takes its place."`
	change
}

func (c *editRedactCmd) Run(ctx context.Context, console *Console) error {
	redact := &editv1.Redact{Match: &editv1.Redact_Text{Text: c.Text}, Replacement: c.With}
	if c.Regexp != "" {
		redact.Match = &editv1.Redact_Regexp{Regexp: c.Regexp}
	}
	return c.run(ctx, console, &editv1.Change{Action: &editv1.Change_Redact{Redact: redact}})
}

type editSetCmd struct {
	change
	Values map[string]string `arg:"" name:"name=value" mapsep:"none" help:"The metadata to set."`
}

func (c *editSetCmd) Run(ctx context.Context, console *Console) error {
	return c.run(ctx, console, &editv1.Change{Action: &editv1.Change_SetMetadata{SetMetadata: &editv1.SetMetadata{Values: c.Values}}})
}

type editDropCmd struct {
	change
	Names []string `arg:"" name:"name" help:"The metadata to drop."`
}

func (c *editDropCmd) Run(ctx context.Context, console *Console) error {
	return c.run(ctx, console, &editv1.Change{Action: &editv1.Change_DropMetadata{DropMetadata: &editv1.DropMetadata{Names: c.Names}}})
}

type editListCmd struct{ editClient }

func (c *editListCmd) Run(ctx context.Context, console *Console) error {
	res, err := c.edits().List(ctx, &editv1.ListRequest{})
	if err != nil {
		return c.callError(err)
	}
	return c.printer(console).Edits(res.GetEdits())
}

type editCancelCmd struct {
	ID    string `arg:"" help:"The edit's id."`
	Force bool   `help:"Also stop an edit that has begun. What it has rewritten stays changed."`
	editClient
}

func (c *editCancelCmd) Run(ctx context.Context, console *Console) error {
	res, err := c.edits().Cancel(ctx, &editv1.CancelRequest{Id: c.ID, Force: c.Force})
	if err != nil {
		return c.callError(err)
	}
	return c.printer(console).Edits([]*editv1.Edit{res.GetEdit()})
}
