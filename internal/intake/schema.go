package intake

// A schema maps the JSON form of a protobuf message to its wire form.
//
// OTLP and Connect requests in JSON are rewritten as protobuf, so that what a
// request means is written once, and members may come in any order. protojson
// is several times slower, takes OTLP's hex ids for base64, and refuses text
// that is not UTF-8.
type schema struct{ fields []schemaField }

type schemaField struct {
	name   string // in lowerCamelCase; the snake_case name works too
	number uint64
	kind   fieldKind
	of     *schema
}

type fieldKind uint8

const (
	asText fieldKind = iota
	asHex
	asBase64
	asVarint
	asBool
	asSeverity
	asFixed32
	asFixed64
	asDouble
	asTimestamp
	asMap
	asMessage
	asList
)

// Each level of an OTLP value takes up to three messages.
const maxMessageDepth = 3*maxValueDepth + 10

var pushSchema = &schema{[]schemaField{
	{"streams", 1, asList, &schema{[]schemaField{
		{"labels", 1, asMap, nil},
		{"entries", 2, asList, &schema{[]schemaField{
			{"time", 1, asTimestamp, nil}, {"line", 2, asText, nil}, {"lineBytes", 3, asBase64, nil}, {"metadata", 4, asMap, nil},
		}}},
	}}},
	{"idempotencyKey", 2, asText, nil},
}}

var otlpSchema = func() *schema {
	value := new(schema)
	pair := &schema{[]schemaField{{"key", 1, asText, nil}, {"value", 2, asMessage, value}}}
	value.fields = []schemaField{
		{"stringValue", 1, asText, nil}, {"boolValue", 2, asBool, nil}, {"intValue", 3, asVarint, nil},
		{"doubleValue", 4, asDouble, nil}, {"bytesValue", 7, asBase64, nil},
		{"arrayValue", 5, asMessage, &schema{[]schemaField{{"values", 1, asList, value}}}},
		{"kvlistValue", 6, asMessage, &schema{[]schemaField{{"values", 1, asList, pair}}}},
	}
	record := &schema{[]schemaField{
		{"timeUnixNano", 1, asFixed64, nil}, {"body", 5, asMessage, value}, {"attributes", 6, asList, pair},
		{"observedTimeUnixNano", 11, asFixed64, nil}, {"severityNumber", 2, asSeverity, nil}, {"severityText", 3, asText, nil},
		{"traceId", 9, asHex, nil}, {"spanId", 10, asHex, nil}, {"flags", 8, asFixed32, nil},
		{"droppedAttributesCount", 7, asVarint, nil}, {"eventName", 12, asText, nil},
	}}
	scope := &schema{[]schemaField{
		{"name", 1, asText, nil}, {"version", 2, asText, nil}, {"attributes", 3, asList, pair}, {"droppedAttributesCount", 4, asVarint, nil},
	}}
	return &schema{[]schemaField{{"resourceLogs", 1, asList, &schema{[]schemaField{
		{"resource", 1, asMessage, &schema{[]schemaField{{"attributes", 1, asList, pair}}}},
		{"scopeLogs", 2, asList, &schema{[]schemaField{{"scope", 1, asMessage, scope}, {"logRecords", 2, asList, record}}}},
	}}}}}
}()

// find returns the field that a key names, or nil.
func (s *schema) find(key string) *schemaField {
	for i := range s.fields {
		if s.fields[i].name == key {
			return &s.fields[i]
		}
	}
	for i := range s.fields {
		if spellsLoosely(key, s.fields[i].name) {
			return &s.fields[i]
		}
	}
	return nil
}

// spellsLoosely reports whether key is name, but for underscores and letter case.
func spellsLoosely(key, name string) bool {
	for i := range len(key) {
		if key[i] == '_' {
			continue
		}
		if name == "" || key[i]|0x20 != name[0]|0x20 {
			return false
		}
		name = name[1:]
	}
	return name == ""
}
