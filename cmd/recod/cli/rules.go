package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// loadRules loads the rules that --rules names, and returns their plan and warnings. If plugins is nil, no plugin is started,
// and scenes that use plugins cannot be run.
func (a *app) loadRules(plugins *host.Lease) (*plan.Plan, rules.Problems, error) {
	return a.loadRulesAt(a.rules, plugins)
}

// loadRulesAt is loadRules for the rules at the given paths.
func (a *app) loadRulesAt(paths []string, plugins *host.Lease) (*plan.Plan, rules.Problems, error) {
	files, err := rules.Read(paths...)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; give the path of the rules with -r", err)
	}
	kinds := a.catalog
	kinds.Plugins = plugins
	return rules.Load(files, kinds)
}

// pluginLease returns a lease for starting plugins in a short-lived command. Compiled plugins are cached in the data directory
// only if that directory exists, because such a command must not create it.
func (a *app) pluginLease() *host.Lease {
	pool := &host.Pool{Metrics: metrics.New(), Logger: a.logger()}
	if _, err := os.Stat(a.dataDir); err == nil {
		pool.CacheDir = a.dataDir
	}
	return pool.Lease()
}

// withRules loads the rules without starting plugins, and calls do with their plan and a lease for opening stores.
func (a *app) withRules(do func(*plan.Plan, *tier.Lease) error) error {
	p, _, err := a.loadRules(nil)
	if err != nil {
		return err
	}
	return a.withStores(p, do)
}

// environment returns the settings that stores are opened with.
func (a *app) environment() store.Environment {
	return store.Environment{DataDir: a.dataDir, Metrics: metrics.New(), Logger: a.logger(), IfMissing: a.ifMissing}
}

// withStores calls do with the plan and a lease for opening stores. It closes those stores afterwards.
func (a *app) withStores(p *plan.Plan, do func(*plan.Plan, *tier.Lease) error) error {
	pool := &tier.Pool{Environment: a.environment()}
	lease := pool.Lease()
	return errors.Join(do(p, lease), lease.Close())
}

// createStore is the PreRun of a command that writes data. It lets the command create the embedded store.
func (a *app) createStore(*cobra.Command, []string) { a.ifMissing = store.Create }

// createStoreOnWrite is like createStore, but the store is created only at the first write. So a command that refuses its input
// leaves no empty store behind.
func (a *app) createStoreOnWrite(*cobra.Command, []string) { a.ifMissing = store.CreateOnWrite }

// noteCaching tells the user how long a running daemon can take to see a change to a source.
func (a *app) noteCaching(p *plan.Plan, s *plan.Source) { a.noteLag(p.Lag(s)) }

func (a *app) noteLag(lag time.Duration) {
	if lag > 0 {
		a.notef("a running daemon sees this within %s", duration(lag))
	}
}

// noteUnbuilt tells the user that Bloom filters have yet to be built. It mentions each filter only once.
func (a *app) noteUnbuilt(filters []*plan.Bloom) {
	for _, b := range filters {
		if !slices.Contains(a.notedUnbuilt, b) {
			a.notedUnbuilt = append(a.notedUnbuilt, b)
			a.notef("note: %s", data.UnbuiltNote(b))
		}
	}
}

// parsePairs parses arguments of the form name=value.
func parsePairs(args []string) (url.Values, error) {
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

// parseParams is like parsePairs, and joins the values of a name that is given several times.
func parseParams(args []string) (map[string]string, error) {
	values, err := parsePairs(args)
	params := map[string]string{}
	for name, all := range values {
		params[name] = strings.Join(all, ",")
	}
	return params, err
}

// completion returns a command's shell completion. For the first argument, it offers the names that first finds in the rules.
// For later arguments, it offers NAME= for each param, and then ownPairs. If there are no ownPairs, it offers files instead.
func (a *app) completion(first func(*plan.Plan) []string, ownPairs ...string) cobra.CompletionFunc {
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

func sourceAndModelNames(p *plan.Plan) []string {
	names := sourceNames(p)
	for _, m := range p.Models {
		names = append(names, m.Name)
	}
	return names
}
