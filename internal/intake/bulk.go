package intake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/lines"
)

// A BulkAction is what one item of an Elasticsearch bulk request asks for.
type BulkAction uint8

// The actions. Only the first two add a document.
const (
	BulkIndex BulkAction = iota
	BulkCreate
	BulkUpdate
	BulkDelete
)

var bulkActions = [...]string{"index", "create", "update", "delete"}

func (a BulkAction) String() string { return bulkActions[a] }

var (
	errBulkEdit   = fault.Invalid.Errorf("logs cannot be updated or deleted: use index or create")
	errBulkAction = errors.New(`expected an action, such as {"create":{}}`)
)

// Bulk reads an Elasticsearch bulk request, whose documents go to index unless
// they name another. It calls done for each action in order, with the reason if it was refused.
func (d *Decoder) Bulk(body []byte, index string, options LineOptions, done func(BulkAction, error)) error {
	d.startLines(options)
	var head bulkHead
	waiting := false // for head's document
	for number, line := range lines.All(alias.String(body)) {
		if lines.Blank(line) {
			continue
		}
		if !waiting {
			if err := d.readBulkHead(&head, line); err != nil {
				return fault.Invalid.Errorf("read the bulk request: line %d: %w", number, err)
			}
			if waiting = head.action != BulkDelete; waiting {
				continue
			}
		}
		waiting = false
		refusal := errBulkEdit
		if head.action <= BulkCreate {
			refusal = d.line(line, cmp.Or(alias.String(head.index), index))
		}
		if refusal != nil {
			if err := d.refuse(refusal, "line %d", number); err != nil {
				return err
			}
		}
		done(head.action, refusal)
	}
	if waiting {
		return fault.Invalid.Errorf("read the bulk request: its last action has no document")
	}
	return nil
}

// A bulkHead is an action line.
type bulkHead struct {
	line   string
	action BulkAction
	index  []byte
}

func (d *Decoder) readBulkHead(head *bulkHead, line string) error {
	if line == head.line { // as nearly all are
		return nil
	}
	head.line, head.index = line, head.index[:0]
	actions := 0
	err := d.readJSON(alias.Bytes(line), func(j *jx.Decoder) error {
		return eachMember(j, func(name string) error {
			action := slices.Index(bulkActions[:], name)
			if action < 0 {
				return fmt.Errorf("%w, and found %.40q", errBulkAction, name)
			}
			head.action = BulkAction(action)
			actions++
			return eachMember(j, func(key string) (err error) {
				if key != "_index" {
					return jsonError(j.Skip())
				}
				head.index, err = appendValue(head.index[:0], j)
				return err
			})
		})
	})
	if err == nil && actions != 1 {
		return errBulkAction
	}
	return err
}
