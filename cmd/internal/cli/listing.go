package cli

import (
	"google.golang.org/protobuf/proto"

	"github.com/kerflog/kerf/cmd/internal/render"
)

// A listing is messages that are printed as a table's rows, or as JSON lines.
type listing struct {
	rows     [][]string
	messages []proto.Message
}

func newListing(heading ...string) *listing { return &listing{rows: [][]string{heading}} }

func (l *listing) add(m proto.Message, cells ...string) {
	l.rows, l.messages = append(l.rows, cells), append(l.messages, m)
}

func (l *listing) print(p *render.Printer) error {
	if p.Format == render.JSONL {
		return p.Messages(l.messages)
	}
	return p.Cells(l.rows)
}
