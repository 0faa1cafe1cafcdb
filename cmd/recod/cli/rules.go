package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// loadRules loads the rules. Without a lease it starts no plugin, and their scenes cannot be run.
func (a *app) loadRules(plugins *host.Lease) (*plan.Plan, rules.Problems, error) {
	return a.loadRulesAt(a.rules, plugins)
}

func (a *app) loadRulesAt(paths []string, plugins *host.Lease) (*plan.Plan, rules.Problems, error) {
	files, err := rules.Read(paths...)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; -r names the rules", err)
	}
	kinds := a.catalog
	kinds.Plugins = plugins
	return rules.Load(files, kinds)
}

// plugins returns a lease for a command that ends at once, and that must not leave a data directory behind.
func (a *app) plugins() *host.Lease {
	pool := &host.Pool{Metrics: metrics.New(), Logger: a.logger()}
	if _, err := os.Stat(a.dataDir); err == nil {
		pool.CacheDir = a.dataDir
	}
	return pool.Lease()
}

// withRules calls do with the rules, and a lease for the stores that it needs.
func (a *app) withRules(do func(*plan.Plan, *tier.Lease) error) error {
	p, _, err := a.loadRules(nil)
	if err != nil {
		return err
	}
	return a.withStores(p, do)
}

func (a *app) environment() store.Environment {
	return store.Environment{DataDir: a.dataDir, Metrics: metrics.New(), Logger: a.logger(), IfMissing: a.ifMissing}
}

func (a *app) withStores(p *plan.Plan, do func(*plan.Plan, *tier.Lease) error) error {
	pool := &tier.Pool{Environment: a.environment()}
	lease := pool.Lease()
	return errors.Join(do(p, lease), lease.Close())
}

// creating marks a command that brings data, and so may create the store to put it in.
func (a *app) creating(*cobra.Command, []string) { a.ifMissing = store.Create }

// noteCaching says how long a running daemon may go on serving what was changed.
func (a *app) noteCaching(s *plan.Source) {
	if lag := s.Lag(); lag > 0 {
		a.notef("a running daemon sees this within %s", duration(lag))
	}
}

func (a *app) noteUnbuilt(filters []*plan.Bloom) {
	for _, b := range filters {
		if !slices.Contains(a.unbuilt, b) {
			a.unbuilt = append(a.unbuilt, b)
			a.notef("note: the filter %s spares no reads until `recod bloom rebuild %[1]s` has built it", b.Name)
		}
	}
}

// pairs reads name=value arguments.
func pairs(args []string) (url.Values, error) {
	values := url.Values{}
	for _, arg := range args {
		name, text, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, usagef("%q is not of the form name=value", arg)
		}
		values.Add(name, text)
	}
	return values, nil
}

// complete offers names from the rules for a command's first argument, and for the rest, the params
// and the command's own pairs or, if it has none, files.
func (a *app) complete(first func(*plan.Plan) []string, ownPairs ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		p, _, err := a.loadRules(nil)
		switch {
		case len(args) > 0 && ownPairs == nil:
			return nil, cobra.ShellCompDirectiveDefault
		case err != nil:
			return nil, cobra.ShellCompDirectiveNoFileComp
		case len(args) == 0:
			return first(p), cobra.ShellCompDirectiveNoFileComp
		}
		for _, param := range p.Params {
			names = append(names, param.Name+"=")
		}
		return append(names, ownPairs...), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

func sceneNames(p *plan.Plan) (names []string) {
	for _, s := range p.Scenes {
		names = append(names, s.Name)
	}
	return names
}

func sourceNames(p *plan.Plan) (names []string) {
	for _, s := range p.Sources {
		names = append(names, s.Name)
	}
	return names
}

// creatingOnWrite is the PreRun of a command that may yet refuse its input.
func (a *app) creatingOnWrite(*cobra.Command, []string) { a.ifMissing = store.CreateOnWrite }
