package rules

import (
	"slices"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// Form returns that of a rule file, for `recod schema`. It is made of the options that Load reads.
func Form(catalog plan.Catalog) spec.Form { return spec.Object("rule file", sections(catalog)) }

func sections(catalog plan.Catalog) []spec.Option {
	steps := spec.ListOf(spec.Object("step", StepOptions(catalog)))
	tiers := tiersForm(catalog)
	named := func(name, doc string, form spec.Form) spec.Option {
		return spec.Option{Name: name, Is: spec.MapOf(form), Doc: doc}
	}
	return []spec.Option{
		named("params", "what a request may carry", spec.ShortObject("param", paramOptions)),
		named("stores", "where data is kept", storesForm(catalog)),
		named("tiers", "lists of tiers, for sources to name", tiers),
		{Name: "defaults", Is: spec.Object("defaults", withForm(defaultOptions, "tiers", tiers)), Doc: "the tiers of sources that name none, and what holds in every scene"},
		named("blooms", "Bloom filters", spec.Object("Bloom filter", bloomOptions)),
		named("sources", "data that expressions can name", spec.Object("source", withForm(withForm(sourceOptions(), "tiers", tiers), "build", buildForm(catalog)))),
		named("experiments", "splits of the requests between arms", spec.Object("experiment", experimentOptions)),
		named("plugins", "ranking code of your own", pluginsForm(catalog)),
		named("steps", "lists of steps, for scenes to use", steps),
		named("scenes", "the kinds of page", spec.Object("scene", withForm(sceneOptions, "steps", steps))),
		named("events", "what callers can report", spec.Object("event", eventOptions(catalog))),
		named("tests", "requests, with data and what to expect", spec.Object("test", testOptions)),
		named("monitors", "requests that a daemon makes of itself", spec.Object("monitor", monitorOptions)),
		{Name: "alarms", Is: spec.Object("alarms", alarmOptions), Doc: "when a daemon raises an alarm, and whom it tells"},
	}
}

// withForm gives its form to an option for which that depends on the catalog.
func withForm(options []spec.Option, name string, form spec.Form) []spec.Option {
	options = slices.Clone(options)
	options[slices.IndexFunc(options, func(o spec.Option) bool { return o.Name == name })].Is = form
	return options
}

func storesForm(catalog plan.Catalog) (form spec.Form) {
	for _, kind := range catalog.Stores {
		form.Alternatives = append(form.Alternatives, spec.Object(kind.Name+" store", storeOptions(kind)))
	}
	return form
}

func buildForm(catalog plan.Catalog) (form spec.Form) {
	for _, kind := range catalog.Methods {
		form.Alternatives = append(form.Alternatives, spec.ShortObject("method "+kind.Name, methodOptions(kind)))
	}
	return form
}

func pluginsForm(catalog plan.Catalog) (form spec.Form) {
	for _, kind := range catalog.Runtimes {
		form.Alternatives = append(form.Alternatives, spec.Object(kind.Options[0].Name+" plugin", slices.Concat(kind.Options, host.Options)))
	}
	return form
}
