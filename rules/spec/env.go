package spec

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	variableReference = regexp.MustCompile(`\$?\$\{[^}]*\}`)
	variableName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// ExpandEnv replaces ${VAR} and ${VAR:-default} in n and every value below n. It works on the parsed tree, so a
// variable's text is never parsed as YAML. If lookup is nil, as for a draft, every reference must have a default.
func (n *Node) ExpandEnv(lookup func(name string) (string, bool)) {
	for _, item := range n.items {
		item.ExpandEnv(lookup)
	}
	for _, pair := range n.pairs {
		pair.Value.ExpandEnv(lookup)
	}
	if n.kind != scalar || !strings.Contains(n.text, "${") {
		return
	}
	n.text = variableReference.ReplaceAllStringFunc(n.text, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		name, fallback, hasFallback := strings.Cut(written[2:len(written)-1], ":-")
		var text string
		var isSet bool
		if lookup != nil {
			text, isSet = lookup(name)
		}
		switch {
		case !variableName.MatchString(name):
			n.report(fmt.Sprintf("%q is not the name of an environment variable", name),
				"a key's placeholder has no $; write $${ for a literal ${")
			n.kind = broken
		case text == "" && hasFallback:
			return fallback
		case lookup == nil:
			n.report("a draft cannot read the environment", fmt.Sprintf("write the value, or ${%s:-DEFAULT}", name))
			n.kind = broken
		case !isSet:
			n.report(fmt.Sprintf("the environment variable %s is not set", name),
				fmt.Sprintf("set it, or write ${%s:-DEFAULT}", name))
			n.kind = broken
		}
		return text
	})
}
