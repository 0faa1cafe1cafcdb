package rules

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// declaredStore is a store with its kind.
type declaredStore struct {
	*store.Declaration
	kind *store.Kind // nil if it is not known
}

func (s *declaredStore) remote() bool { return s.kind != nil && s.kind.Remote }

// store returns the store that n names, or nil if that or its declaration is a mistake.
func (l *loader) store(n *spec.Node) *declaredStore {
	if n.Choice("store", names(l.stores)...) < 0 || l.stores[n.String()].kind == nil {
		return nil
	}
	return l.stores[n.String()]
}

func (l *loader) loadStores(stores []spec.Pair) {
	l.stores = map[string]*declaredStore{}
	for i, kind := range l.catalog.Stores {
		if kind.Default != nil {
			l.stores[kind.Name] = &declaredStore{&store.Declaration{Name: kind.Name, Kind: kind.Name, Config: kind.Default}, &l.catalog.Stores[i]}
		}
	}
	options := map[*declaredStore]spec.Options{}
	for _, pair := range stores {
		s, o := l.declareStore(pair)
		l.stores[s.Name] = s
		options[s] = o
	}
	for _, name := range l.catalog.Supplied {
		l.stores[name] = &declaredStore{&store.Declaration{Name: name, Kind: "supplied"}, &store.Kind{}}
	}
	for _, name := range names(l.stores) {
		if s := l.stores[name]; s.kind != nil && s.kind.Parts != nil {
			l.join(s, options[s])
		}
	}
}

// join configures a store that is made of others. After a mistake its kind is not known.
func (l *loader) join(s *declaredStore, o spec.Options) {
	var parts []*store.Declaration
	for _, option := range s.kind.Parts {
		switch n, part := o[option], l.store(o[option]); {
		case part == nil:
		case part.kind.Cache || part.kind.Parts != nil || part.Config == nil:
			n.Mistake(fmt.Sprintf("%s cannot be part of a %s", part.Name, s.Kind), "name a network store, or an embedded one")
		case slices.Contains(parts, part.Declaration):
			n.Mistake(part.Name+" is named twice", "name another store")
		case parts != nil && part.OwnKey("", "") != parts[0].OwnKey("", ""):
			n.Mistake(fmt.Sprintf("%s has another prefix than %s, and keys keep their names", part.Name, parts[0].Name), "give both the same")
		default:
			parts = append(parts, part.Declaration)
		}
	}
	if len(parts) < len(s.kind.Parts) {
		s.kind = nil
		return
	}
	s.Parts = parts
	s.Prefix = parts[0].Prefix
	s.Config = s.kind.Join(s.Name, o, parts)
	s.Evicts = slices.ContainsFunc(parts, func(part *store.Declaration) bool { return part.Evicts })
	s.kind = l.kindOf(s.Declaration)
}

// kindOf returns what a store can do.
func (l *loader) kindOf(s *store.Declaration) *store.Kind {
	at := slices.IndexFunc(l.catalog.Stores, func(kind store.Kind) bool { return kind.Name == s.Kind })
	if at < 0 {
		return &store.Kind{}
	} else if s.Parts == nil {
		return &l.catalog.Stores[at]
	}
	kind := l.catalog.Stores[at]
	kind.Remote = true
	kind.Scans = true
	kind.Shapes = true
	for _, part := range s.Parts {
		its := l.kindOf(part)
		kind.Remote = kind.Remote && its.Remote
		kind.Scans = kind.Scans && its.Scans
		kind.Shapes = kind.Shapes && its.Shapes
	}
	return &kind
}

func storeOptions(kind store.Kind) []spec.Option {
	return append([]spec.Option{{Name: "type", Is: spec.OneOf(kind.Name), Doc: "the kind of store", Required: kind.Default == nil}}, kind.Options...)
}

func (l *loader) declareStore(pair spec.Pair) (*declaredStore, spec.Options) {
	s := &declaredStore{Declaration: &store.Declaration{Name: pair.Key.Name()}}
	var kindNames []string
	for _, kind := range l.catalog.Stores {
		kindNames = append(kindNames, kind.Name)
	}
	builtIn := l.stores[s.Name]
	typeNode := pair.Value.Get("type")
	if i := typeNode.Choice("type of store", kindNames...); i >= 0 {
		s.kind = &l.catalog.Stores[i]
	}
	switch {
	case typeNode == nil && builtIn != nil:
		s.kind = builtIn.kind
	case typeNode == nil:
		pair.Key.Mistake(`"type" is missing`, "write {type: TYPE}; "+suggest.Hint("", kindNames))
	case builtIn != nil && s.kind != builtIn.kind:
		if s.kind != nil {
			typeNode.Mistake(fmt.Sprintf("the store %s is always of type %[1]s", s.Name), "give this one another name")
		}
		return builtIn, nil // which the default tiers count on
	}
	if s.kind == nil {
		return s, nil
	}
	o := pair.Value.Options(storeOptions(*s.kind)...)
	s.Kind = s.kind.Name
	s.Prefix = o["prefix"].String()
	s.Evicts = s.kind.Evicts
	if s.kind.Parts == nil {
		s.Config = s.kind.Configure(s.Name, o)
	}
	return s, o
}
