package intake

import "github.com/kerflog/kerf/internal/labels"

// A Message is an entry that its caller has parsed already.
type Message struct {
	Labels, Metadata []labels.Label
	Line             string
	Time             int64 // 0 means the time of arrival
}

// Message gives one entry the steps that every format's entries go through.
func (d *Decoder) Message(m Message) error {
	for _, l := range m.Labels {
		d.names.addLabel(l.Name, l.Value)
	}
	d.openStream()
	d.metadata.reset()
	for _, l := range m.Metadata {
		d.metadata.addMetadata(l.Name, l.Value)
	}
	if err := d.emit(draft{line: m.Line, time: m.Time, dated: m.Time != 0}); err != nil {
		return d.refuse(err, "message %d", d.report.Accepted+d.report.Refused+1)
	}
	return nil
}
