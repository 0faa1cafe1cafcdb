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

// loadPlugins starts the plugins, since only they can say what they take and give, and writes what
// their files hold to digest.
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
			hint = cmp.Or(hint, "'recod plugin inspect FILE' tries a plugin by itself")
			pair.Value.Get(d.Key).Mistake(fmt.Sprintf("the plugin %s cannot be used: %s", name, message), hint)
			continue
		}
		l.plugins[name] = p
		_, _ = fmt.Fprint(digest, p.Digests)
	}
}

func (s *stageBuilder) Plugin(n *spec.Node) (p *host.Plugin, scene string) {
	if known := names(s.scene.plugins); n.Choice("plugin", known...) >= 0 {
		p = s.scene.plugins[n.String()]
		s.defaultName = n.String()
	}
	s.scene.unsure = s.scene.unsure || p == nil
	return p, s.scene.Name
}

var firstName = regexp.MustCompile(`^([\pL_][\pL\pN_]*)([.(]?)`)

func (s *stageBuilder) Literal(n *spec.Node) {
	text, plain := n.Scalar()
	match := firstName.FindStringSubmatch(text)
	if match == nil || !plain {
		return
	}
	name, next := match[1], match[2]
	if next == "(" || next == "." && (name == "params" || name == "item") || s.scene.sources[name] != nil && (next == "." || name == text) {
		n.WarnAt(0, "this looks like an expression, but it is taken as it is written",
			`a value that depends on the request needs an input with "once: true"; if the text is meant, put it in quotes`)
	}
}
