package spec

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/recod/recod/internal/suggest"
)

var (
	variableReference = regexp.MustCompile(`\$?\$\{[^}]*\}`)
	variableName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Lookup returns the value of an environment variable, or why it has none. option names where the variable is used, by the keys that
// lead there, as in scenes.home.steps.score.
type Lookup func(option, name string) (string, error)

// ExpandEnv replaces ${VAR} and ${VAR:-default} in n and every value below n. option names n. It works on the parsed tree, so a
// variable's text is never parsed as YAML.
func (n *Node) ExpandEnv(option string, lookup Lookup) {
	for _, item := range n.items {
		item.ExpandEnv(option, lookup)
	}
	for _, pair := range n.pairs {
		pair.Value.ExpandEnv(option+"."+pair.Key.text, lookup)
	}
	if n.kind != scalar || !strings.Contains(n.text, "${") {
		return
	}
	n.text = variableReference.ReplaceAllStringFunc(n.text, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		name, fallback, hasFallback := strings.Cut(written[2:len(written)-1], ":-")
		text, err := lookup(option, name)
		switch {
		case !variableName.MatchString(name):
			n.report(fmt.Sprintf("%q is not the name of an environment variable", name),
				"a key's placeholder has no $; write $${ for a literal ${")
			n.kind = broken
		case text == "" && hasFallback:
			return fallback
		case err != nil:
			n.report(suggest.Split(err))
			n.kind = broken
		}
		return text
	})
}
