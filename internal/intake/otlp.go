package intake

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pbscan"
	"github.com/kerflog/kerf/internal/stamp"
)

// An inheritance is the metadata that a resource or a scope gives its records.
// It is encoded once, and merged with each record's own, which wins.
type inheritance struct {
	metadata []byte
	clues    levelClues
}

type otlpScratch struct {
	resource, scope fields
	inherited       inheritance
	path            []byte         // the name of the attribute being flattened
	members         []labels.Label // a stack of the maps being printed
	records         int
}

// OTLPProto reads an OTLP ExportLogsServiceRequest, or the LogsData that has the same fields.
func (d *Decoder) OTLPProto(body []byte) error {
	d.otlp.records = 0
	return unreadable("the OTLP request", eachField(alias.String(body), field1, d.otlpResource))
}

// OTLPJSON is OTLPProto for OTLP's JSON form.
func (d *Decoder) OTLPJSON(body []byte) error {
	if err := d.transcode(body, otlpSchema); err != nil {
		return unreadable("the OTLP request", err)
	}
	return d.OTLPProto(d.message)
}

// eachField visits the length-delimited fields that have a tag.
func eachField(message string, tag uint64, visit func(string) error) error {
	f := pbscan.New(message)
	for f.Next() {
		if f.Tag == tag {
			if err := visit(f.Text); err != nil {
				return err
			}
		}
	}
	return f.Err()
}

// isStreamAttribute reports whether a resource attribute becomes a stream label.
func isStreamAttribute(name string) bool {
	switch name {
	case "service.name", "service.namespace", "service.instance.id",
		"deployment.environment", "deployment.environment.name",
		"cloud.region", "cloud.availability_zone", "container.name",
		"k8s.cluster.name", "k8s.namespace.name", "k8s.pod.name", "k8s.container.name",
		"k8s.replicaset.name", "k8s.deployment.name", "k8s.statefulset.name",
		"k8s.daemonset.name", "k8s.cronjob.name", "k8s.job.name":
		return true
	}
	return false
}

func (d *Decoder) otlpResource(message string) error {
	o := &d.otlp
	o.resource.reset()
	err := eachField(message, field1, func(resource string) error {
		return eachField(resource, field1, func(attribute string) error {
			name, value, err := readPair(attribute)
			if err != nil || !isStreamAttribute(name) {
				return o.addAttribute(&o.resource, attribute)
			}
			text, err := o.text(&d.names, value)
			d.names.addLabel(name, text)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("the resource of record %d: %w", o.records+1, err)
	}
	d.openStream()
	shared := o.resource.encode("")
	return eachField(message, field2, func(scope string) error { return d.otlpScope(scope, shared) })
}

func (d *Decoder) otlpScope(message string, resource labels.Set) error {
	o := &d.otlp
	o.scope.reset()
	if err := eachField(message, field1, o.readScope); err != nil {
		return fmt.Errorf("the scope of record %d: %w", o.records+1, err)
	}
	if o.resource.overflowed() || o.scope.overflowed() {
		return errFieldsTooLarge
	}
	o.inherited = inheritance{o.scope.encode(resource).Bytes(), o.scope.clues.or(o.resource.clues)}
	if err := d.spend(len(o.inherited.metadata)); err != nil {
		return err
	}
	return eachField(message, field2, func(record string) error {
		o.records++
		if err := d.otlpRecord(record); err != nil {
			return d.refuse(err, "record %d", o.records)
		}
		return nil
	})
}

func (o *otlpScratch) readScope(message string) error {
	f := pbscan.New(message)
	for f.Next() {
		switch f.Tag {
		case field1:
			o.scope.addKnown("scope_name", f.Text)
		case field2:
			o.scope.addKnown("scope_version", f.Text)
		case field3:
			if err := o.addAttribute(&o.scope, f.Text); err != nil {
				return err
			}
		case 4<<3 | pbscan.Varint:
			o.scope.addNumber("scope_dropped_attributes_count", f.Uint)
		}
	}
	return f.Err()
}

func (d *Decoder) otlpRecord(message string) (err error) {
	m := &d.metadata
	m.reset()
	e := draft{inherited: &d.otlp.inherited}
	var time, observed uint64
	f := pbscan.New(message)
	for err == nil && f.Next() {
		switch f.Tag {
		case 1<<3 | pbscan.Fixed64:
			time = f.Uint
		case 11<<3 | pbscan.Fixed64:
			observed = f.Uint
		case field5:
			e.line, err = d.otlp.text(m, f.Text)
		case field6:
			err = d.otlp.addAttribute(m, f.Text)
		default:
			m.addRecordField(&f)
		}
	}
	if err == nil {
		err = f.Err()
	}
	if err != nil {
		return err
	}
	if time == 0 {
		time = observed
	} else {
		m.addNumber("observed_timestamp", observed)
	}
	if e.time, err = stamp.Nanos(int64(time/1e9), int64(time%1e9)); err != nil {
		return fault.Invalid.Errorf("the time %d %w", time, err)
	}
	e.dated = time != 0
	return d.emit(e)
}

func (f *fields) addRecordField(field *pbscan.Scanner) {
	switch field.Tag {
	case 2<<3 | pbscan.Varint:
		f.addNumber(severityNumber, field.Uint)
	case field3:
		f.addKnown("severity_text", field.Text)
	case 7<<3 | pbscan.Varint:
		f.addNumber("dropped_attributes_count", field.Uint)
	case 8<<3 | pbscan.Fixed32:
		f.addNumber("flags", field.Uint)
	case 9<<3 | pbscan.Bytes:
		f.addID("trace_id", field.Text)
	case 10<<3 | pbscan.Bytes:
		f.addID("span_id", field.Text)
	case 12<<3 | pbscan.Bytes:
		f.addKnown("event_name", field.Text)
	}
}

func (f *fields) addNumber(name string, n uint64) {
	if n != 0 {
		f.addKnown(name, f.keep(strconv.AppendInt(f.arena, int64(n), 10)))
	}
}

func (f *fields) addID(name, id string) {
	if strings.TrimLeft(id, "\x00") != "" {
		f.addKnown(name, f.keep(hex.AppendEncode(f.arena, alias.Bytes(id))))
	}
}
