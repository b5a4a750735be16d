package render

import (
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Cells prints a table of anyone's text, the first row as a heading.
func (p *Printer) Cells(rows [][]string) error {
	safe := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			safe[i] = append(safe[i], string(AppendSafe(nil, cell, `\n`)))
		}
	}
	p.table(safe)
	return p.flush()
}

// Messages prints each message as a line of JSON.
func (p *Printer) Messages(messages []proto.Message) (err error) {
	for _, m := range messages {
		if p.buf, err = (protojson.MarshalOptions{}).MarshalAppend(p.buf, m); err != nil {
			return err
		}
		p.buf = append(p.buf, '\n')
	}
	return p.flush()
}
