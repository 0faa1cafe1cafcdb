package rules

import (
	"fmt"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// borrowFrom gives a draft the stores and plugins of the running rules, and refuses the draft's own operator sections.
// A draft arrives over HTTP, so it must not be able to name a server, a URL or a program, as those sections do.
func (l *loader) borrowFrom(live *plan.Plan, merged map[string][]spec.Pair) {
	for _, section := range plan.OperatorSections {
		if section == "journal" { // loadDraftsJournal refuses only the part that names a server.
			continue
		}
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

// draftEnvironment gives a draft each variable only in the options where the running rules use it, so that the same text means the
// same in both. Anywhere else, such as in a page's fields, it could reveal a secret.
func draftEnvironment(live *plan.Plan) spec.Lookup {
	return func(option, name string) (string, error) {
		text, ok := live.Environment[plan.VariableUse{Option: option, Name: name}]
		if !ok {
			hint := fmt.Sprintf("write the value, or ${%s:-DEFAULT}", name)
			return "", suggest.Errorf(hint, "a draft cannot read the environment, except in an option where the running rules use the same variable")
		}
		return text, nil
	}
}
