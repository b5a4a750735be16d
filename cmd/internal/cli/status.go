package cli

import (
	"context"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

type statusCmd struct {
	output
	remote
}

func (c *statusCmd) Run(ctx context.Context, console *Console) error {
	client := clusterv1connect.NewClusterServiceClient(c.httpClient(), string(c.Addr), wire.ClientOptions())
	status, err := client.Status(ctx, new(clusterv1.StatusRequest))
	if err != nil {
		return c.callError(err)
	}
	if err := c.printer(console).Status(status); err != nil {
		return err
	}
	if len(status.GetProblems()) > 0 {
		return fault.Unavailable.Errorf("the cluster has problems")
	}
	return nil
}
