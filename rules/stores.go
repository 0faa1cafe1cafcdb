package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// store returns the store that n names. It returns nil if the name or the store's declaration has an error.
func (l *loader) store(n *spec.Node) *store.Declaration {
	if n.Choice("store", sortedKeys(l.stores)...) < 0 || l.stores[n.String()].Kind == "" {
		return nil
	}
	return l.stores[n.String()]
}

// loadStores fills l.stores with the default, declared and supplied stores. A later one replaces an earlier
// one of the same name. A store whose declaration cannot be used is left with no Kind.
func (l *loader) loadStores(stores []spec.Pair) {
	l.stores = map[string]*store.Declaration{}
	for _, kind := range l.catalog.Stores {
		if kind.Default != nil {
			l.stores[kind.Name] = &store.Declaration{Name: kind.Name, Kind: kind.Name, Abilities: kind.Abilities, Config: kind.Default}
		}
	}
	options := map[*store.Declaration]spec.Options{}
	for _, pair := range stores {
		s, o := l.declareStore(pair)
		l.stores[s.Name] = s
		options[s] = o
	}
	for _, name := range l.catalog.Supplied {
		l.stores[name] = &store.Declaration{Name: name, Kind: "supplied"}
	}
	for _, name := range sortedKeys(l.stores) {
		s := l.stores[name]
		if kind := l.storeKind(s.Kind); kind.Parts != nil {
			l.join(s, kind, options[s])
		}
	}
}

// declareStore reads one entry of the stores section. A store that is made of others is configured later, by join.
func (l *loader) declareStore(pair spec.Pair) (*store.Declaration, spec.Options) {
	s := &store.Declaration{Name: pair.Key.Name()}
	var kindNames []string
	for _, kind := range l.catalog.Stores {
		kindNames = append(kindNames, kind.Name)
	}
	builtIn := l.stores[s.Name]
	typeNode := pair.Value.Get("type")
	if i := typeNode.Choice("type of store", kindNames...); i >= 0 {
		s.Kind = kindNames[i]
	}
	switch {
	case typeNode == nil && builtIn != nil:
		s.Kind = builtIn.Kind
	case typeNode == nil:
		pair.Key.ReportMissing("type", "write {type: TYPE}; "+suggest.Hint("", kindNames))
	case builtIn != nil && s.Kind != builtIn.Kind:
		if s.Kind != "" {
			typeNode.ReportError(fmt.Sprintf("the store %s is always of type %[1]s", s.Name), "give this one another name")
		}
		return builtIn, nil // The default tiers need the built-in store.
	}
	if s.Kind == "" {
		return s, nil
	}
	kind := l.storeKind(s.Kind)
	o := pair.Value.Options(storeOptions(kind)...)
	s.Abilities = kind.Abilities
	s.Prefix = o["prefix"].String()
	if kind.Parts == nil {
		s.Config = kind.Configure(s.Name, o)
	}
	return s, o
}

func storeOptions(kind store.Kind) []spec.Option {
	return append([]spec.Option{{Name: "type", Is: spec.OneOf(kind.Name), Doc: "the kind of store", Required: kind.Default == nil}}, kind.Options...)
}

// join configures a store that is made of other stores. The store can do what all of its parts can.
func (l *loader) join(s *store.Declaration, kind store.Kind, o spec.Options) {
	var parts []*store.Declaration
	for _, option := range kind.Parts {
		n := o[option]
		switch part := l.store(n); {
		case part == nil:
		case part.Cache || part.Parts != nil || part.Config == nil:
			n.ReportError(fmt.Sprintf("%s cannot be part of a %s", part.Name, s.Kind), "name a network store, or an embedded one")
		case slices.Contains(parts, part):
			n.ReportError(part.Name+" is named twice", "name another store")
		case parts != nil && part.OwnKey("", "") != parts[0].OwnKey("", ""):
			n.ReportError(fmt.Sprintf("%s and %s have different prefixes, but a migration does not rename keys", part.Name, parts[0].Name),
				"give both stores the same prefix")
		default:
			parts = append(parts, part)
		}
	}
	if len(parts) < len(kind.Parts) {
		s.Kind = ""
		return
	}
	s.Parts = parts
	s.Prefix = parts[0].Prefix
	s.Config = kind.Join(s.Name, o, parts)
	s.Abilities = store.Abilities{Remote: true, Scans: true, Shapes: true, Expires: true}
	for _, part := range parts {
		s.Remote = s.Remote && part.Remote
		s.Scans = s.Scans && part.Scans
		s.Shapes = s.Shapes && part.Shapes
		s.Expires = s.Expires && part.Expires
		s.Evicts = s.Evicts || part.Evicts
	}
}

// storeKind returns the catalog's kind of store with a name, or the zero Kind if there is none.
func (l *loader) storeKind(name string) store.Kind {
	for _, kind := range l.catalog.Stores {
		if kind.Name == name {
			return kind
		}
	}
	return store.Kind{}
}

// storeKindsThat lists the kinds of store that pass a test, for an error message: "HBase, Redis or embedded".
func (l *loader) storeKindsThat(pass func(store.Kind) bool) string {
	var titles []string
	for _, kind := range slices.Backward(l.catalog.Stores) {
		if pass(kind) {
			titles = append(titles, cmp.Or(kind.Title, kind.Name))
		}
	}
	last := len(titles) - 1
	if last < 1 {
		return strings.Join(titles, "")
	}
	return strings.Join(titles[:last], ", ") + " or " + titles[last]
}
