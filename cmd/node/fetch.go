package node

import (
	"slices"

	"github.com/kerflog/kerf/internal/peer"
)

// shareDiskCache lets the nodes of a cluster read each other's disk caches before the bucket.
func (n *Node) shareDiskCache() {
	cache, nodes := n.storage.diskCache, n.peers.directory
	if cache == nil {
		return
	}
	n.serve(peer.FetchRoute(cache.ReadCached))
	cache.SetPeer(n.peers.client.Fetcher(func() (addrs []string) {
		for _, other := range nodes.Nodes() {
			caches := slices.Contains(other.GetRoles(), roleHistorical) || slices.Contains(other.GetRoles(), roleRealtime)
			if caches && other.GetName() != n.self.name && !nodes.IsSuspect(other.GetName()) {
				addrs = append(addrs, other.GetAddress())
			}
		}
		return addrs
	}).Fetch)
}
