package federation

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/internal/wire"
)

// Positions implements tail.Feed. To a tail, n datacenters are one journal, in
// which partition p of the i-th is number p*n+i. The numbers stay when a
// datacenter gains partitions, and those that it lacks stay at offset 0.
func (f *Federation) Positions(ctx context.Context) ([]int64, error) {
	each := make([][]int64, len(f.datacenters))
	g, ctx := errgroup.WithContext(ctx)
	for i, dc := range f.datacenters {
		g.Go(func() (err error) {
			each[i], err = dc.Positions(ctx)
			return dc.describe(err)
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	var all []int64
	for i, offsets := range each {
		for p, offset := range offsets {
			at := p*len(each) + i
			all = append(all, make([]int64, max(at+1-len(all), 0))...)
			all[at] = offset
		}
	}
	return all, nil
}

// Wait implements tail.Feed.
func (f *Federation) Wait(ctx context.Context, past []int64) ([]int64, error) {
	waiting, stop := context.WithCancel(ctx)
	first := make(chan error, len(f.datacenters))
	var waiters sync.WaitGroup
	for i, dc := range f.datacenters {
		var own []int64
		for at := i; at < len(past); at += len(f.datacenters) {
			own = append(own, past[at])
		}
		waiters.Go(func() {
			_, err := dc.Wait(waiting, own)
			first <- dc.describe(err)
		})
	}
	err := <-first
	stop()
	if waiters.Wait(); err != nil {
		return nil, err
	}
	return f.Positions(ctx)
}

// Remotes says of each other datacenter whether it can be reached.
func (f *Federation) Remotes(ctx context.Context) (remotes []*clusterv1.Remote) {
	var probes sync.WaitGroup
	for _, dc := range f.datacenters {
		if !dc.Remote {
			continue
		}
		remote := &clusterv1.Remote{Name: dc.Name}
		remotes = append(remotes, remote)
		probes.Go(func() {
			if _, err := dc.Positions(ctx); err != nil {
				remote.Error = wire.Message(err)
			}
		})
	}
	probes.Wait()
	return remotes
}

func (dc Datacenter) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("datacenter %s: %w", dc.Name, err)
}
