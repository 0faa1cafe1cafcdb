package kind

import (
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/custom"
)

// Store is a kind of store. Rule files declare one under `stores`, as `{type: NAME, OPTION: VALUE}`.
//
// recod puts the same deadline, limit on concurrent calls, circuit breaker and metrics around it as around
// Redis. So it also takes the options `timeout`, `max_in_flight` and `prefix`.
type Store struct {
	Name string
	// Options cannot be of the per-item types.
	Options []Option
	// Open is called when a command or the daemon first needs the store. It should not wait for a server,
	// so that a daemon can start while that server is down. The store stays open across reloads for as long as
	// its options and their files are unchanged.
	Open func(Options) (sources.Database, error)
}

func (s Store) addTo(catalog *plan.Catalog) error {
	specs, err := s.check(catalog)
	if err != nil {
		return fmt.Errorf("the store %q cannot be added: %w", s.Name, err)
	}
	locating := slices.DeleteFunc(slices.Clone(s.Options), func(o Option) bool { return o.Secret })
	configure := func(nodes spec.Options) custom.Config {
		options := readOptions(s.Options, nodes, storeFile)
		open := func() (sources.Database, error) { return s.Open(options) }
		return custom.Config{Identity: options.identity(s.Options), Location: options.identity(locating), Open: open}
	}
	catalog.Stores = append(slices.Clip(catalog.Stores), custom.Kind(s.Name, specs, configure))
	return nil
}

func (s Store) check(catalog *plan.Catalog) ([]spec.Option, error) {
	kindNames := map[string]bool{}
	for _, known := range catalog.Stores {
		kindNames[known.Name] = true
	}
	if err := checkName(s.Name, kindNames); err != nil {
		return nil, err
	}
	if s.Open == nil {
		return nil, errors.New("its Open is nil")
	}
	if slices.ContainsFunc(s.Options, func(o Option) bool { return o.Type.perItem() }) {
		return nil, errors.New("only a step can have a per-item option")
	}
	optionNames := map[string]bool{"type": true}
	for _, common := range custom.CommonOptions {
		optionNames[common.Name] = true
	}
	return specsOf(s.Options, optionNames)
}
