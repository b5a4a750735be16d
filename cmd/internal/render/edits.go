package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
)

func cell(text string) string { return string(AppendSafe(nil, text, `\n`)) }

// jsonLines prints each message as a line of JSON.
func jsonLines[M proto.Message](p *Printer, messages ...M) (err error) {
	for _, m := range messages {
		if p.buf, err = (protojson.MarshalOptions{UseProtoNames: true}).MarshalAppend(p.buf, m); err != nil {
			return err
		}
		p.buf = append(p.buf, '\n')
	}
	return p.flush()
}

// Edits prints edits with their progress.
func (p *Printer) Edits(edits []*editv1.Edit) error {
	if p.Format == JSONL {
		return jsonLines(p, edits...)
	}
	rows := [][]string{{"ID", "SUBMITTED", "BY", "STATE", "SECTIONS", "ACTION", "QUERY"}}
	for _, e := range edits {
		about := []string{e.GetChange().GetQuery()}
		for _, note := range []string{e.GetReason(), e.GetProblem()} {
			if note != "" {
				about = append(about, "("+note+")")
			}
		}
		rows = append(rows, []string{
			cell(e.GetId()), e.GetCreateTime().AsTime().In(p.Zone).Format(time.DateTime), cell(cmp.Or(e.GetAuthor(), "-")),
			strings.ToLower(strings.TrimPrefix(e.GetState().String(), "STATE_")),
			fmt.Sprintf("%d/%d", e.GetSections()-e.GetSectionsLeft(), e.GetSections()),
			actionOf(e.GetChange()), cell(strings.TrimSpace(strings.Join(about, " "))),
		})
	}
	p.table(rows)
	return p.flush()
}

func actionOf(change *editv1.Change) string {
	m := change.ProtoReflect()
	if field := m.WhichOneof(m.Descriptor().Oneofs().ByName("action")); field != nil {
		return string(field.Name())
	}
	return "unknown"
}

// Preview prints sample lines as a diff: "-" before an edit, and "+" after it.
func (p *Printer) Preview(preview *editv1.PreviewResponse) error {
	if p.Format == JSONL {
		return jsonLines(p, preview)
	}
	for _, s := range preview.GetSamples() {
		show := func(sign string, c *editv1.Content) {
			p.buf = fmt.Appendf(p.buf, "%s %s %s %s\n", sign, s.GetTime().AsTime().In(p.Zone).Format(time.DateTime), cell(c.GetLine()), Selector(c.GetMetadata()))
		}
		if show("-", s.GetBefore()); s.GetAfter() != nil {
			show("+", s.GetAfter())
		}
	}
	return p.flush()
}

// Retention prints a policy, its rules in the order in which they are tried.
func (p *Printer) Retention(res *editv1.GetRetentionResponse) error {
	if p.Format == JSONL {
		return jsonLines(p, res)
	}
	policy, rows := res.GetRetention(), [][]string{{"KEEP", "STREAMS"}}
	for _, rule := range policy.GetRules() {
		rows = append(rows, []string{cell(cmp.Or(rule.GetMaxAge(), "forever")), cell(rule.GetSelector())})
	}
	p.table(append(rows, []string{cell(cmp.Or(policy.GetMaxAge(), "forever")), "all others"}))
	p.buf = fmt.Appendf(p.buf, "\nstored: %.1f MiB", float64(res.GetStoredBytes())/(1<<20))
	if policy.GetMaxBytes() > 0 {
		p.buf = fmt.Appendf(p.buf, " of at most %.1f MiB", float64(policy.GetMaxBytes())/(1<<20))
	}
	p.buf = append(p.buf, '\n')
	return p.flush()
}
