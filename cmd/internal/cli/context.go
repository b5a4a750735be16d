package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/kerflog/kerf/cmd/internal/render"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

func (c *queryCmd) wantsContext() bool { return c.Context|c.Before|c.After != 0 }

// printContext prints each match among its neighbours, as grep does: no line
// twice, and a separator where the lines are not consecutive. It needs all the
// matches first, since one may turn up as the neighbour of another.
func (c *queryCmd) printContext(ctx context.Context, printer *render.Printer, matches []*queryv1.Entry) error {
	matched := make(map[string]*queryv1.Entry, len(matches))
	for _, m := range matches {
		matched[m.GetCursor()] = m
	}
	role := func(e *queryv1.Entry) render.Role {
		if matched[e.GetCursor()] != nil {
			return render.Match
		}
		return render.Neighbour
	}
	printed, last := map[string]bool{}, ""
	for _, m := range matches {
		previous, window, err := c.window(ctx, m)
		if err != nil {
			return err
		}
		var fresh []*queryv1.Entry
		for _, e := range window {
			if !printed[e.GetCursor()] {
				printed[e.GetCursor()] = true
				fresh = append(fresh, cmp.Or(matched[e.GetCursor()], e)) // a match shows the query's stages
			} else if fresh == nil {
				previous = e
			}
		}
		if fresh == nil {
			continue
		}
		if err := printer.Group(fresh, role, last != "" && previous.GetCursor() != last); err != nil {
			return err
		}
		last = fresh[len(fresh)-1].GetCursor()
	}
	return nil
}

// window returns a match among its neighbours, in the query's direction, and
// the entry just ahead of them if there is one.
func (c *queryCmd) window(ctx context.Context, match *queryv1.Entry) (previous *queryv1.Entry, window []*queryv1.Entry, err error) {
	req := &queryv1.ContextRequest{Cursor: match.GetCursor(), Before: int32(cmp.Or(c.Before, c.Context)), After: int32(cmp.Or(c.After, c.Context))}
	leading := &req.After
	if c.Forward {
		leading = &req.Before
	}
	*leading++
	res, err := c.queries().Context(ctx, req)
	if err != nil {
		return nil, nil, c.callError(err)
	}
	window = slices.Concat(res.GetBefore(), []*queryv1.Entry{match}, res.GetAfter())
	if !c.Forward {
		slices.Reverse(window)
	}
	if slices.Index(window, match) == int(*leading) {
		return window[0], window[1:], nil
	}
	return nil, window, nil
}
