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
		named("params", "the values that a request may carry, such as the user's id", spec.ShortObject("param", paramOptions)),
		named("stores", "the caches and databases that hold the data", storesForm(catalog)),
		named("tiers", "named lists of tiers, which a source can use by name", tiers),
		{Name: "defaults", Is: spec.Object("defaults", withForm(defaultOptions, "tiers", tiers)), Doc: "default tiers for all sources, and block lists and conditions for all scenes"},
		named("blooms", "Bloom filters, which save reads of keys that do not exist", spec.Object("Bloom filter", bloomOptions)),
		named("sources", "the data that expressions can use, by name", spec.Object("source", withForm(withForm(sourceOptions(), "tiers", tiers), "build", buildForm(catalog)))),
		named("experiments", "A/B tests, each of which splits the users between its arms", spec.Object("experiment", experimentOptions)),
		named("plugins", "ranking code of your own", pluginsForm(catalog)),
		named("models", "learned rankers, which a scene can run with the step model", spec.Object("model", modelOptions)),
		named("steps", "named lists of steps, which a scene can run with use", steps),
		named("scenes", "the kinds of page that recod serves, such as a home page", spec.Object("scene", withForm(sceneOptions, "steps", steps))),
		named("events", "the live events that callers can send, such as a watch", eventForm(catalog)),
		named("inputs", "the queues from which the daemon takes events, such as a Kafka topic", inputsForm(catalog)),
		{Name: "journal", Is: spec.Object("journal", journalOptions), Doc: "turns on the journal, which records every page and every event in the data directory or a Kafka topic"},
		named("tests", "the cases that recod test runs: each has a request, its data and the expected page", spec.Object("test", testOptions)),
		named("monitors", "requests that each daemon sends to itself regularly, to check its health", spec.Object("monitor", monitorOptions)),
		{Name: "alarms", Is: spec.Object("alarms", alarmOptions), Doc: "when a daemon raises an alarm, and where it sends the alarm"},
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
