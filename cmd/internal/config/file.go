// Package config makes a command's flags settable three ways, in this order of
// precedence: the command line, KERF_* variables, and one YAML file. The flags'
// struct tags are the only list of settings, and the reference page is made from them.
package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/kerflog/kerf/internal/spelling"
)

// FileFlag is the flag that names the YAML file.
const FileFlag = "config"

// Environment gives each flag of the named command its variable.
func Environment(command string) kong.Option {
	return kong.PostBuild(func(k *kong.Kong) error {
		for _, node := range k.Model.Children {
			if node.Name != command {
				continue
			}
			for _, flag := range node.Flags {
				flag.Envs = []string{"KERF_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}
				flag.Tag.Envs = flag.Envs
			}
		}
		return nil
	})
}

// LoadFile reads the file that the selected command's FileFlag names, if any,
// as a source of its other flags. Call it from the command's BeforeResolve.
func LoadFile(ctx *kong.Context) error {
	flags := map[string]*kong.Flag{}
	for _, flag := range ctx.Selected().Flags {
		flags[flag.Name] = flag
	}
	path, _ := ctx.FlagValue(flags[FileFlag]).(string)
	if path == "" {
		return nil
	}
	delete(flags, FileFlag)
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	values, err := decode(f, flags)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		// Kong would let the file win over the environment.
		if slices.ContainsFunc(flag.Envs, isSet) {
			return nil, nil
		}
		return values[flag.Name], nil
	}))
	return nil
}

func isSet(variable string) bool {
	_, ok := os.LookupEnv(variable)
	return ok
}

// decode returns the file's values by flag name, each checked against its flag.
func decode(r io.Reader, flags map[string]*kong.Flag) (map[string]any, error) {
	root, err := readMapping(r)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for pair := range slices.Chunk(root, 2) {
		key, name := pair[0], strings.ReplaceAll(pair[0].Value, "_", "-")
		flag := flags[name]
		if flag == nil {
			return nil, unknownKey(key, name, flags)
		}
		if _, twice := values[name]; twice {
			return nil, fmt.Errorf("line %d: %s is set twice", key.Line, name)
		}
		if values[name], err = decodeValue(pair[1], flag); err != nil {
			return nil, fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return values, nil
}

// readMapping returns the keys and values, in turn, of the file's one document.
func readMapping(r io.Reader) ([]*yaml.Node, error) {
	var found []*yaml.Node
	for decoder := yaml.NewDecoder(r); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected settings as `name: value`", root.Line)
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document begins; keep the settings in one", root.Line)
		default:
			found = root.Content
		}
	}
}

func unknownKey(key *yaml.Node, name string, flags map[string]*kong.Flag) error {
	hint := "`kerf serve --help` lists them"
	if near, ok := spelling.Nearest(name, slices.Sorted(maps.Keys(flags))); ok {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Errorf("line %d: there is no setting %q: %s", key.Line, key.Value, hint)
}

// decodeValue keeps scalars as text, so that they mean what they would on the
// command line and not what YAML's own types make of them.
func decodeValue(node *yaml.Node, flag *kong.Flag) (any, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	var value any
	switch {
	case node.Tag == "!!null":
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		value = node.Value
	case node.Kind == yaml.SequenceNode && flag.IsSlice(), node.Kind == yaml.MappingNode && flag.IsMap():
		if err := node.Decode(&value); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("%s takes a plain value", flag.Name)
	}
	return value, flag.Parse(kong.Scan().PushTyped(value, kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
}
