package rules

import (
	"cmp"
	"fmt"
	"hash"
	"regexp"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/spec"
)

// loadPlugins starts the plugins, because only a running plugin can describe its options, inputs and outputs. It writes the
// digests of the plugins' files to digest.
func (l *loader) loadPlugins(plugins []spec.Pair, digest hash.Hash) {
	for _, pair := range plugins {
		name := pair.Key.Name()
		l.plugins[name] = nil
		d := host.Declare(name, pair.Value, l.catalog.Runtimes)
		if d == nil || l.catalog.Plugins == nil {
			continue
		}
		p, err := l.catalog.Plugins.Open(d)
		if err != nil {
			message, hint := suggest.Split(err)
			hint = cmp.Or(hint, "'recod plugin inspect FILE' tests a plugin without the rules")
			pair.Value.Get(d.Key).RelayError(fmt.Sprintf("the plugin %s cannot be used: %s", name, message), hint)
			continue
		}
		l.plugins[name] = p
		_, _ = fmt.Fprint(digest, p.Digests)
	}
}

// Plugin implements [plan.StageBuilder].
func (s *stageBuilder) Plugin(n *spec.Node) (p *host.Plugin, scene string) {
	if known := sortedKeys(s.scene.plugins); n.Choice("plugin", known...) >= 0 {
		p = s.scene.plugins[n.String()]
		s.defaultName = n.String()
	}
	if p == nil {
		s.scene.hasUnknownMembers = true
	}
	return p, s.scene.Name
}

// leadingName matches an identifier at the start of a text, and the dot or parenthesis that follows, if any.
var leadingName = regexp.MustCompile(`^([\pL_][\pL\pN_]*)([.(]?)`)

// WarnIfExpression implements [plan.StageBuilder].
func (s *stageBuilder) WarnIfExpression(n *spec.Node) {
	text, plain := n.Scalar()
	match := leadingName.FindStringSubmatch(text)
	if match == nil || !plain {
		return
	}
	name, next := match[1], match[2]
	isSource := s.scene.sources[name] != nil
	isCall := next == "("
	isMember := next == "." && (name == "params" || name == "item" || isSource)
	if isCall || isMember || isSource && name == text {
		n.WarnAt(0, "this looks like an expression, but it is passed as literal text",
			`a value that depends on the request needs an input with "once: true"; if the text is meant, put it in quotes`)
	}
}
