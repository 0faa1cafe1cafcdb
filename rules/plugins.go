package rules

import (
	"errors"
	"fmt"
	"hash"
	"io/fs"

	"github.com/recod/recod/internal/plugin"
	"github.com/recod/recod/internal/spec"
)

// loadPlugins starts the plugins, since only they can say what they take and give, and writes what
// their files hold to digest.
func (l *loader) loadPlugins(plugins []spec.Pair, digest hash.Hash) {
	l.plugins = map[string]*plugin.Plugin{}
	for _, pair := range plugins {
		name := pair.Key.Name()
		l.plugins[name] = nil
		d := plugin.Declare(name, pair.Value, l.catalog.Runtimes)
		if d == nil || l.catalog.Plugins == nil {
			continue
		}
		p, err := l.catalog.Plugins.Open(d)
		if err != nil {
			hint := "'recod plugin inspect FILE' tries a plugin by itself"
			if errors.Is(err, fs.ErrNotExist) {
				hint = "build it first; a path is relative to this file"
			}
			pair.Value.Get(d.Key).Mistake(fmt.Sprintf("the plugin %s cannot be used: %v", name, err), hint)
			continue
		}
		l.plugins[name], l.plan.Plugins = p, append(l.plan.Plugins, p)
		_, _ = fmt.Fprint(digest, p.Digests)
	}
}

func (s *stageBuilder) Plugin(n *spec.Node) *plugin.Plugin {
	var p *plugin.Plugin
	if known := names(s.scene.plugins); n.Choice("plugin", known...) >= 0 {
		p, s.defaultName = s.scene.plugins[n.String()], n.String()
	}
	s.scene.unsure = s.scene.unsure || p == nil
	return p
}
