package scan

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
)

// AddStats adds the work in more, which may be nil, to total. Stages add up by
// position, and a column is named once.
func AddStats(total, more *scanv1.Stats) {
	if more == nil {
		return
	}
	addCounters(total.ProtoReflect(), more.ProtoReflect())
	for i, stage := range more.GetStages() {
		if i == len(total.Stages) {
			total.Stages = append(total.Stages, new(scanv1.StageStats))
		}
		addCounters(total.Stages[i].ProtoReflect(), stage.ProtoReflect())
	}
	total.Columns = append(total.Columns, more.GetColumns()...)
	slices.SortFunc(total.Columns, bytes.Compare)
	total.Columns = slices.CompactFunc(total.Columns, bytes.Equal)
}

// addCounters goes by the descriptor, so that a new counter cannot be forgotten.
func addCounters(total, more protoreflect.Message) {
	more.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Kind() == protoreflect.Int64Kind && !field.IsList() {
			total.Set(field, protoreflect.ValueOfInt64(total.Get(field).Int()+value.Int()))
		}
		return true
	})
}
