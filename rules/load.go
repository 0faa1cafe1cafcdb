// Package rules reads rule files, checks them, and compiles them to a plan. It talks to no store.
//
// The compiler reports each error on the YAML node that has the error, and carries on, so that one run finds every error.
// Its code must therefore cope with parts that failed to compile, such as a nil expression or a source with no Schema.
// A nil node stands for a key that the rules leave out, and reporting an error on a nil node does nothing. So
// o["weight"].ReportError(...) means "it is an error to have a weight here".
//
// Programs that embed recod need only [Problems], which package engine returns for rules that have errors.
package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"os"
	"slices"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// loader compiles one rule set. Its plan is usable only if no error has been reported.
type loader struct {
	catalog plan.Catalog
	plan    *plan.Plan

	stores       map[string]*store.Declaration
	defaults     spec.Options
	namedTiers   map[string]*tiers
	defaultTiers *tiers // nil if the rules need default tiers and have none
	blooms       map[string]*plan.Bloom
	sources      map[string]*declaration
	compiling    []string                // the sources being compiled, each waiting for the next
	plugins      map[string]*host.Plugin // the value is nil for a plugin that is not running
	models       map[string]*modelDeclaration
	stepLists    map[string]*stepList
	rowScenes    []rowScene
	draftSteps   int  // the number of steps so far in all scenes, with `use` expanded
	isEdited     bool // the files are a draft, and at least one differs from the running rules
}

// Load checks the files and compiles them to a plan. If the rules have errors, err is a [Problems] that lists them all.
func Load(files []File, catalog plan.Catalog) (p *plan.Plan, warnings Problems, err error) {
	defer func() {
		if cause := recover(); cause != nil { // An edit to the rules must not crash a running daemon.
			p = nil
			err = fmt.Errorf("these rules could not be checked, which is a bug in recod: %v", cause)
		}
	}()
	var report spec.Report
	digest := sha256.New()
	l := &loader{catalog: catalog, plan: &plan.Plan{Environment: map[plan.VariableUse]string{}}, plugins: map[string]*host.Plugin{}}
	l.isEdited = catalog.DraftOf != nil && slices.ContainsFunc(files, func(f File) bool { return !catalog.Unedited[f.Path] })
	report.LoadFile = l.fileLoader(digest)
	// Stop if a file cannot be parsed. Otherwise, each use of a name that the file defines would be a false error.
	if merged, ok := l.merge(files, &report, digest); ok {
		// Each section can refer to the sections that are loaded before it.
		l.loadParams(merged["params"])
		if catalog.DraftOf != nil {
			l.borrowFrom(catalog.DraftOf, merged)
		} else {
			l.loadStores(merged["stores"])
		}
		l.loadDefaults(merged["defaults"])
		l.loadTiers(merged["tiers"])
		l.loadBlooms(merged["blooms"])
		l.loadSources(merged["sources"], merged["experiments"])
		l.loadRecipes()
		if catalog.DraftOf != nil {
			l.loadDraftsJournal(catalog.DraftOf, merged["journal"])
		} else {
			l.loadJournal(merged["journal"])
		}
		l.loadEvents(merged["events"])
		l.loadInputs(merged["inputs"])
		l.loadGoals()
		l.loadPlugins(merged["plugins"], digest)
		l.loadModels(merged["models"])
		l.loadScenes(merged["scenes"], merged["steps"])
		l.finishModels()
		l.loadTests(merged["tests"])
		l.loadMonitors(merged["monitors"])
		l.loadAlarms(merged["alarms"])
	}
	var errs Problems
	for _, problem := range withoutSecrets(report.Problems(), files, catalog) {
		if problem.Warning {
			warnings = append(warnings, problem)
		} else {
			errs = append(errs, problem)
		}
	}
	if len(errs) > 0 {
		return nil, warnings, errs
	}
	for _, name := range sortedKeys(l.stores) {
		l.plan.Stores = append(l.plan.Stores, l.stores[name])
	}
	markBuildOutputs(l.plan)
	l.plan.Plugins = l.plugins
	l.plan.Digest = hex.EncodeToString(digest.Sum(nil)[:4])
	return l.plan, warnings, nil
}

// merge parses the files, and joins their top-level maps section by section. It writes the files' contents to digest.
// ok is false if a file is not valid YAML.
func (l *loader) merge(files []File, report *spec.Report, digest hash.Hash) (merged map[string][]spec.Pair, ok bool) {
	merged = map[string][]spec.Pair{}
	ok = true
	type qualifiedName struct{ section, name string }
	definedAt := map[qualifiedName]*spec.Node{}
	for _, file := range files {
		_, _ = fmt.Fprintf(digest, "%d:%s", len(file.Data), file.Data)
		documents, parsed := spec.Parse(file.Path, file.Data, report)
		if !parsed {
			ok = false
			continue
		}
		for _, document := range documents {
			options := document.Options(sections(l.catalog)...)
			for _, section := range slices.Sorted(maps.Keys(options)) {
				if l.catalog.Unedited[file.Path] && slices.Contains(plan.OperatorSections, section) {
					continue
				}
				options[section].ExpandEnv(section, l.environment(section, digest))
				if merged[section] == nil {
					merged[section] = []spec.Pair{} // An empty section differs from an absent one: `journal: {}` starts the journal.
				}
				for _, pair := range options[section].Pairs() {
					name := qualifiedName{section, pair.Key.String()}
					if earlier := definedAt[name]; earlier != nil {
						pair.Key.DefinedTwice(earlier)
						continue
					}
					definedAt[name] = pair.Key
					merged[section] = append(merged[section], pair)
				}
			}
		}
	}
	return merged, ok
}

// environment returns the function that looks up the environment variables in one section. The values are written to digest,
// except in the operator sections, where they may differ between nodes that have the same rules.
func (l *loader) environment(section string, digest hash.Hash) spec.Lookup {
	if running := l.catalog.DraftOf; running != nil {
		return draftEnvironment(running)
	}
	return func(option, name string) (string, error) {
		text, isSet := os.LookupEnv(name)
		if !slices.Contains(plan.OperatorSections, section) {
			_, _ = fmt.Fprintf(digest, "%d:%s", len(text), text)
			if isSet {
				l.plan.Environment[plan.VariableUse{Option: option, Name: name}] = text
			}
		}
		if !isSet {
			return "", suggest.Errorf(fmt.Sprintf("set it, or write ${%s:-DEFAULT}", name), "the environment variable %s is not set", name)
		}
		return text, nil
	}
}

// sortedKeys returns the keys of a map, sorted.
func sortedKeys[T any](byName map[string]T) []string { return slices.Sorted(maps.Keys(byName)) }
