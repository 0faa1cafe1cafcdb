package cli

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/recod/recod/cmd/recod/internal/server"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// ownNames are the names, other than params, that get and delete accept in name=value arguments.
var ownNames = []string{"key", "item", "item.id"}

// keyFinder works out which of a source's keys a command's name=value arguments stand for.
type keyFinder struct {
	plan   *plan.Plan
	source *plan.Source
	lease  *tier.Lease
	runner *runner.Runner // nil until connect
}

// withKeyFinder calls do with a finder for the named source.
func (a *app) withKeyFinder(name string, do func(*keyFinder) error) error {
	return a.withRules(func(p *plan.Plan, lease *tier.Lease) error {
		s, err := p.Source(name)
		if err != nil {
			return err
		}
		f := &keyFinder{plan: p, source: s, lease: lease}
		err = do(f)
		if f.runner != nil {
			f.runner.Wait()
		}
		return err
	})
}

// connect opens every store, because the source's key may be computed from any other source.
func (f *keyFinder) connect() (err error) {
	f.runner, err = runner.Connect(f.plan, f.lease)
	if err == nil {
		_ = f.lease.Warm() // A store that is down matters only if it is read, and that read reports it.
	}
	return err
}

// takes reports whether an argument is name=value, where the name is a param or one of ownNames. Any other argument is
// a KEY.
func (f *keyFinder) takes(arg string) bool {
	name, _, hasValue := strings.Cut(arg, "=")
	_, err := f.plan.Param(name)
	return hasValue && (err == nil || slices.Contains(ownNames, name))
}

// hasOwn reports whether values has name, which is one of ownNames. It is false if the rules declare a param of that
// name.
func (f *keyFinder) hasOwn(values url.Values, name string) bool {
	_, err := f.plan.Param(name)
	return err != nil && values.Has(name)
}

// own removes one of ownNames from values, and returns its values.
func (f *keyFinder) own(values url.Values, name string) []string {
	if !f.hasOwn(values, name) {
		return nil
	}
	defer values.Del(name)
	return values[name]
}

// request returns a request with the params in values, and the item that values names.
// The caller must release the request.
func (f *keyFinder) request(values url.Values) (_ *runner.Request, item string, _ error) {
	items := append(f.own(values, "item"), f.own(values, "item.id")...)
	if f.source.PerItem && len(items) != 1 {
		return nil, "", usagef("%s is per item: name an item with item=ID", f.source.Name)
	}
	if f.source.PerItem {
		item = items[0]
	}
	asked, err := server.NewRequest("", server.Params(values))
	if err != nil {
		return nil, "", usageError{err}
	}
	in := runner.Input{Params: asked.Params, IgnoreTimeouts: true}
	if asked.Seed != nil {
		in.Seed = *asked.Seed
	}
	r, err := f.runner.Begin(in)
	return r, item, err
}

// keyParts returns the key parts that values stands for: those given as key=, or else those that a request with these
// params reads.
func (f *keyFinder) keyParts(ctx context.Context, values url.Values) ([]string, error) {
	if given := f.own(values, "key"); given != nil {
		return keyPartsIn(f.source, given)
	}
	r, item, err := f.request(values)
	if err != nil {
		return nil, err
	}
	defer r.Release()
	keyParts, err := r.KeyParts(ctx, f.source, item)
	if err != nil {
		return nil, fmt.Errorf("the key of %s cannot be computed: %w", f.source.Name, err)
	}
	return keyParts, nil
}

// keyPartsIn checks KEY arguments against a source's key, and returns them as key parts.
func keyPartsIn(s *plan.Source, args []string) ([]string, error) {
	if len(s.Key.Placeholders) == 0 {
		if key := s.Key.Key(""); len(args) == 0 || len(args) == 1 && args[0] == key {
			return []string{key}, nil
		}
		return nil, usagef("the key %q of %s has no placeholder, so it takes no KEY", s.Key.Text, s.Name)
	}
	if len(args) == 0 || slices.Contains(args, "") {
		return nil, usagef("give a KEY to fill the placeholder in %q", s.Key.Text)
	}
	return args, nil
}
