package promtail

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kerflog/kerf/internal/spelling"
)

// inert gives, by the end of their paths, the settings that cannot change which
// lines arrive or how, and why they are not needed.
var inert = map[string]string{
	"server.grpc_listen_port":       "the agent serves no gRPC",
	"server.grpc_listen_address":    "the agent serves no gRPC",
	"server.log_level":              "use --log-level",
	"server.log_format":             "use --log-format",
	"positions.sync_period":         "positions are saved with every batch",
	"positions.ignore_invalid_yaml": "damaged positions never block the start",
	"clients[].name":                "there is one client",
	"clients[].backoff_config":      "a batch is retried until it is taken",
	"client.backoff_config":         "a batch is retried until it is taken",
	"target_config.sync_period":     "the search for files paces itself",
	"tracing":                       "the agent sends no traces",
	"file_watch_config":             "polling paces itself",
	"decompression.enabled":         "gzip files are recognised by their content",
	"decompression.initial_delay":   "a gzip file that is still being written is waited for",
	"match.pipeline_name":           "stages have no metrics of their own",
	"drop.drop_counter_reason":      "stages have no metrics of their own",
	"match.drop_counter_reason":     "stages have no metrics of their own",
}

// An audit compares a YAML tree with the type that it is read into. The
// decoder's strict mode could only refuse a key, and names Go types in doing so.
type audit struct {
	unsupported, notes []string
	seen               map[*yaml.Node]bool // anchors, each of which is audited once
}

func (a *audit) walk(node *yaml.Node, t reflect.Type, path string) {
	if node.Kind == yaml.AliasNode {
		if a.seen[node.Alias] {
			return
		}
		node, a.seen[node.Alias] = node.Alias, true
	}
	if t.Kind() == reflect.Pointer {
		// "- cri:" means the stage with no settings, not no stage.
		if t = t.Elem(); t.Kind() == reflect.Struct && node.Tag == "!!null" {
			node.Kind, node.Tag, node.Value = yaml.MappingNode, "!!map", ""
		}
	}
	switch {
	case node.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
		for _, item := range node.Content {
			a.walk(item, t.Elem(), path+"[]")
		}
	case node.Kind == yaml.MappingNode && t.Kind() == reflect.Struct:
		fields := fieldsOf(t)
		for pair := range slices.Chunk(node.Content, 2) {
			a.setting(pair[0], pair[1], t, fields, path)
		}
	}
}

func (a *audit) setting(key, value *yaml.Node, parent reflect.Type, fields map[string]reflect.Type, path string) {
	if key.Tag == "!!merge" {
		if a.walk(value, parent, path); value.Kind == yaml.SequenceNode {
			for _, item := range value.Content {
				a.walk(item, parent, path)
			}
		}
		return
	}
	path = strings.TrimPrefix(path+"."+key.Value, ".")
	if t, ok := fields[key.Value]; ok {
		a.walk(value, t, path)
		return
	}
	place := fmt.Sprintf("line %d: %s", key.Line, path)
	for ending, reason := range inert {
		if strings.HasSuffix("."+path, "."+ending) {
			a.notes = append(a.notes, place+": "+reason)
			return
		}
	}
	switch {
	case strings.HasSuffix(path, "decompression.format") && value.Value == "gz":
	case key.Value == "decompression" || key.Value == "target_config":
		a.walk(value, reflect.TypeFor[struct{}](), path)
	default:
		if nearest, ok := spelling.Nearest(key.Value, slices.Sorted(maps.Keys(fields))); ok {
			place += " (did you mean " + nearest + "?)"
		}
		a.unsupported = append(a.unsupported, place)
	}
}

// fieldsOf returns a struct's fields by their YAML names.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name := field.Tag.Get("yaml"); name == ",inline" {
			maps.Copy(fields, fieldsOf(field.Type))
		} else if name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}
