package rules

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// borrowFrom gives a draft the stores and plugins of the running rules, in place of any of its own.
// These are the only sections that name a file, a server, a URL or a program.
func (l *loader) borrowFrom(live *plan.Plan, merged map[string][]spec.Pair) {
	for _, section := range plan.OperatorSections {
		for _, pair := range merged[section] {
			pair.Key.Mistake("a draft cannot declare "+section, "it has those of the running rules")
		}
		delete(merged, section)
	}
	l.stores = map[string]*declaredStore{}
	for _, s := range live.Stores {
		l.stores[s.Name] = &declaredStore{s, l.kindOf(s)}
	}
	for name, p := range live.Plugins {
		l.plugins[name] = l.catalog.Plugins.Borrow(p)
	}
}
