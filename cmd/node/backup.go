package node

import (
	"context"
	"os"

	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/services/realtime"
)

const roleBackup = "backup"

func (n *Node) addBackup(context.Context) error {
	if err := os.MkdirAll(n.cfg.DataDir, 0o700); err != nil {
		return err
	}
	b := realtime.NewBackup(n.cfg.Realtime, realtime.BackupDeps{
		Logger: n.logger, Journal: n.storage.backups, Catalog: n.storage.catalog, Engine: n.engine, Dir: n.cfg.DataDir,
	})
	n.self.replicas = b.Replicas
	n.serve(peer.ScanRoute(peer.Realtime, b, n.budget))
	n.inner = append(n.inner, b.Run)
	n.checks = append(n.checks, b.Ready)
	return nil
}
