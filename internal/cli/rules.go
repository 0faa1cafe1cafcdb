package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/catalog"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/tier"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/sources"
)

func (a *app) loadRules() (*plan.Plan, rules.Problems, error) {
	files, err := rules.Read(a.rules...)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; -r names the rules", err)
	}
	return rules.Load(files, catalog.New())
}

func (a *app) lease() *tier.Lease { return (&tier.Pool{DataDir: a.dataDir}).Lease() }

// changeSource calls change with the named source and its storage tiers.
func (a *app) changeSource(name string, change func(*plan.Source, []sources.Writer) error) (err error) {
	p, _, err := a.loadRules()
	if err != nil {
		return err
	}
	s, err := p.Source(name)
	if err != nil {
		return err
	}
	lease := a.lease()
	defer func() { err = errors.Join(err, lease.Close()) }()
	stores, err := writers(s, lease)
	if err != nil {
		return err
	}
	return change(s, stores)
}

// writers opens a source's storage tiers.
func writers(s *plan.Source, lease *tier.Lease) (stores []sources.Writer, err error) {
	if s.Key == nil {
		return nil, fmt.Errorf("%s is computed from other sources, and has nothing stored", s.Name)
	}
	for _, store := range s.Storage {
		opened, err := lease.Open(store)
		if err != nil {
			return nil, err
		}
		writer, ok := opened.(sources.Writer)
		if !ok {
			return nil, fmt.Errorf("the store %s cannot be written to", store.Name)
		}
		stores = append(stores, writer)
	}
	return stores, nil
}

// noteCaching says how long a running daemon may go on serving what was changed.
func (a *app) noteCaching(s *plan.Source) {
	if found, absent := s.WorstAge(); s.Cache != nil {
		a.notef("a running daemon sees this within %s", duration(max(found, absent)))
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
		p, _, err := a.loadRules()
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
