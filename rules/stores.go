package rules

import (
	"fmt"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/suggest"
)

type store struct {
	*plan.Store
	kind *plan.StoreKind // nil if it is not known
}

func (s *store) remote() bool { return s.kind != nil && s.kind.Remote }

// store returns the store that n names, or nil if that or its declaration is a mistake.
func (l *loader) store(n *spec.Node) *store {
	if n.Choice("store", names(l.stores)...) < 0 || l.stores[n.String()].kind == nil {
		return nil
	}
	return l.stores[n.String()]
}

func (l *loader) loadStores(stores []spec.Pair) {
	l.stores = map[string]*store{}
	for i, kind := range l.catalog.Stores {
		if kind.Default != nil {
			l.stores[kind.Name] = &store{&plan.Store{Name: kind.Name, Kind: kind.Name, Config: kind.Default}, &l.catalog.Stores[i]}
		}
	}
	for _, pair := range stores {
		s := l.declareStore(pair)
		l.stores[s.Name] = s
	}
	for _, name := range l.catalog.Supplied {
		l.stores[name] = &store{&plan.Store{Name: name, Kind: "supplied"}, &plan.StoreKind{}}
	}
}

func storeOptions(kind plan.StoreKind) []spec.Option {
	return append([]spec.Option{{Name: "type", Is: spec.OneOf(kind.Name), Doc: "the kind of store", Required: kind.Default == nil}}, kind.Options...)
}

func (l *loader) declareStore(pair spec.Pair) *store {
	s := &store{Store: &plan.Store{Name: pair.Key.Name()}}
	var kindNames []string
	for _, kind := range l.catalog.Stores {
		kindNames = append(kindNames, kind.Name)
	}
	builtIn, typeNode := l.stores[s.Name], pair.Value.Get("type")
	if i := typeNode.Choice("type of store", kindNames...); i >= 0 {
		s.kind = &l.catalog.Stores[i]
	}
	switch {
	case typeNode == nil && builtIn != nil:
		s.kind = builtIn.kind
	case typeNode == nil:
		pair.Key.Mistake(`"type" is missing`, "write {type: TYPE}; "+suggest.Hint("", kindNames))
	case builtIn != nil && s.kind != nil && s.kind != builtIn.kind:
		typeNode.Mistake(fmt.Sprintf("the store %s is always of type %[1]s", s.Name), "give this one another name")
	}
	if s.kind != nil {
		o := pair.Value.Options(storeOptions(*s.kind)...)
		s.Kind, s.Config = s.kind.Name, s.kind.Configure(s.Name, o)
		s.Prefix = o["prefix"].String()
	}
	return s
}
