package cli

import (
	"context"
	"strings"
	"time"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/sample"
	"github.com/kerflog/kerf/internal/wire"
)

type demoCmd struct {
	Follow bool `short:"f" help:"Then keep sending new lines until interrupted, for trying live tail."`
	remote
}

func (c *demoCmd) Run(ctx context.Context, console *Console) error {
	client := ingestv1connect.NewIngestServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
	var lines int64
	push := func(request *ingestv1.PushRequest) error {
		response, err := client.Push(ctx, request)
		if response.GetRefused() > 0 {
			return fault.Invalid.Errorf("the server refused %d lines: %s", response.GetRefused(), strings.Join(response.GetReasons(), "; "))
		}
		lines += response.GetAccepted()
		return c.callError(err)
	}
	shop := sample.NewShop(time.Now())
	for request := range shop.History() {
		if err := push(request); err != nil {
			return err
		}
	}
	console.notef(`pushed %d lines of an imaginary shop to {env="demo"}; its checkout has begun to fail: open %s and find out why`, lines, c.Addr.redacted())
	for c.Follow {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(time.Second):
			if err := push(shop.Until(now)); err != nil {
				return err
			}
		}
	}
	return nil
}
