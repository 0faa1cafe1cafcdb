// Package rules reads rule files, checks them, and compiles them to a plan. It talks to no store.
//
// Programs that embed recod need only Problems, which package engine returns for rules with mistakes.
package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"os"
	"slices"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// loader compiles one rule set. It reports mistakes through the nodes and goes on, so its plan is
// of use only if there were none.
type loader struct {
	catalog plan.Catalog
	plan    *plan.Plan

	stores       map[string]*declaredStore
	defaults     spec.Options
	namedTiers   map[string]*tiers
	defaultTiers *tiers // nil if the rules must give them, and do not
	blooms       map[string]*plan.Bloom
	sources      map[string]*declaration
	compiling    []string                // the sources being compiled, each waiting for the next
	plugins      map[string]*host.Plugin // nil for one that is not running
	stepLists    map[string]*stepList
	draftSteps   int // in all scenes, with use expanded
}

// Load checks and compiles the files. If they have mistakes, the error is a Problems.
func Load(files []File, catalog plan.Catalog) (p *plan.Plan, warnings Problems, err error) {
	defer func() {
		if cause := recover(); cause != nil { // an edit must not end a running daemon
			p = nil
			err = fmt.Errorf("these rules could not be checked, which is a bug in recod: %v", cause)
		}
	}()
	var report spec.Report
	digest := sha256.New()
	l := &loader{catalog: catalog, plan: &plan.Plan{}, plugins: map[string]*host.Plugin{}}
	report.LoadFile = l.fileLoader(digest)
	// A file that cannot be parsed would make every name it defines look like a mistake in the others.
	if merged, ok := l.merge(files, &report, digest); ok {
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
		l.loadEvents(merged["events"])
		l.loadPlugins(merged["plugins"], digest)
		l.loadScenes(merged["scenes"], merged["steps"])
		l.loadTests(merged["tests"])
		l.loadMonitors(merged["monitors"])
		l.loadAlarms(merged["alarms"])
	}
	var mistakes Problems
	for _, problem := range report.Problems() {
		if problem.Warning {
			warnings = append(warnings, problem)
		} else {
			mistakes = append(mistakes, problem)
		}
	}
	if len(mistakes) > 0 {
		return nil, warnings, mistakes
	}
	for _, name := range names(l.stores) {
		l.plan.Stores = append(l.plan.Stores, l.stores[name].Declaration)
	}
	l.plan.Plugins = l.plugins
	l.plan.Digest = hex.EncodeToString(digest.Sum(nil)[:4])
	return l.plan, warnings, nil
}

// merge joins the files' top-level maps, section by section, and writes what they say to digest.
func (l *loader) merge(files []File, report *spec.Report, digest hash.Hash) (merged map[string][]spec.Pair, ok bool) {
	merged = map[string][]spec.Pair{}
	ok = true
	first := map[[2]string]*spec.Node{}
	for _, file := range files {
		_, _ = fmt.Fprintf(digest, "%d:%s", len(file.Data), file.Data)
		documents, parsed := spec.Parse(file.Path, file.Data, report)
		ok = ok && parsed
		if !parsed {
			continue
		}
		for _, document := range documents {
			options := document.Options(sections(l.catalog)...)
			for _, section := range slices.Sorted(maps.Keys(options)) {
				options[section].ExpandEnv(l.environment(section, digest))
				for _, pair := range options[section].Pairs() {
					name := [2]string{section, pair.Key.String()}
					if earlier := first[name]; earlier != nil {
						pair.Key.DefinedTwice(earlier)
						continue
					}
					first[name] = pair.Key
					merged[section] = append(merged[section], pair)
				}
			}
		}
	}
	return merged, ok
}

// environment returns what looks up a section's variables, or nil for a draft, which has none.
func (l *loader) environment(section string, digest hash.Hash) func(name string) (string, bool) {
	if l.catalog.DraftOf != nil {
		return nil
	}
	return func(name string) (string, bool) {
		text, isSet := os.LookupEnv(name)
		if !slices.Contains(plan.OperatorSections, section) {
			_, _ = fmt.Fprintf(digest, "%d:%s", len(text), text)
		}
		return text, isSet
	}
}

func names[T any](byName map[string]T) []string { return slices.Sorted(maps.Keys(byName)) }
