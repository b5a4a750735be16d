package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Each script hands the words up to the cursor to `kerf complete`, so it never
// goes stale, and offers file names when that has nothing to say.
var completionScripts = map[string]string{
	"bash": `_kerf() { COMPREPLY=($(kerf complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)); }
complete -o default -F _kerf kerf
`,
	"zsh": `_kerf() {
  local -a found=(${(f)"$(kerf complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _kerf kerf
`,
	"fish": `function __kerf
  set -l word (commandline -ct)
  kerf complete -- (commandline -opc)[2..] "$word" 2>/dev/null
end
complete -c kerf -n 'count (__kerf) >/dev/null' -f -a '(__kerf)'
`,
}

type completionsCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionsCmd) Run(console *Console) error {
	_, err := io.WriteString(console.Out, completionScripts[c.Shell])
	return err
}

type completeCmd struct {
	Words []string `arg:"" help:"The words after kerf, ending with the one to complete."`
}

func (c *completeCmd) Run(parsed *kong.Context, console *Console) error {
	done, word := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	for _, candidate := range candidates(parsed.Model.Node, done, word) {
		if strings.HasPrefix(candidate, word) {
			if _, err := fmt.Fprintln(console.Out, candidate); err != nil {
				return err
			}
		}
	}
	return nil
}

// candidates returns what could follow the finished words.
func candidates(node *kong.Node, done []string, word string) (found []string) {
	previous := ""
	for _, previous = range done {
		if i := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == previous }); i >= 0 {
			node = node.Children[i]
		}
	}
	for _, flag := range slices.Concat(node.AllFlags(true)...) {
		if !flag.IsBool() && (previous == "--"+flag.Name || previous == "-"+string(flag.Short)) {
			return choices(flag.Value)
		}
		if strings.HasPrefix(word, "-") {
			found = append(found, "--"+flag.Name)
		}
	}
	for _, child := range node.Children {
		if !child.Hidden {
			found = append(found, child.Name)
		}
	}
	for _, argument := range node.Positional {
		found = append(found, choices(argument)...)
	}
	return found
}

func choices(v *kong.Value) []string {
	if v.Enum == "" {
		return nil
	}
	return v.EnumSlice()
}
