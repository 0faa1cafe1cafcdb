package rules

import "github.com/recod/recod/rules/spec"

var defaultOptions = []spec.Option{
	{Name: "tiers", Doc: "the tiers of every source that declares none: a list of tiers, or the name of such a list"},
	{Name: "never", Is: spec.ListOf(spec.Expression), Doc: "ids, or lists of ids, that no scene may serve, in addition to each scene's own `never`"},
	{Name: "only", Is: spec.ListOf(spec.Expression), Doc: "conditions that every served item must meet, in addition to each scene's own `only`"},
}

func (l *loader) loadDefaults(pairs []spec.Pair) {
	l.defaults = spec.Joined(pairs).Options(defaultOptions...)
	refuseNoValue(l.defaults, "never", "only")
}
