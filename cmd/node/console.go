package node

import (
	"context"

	"github.com/kerflog/kerf/services/console"
)

const roleConsole = "console"

func (n *Node) addConsole(context.Context) error {
	n.serve(console.New(console.Deps{Catalog: n.storage.catalog}).Routes()...)
	return nil
}
