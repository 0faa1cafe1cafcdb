package rules

import "github.com/recod/recod/rules/spec"

var defaultOptions = []spec.Option{
	{Name: "tiers", Doc: "those of a source that has none, or the name of a list of them"},
	{Name: "never", Is: spec.ListOf(spec.Expression), Doc: "lists of ids that no scene may serve"},
	{Name: "only", Is: spec.ListOf(spec.Expression), Doc: "conditions that every item of every scene meets"},
}

func (l *loader) loadDefaults(pairs []spec.Pair) {
	l.defaults = spec.Joined(pairs).Options(defaultOptions...)
	refuseNoValue(l.defaults, "never", "only")
}
