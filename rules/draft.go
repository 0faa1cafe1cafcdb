package rules

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// borrowFrom gives a draft the stores and plugins of the running rules, and refuses the draft's own operator sections.
// A draft arrives over HTTP, so it must not be able to name a server, a URL or a program, as those sections do.
func (l *loader) borrowFrom(live *plan.Plan, merged map[string][]spec.Pair) {
	for _, section := range plan.OperatorSections {
		for _, pair := range merged[section] {
			pair.Key.ReportError("a draft cannot declare "+section, "remove the section; a draft inherits it from the running rules")
		}
		delete(merged, section)
	}
	l.stores = map[string]*store.Declaration{}
	for _, s := range live.Stores {
		l.stores[s.Name] = s
	}
	for name, p := range live.Plugins {
		l.plugins[name] = l.catalog.Plugins.Borrow(p)
	}
}
