package rules

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// methodOptions returns every key that `build` can have with one method.
func methodOptions(kind plan.MethodKind) []spec.Option {
	method := spec.Option{Name: "method", Is: spec.OneOf(kind.Name), Doc: "the method that builds the source from a watch log", Required: true}
	events := spec.Option{
		Name: "events", Is: spec.ListOf(spec.Name),
		Doc: "the events of the log that the method learns from; by default watch, or for a history the events that prepend to it",
	}
	return slices.Concat([]spec.Option{method}, kind.Options, []spec.Option{events})
}

// loadRecipes reads each source's `build`. It must run after every source is compiled, because `build` can name any source.
func (l *loader) loadRecipes() {
	for _, s := range l.plan.Sources {
		d := l.sources[s.Name]
		if n := d.options["build"]; n != nil && s.Stored() && s.Schema != nil {
			s.Recipe = l.recipe(n)
			if s.Recipe != nil {
				l.checkRecipe(s, n)
			}
		}
	}
}

// recipe reads a `build`, which is a method's name or a map of options. It returns nil if the method is not known.
func (l *loader) recipe(n *spec.Node) *plan.Recipe {
	method := n
	if n.IsMap() {
		method = n.Get("method")
		if method == nil {
			n.ReportError(`"method" is missing`, "add one, as in {method: hot, half_life: 1d}")
		}
	}
	var known []string
	for _, kind := range l.catalog.Methods {
		known = append(known, kind.Name)
	}
	i := method.Choice("method", known...)
	if i < 0 {
		return nil
	}
	kind := l.catalog.Methods[i]
	b := &recipeBuilder{loader: l}
	o := n.ShortOptions(methodOptions(kind)...)
	recipe := kind.Configure(o, b)
	recipe.Method = kind.Name
	recipe.Written = kind.Name
	for _, name := range sortedKeys(o) {
		if name != "method" && n.Get(name) != nil && !o[name].IsMap() {
			recipe.Written += fmt.Sprintf(" %s=%s", name, o[name].Texts())
		}
	}
	recipe.Events = o["events"].Texts()
	if o["events"] != nil && len(o["events"].List()) == 0 {
		o["events"].ReportError("the method has no event to learn from", "name one, as in events: [watch]")
	}
	recipe.Catalogue = b.catalogue
	return &recipe
}

// checkRecipe checks that a source can hold what its recipe makes, and that the recipe agrees with those of earlier sources.
func (l *loader) checkRecipe(s *plan.Source, n *spec.Node) {
	r := s.Recipe
	fields := s.Schema.Fields
	placeholders := len(s.Key.Placeholders)
	switch {
	case r.VectorLength > 0 && (len(fields) != 1 || fields[0].Type != value.VectorType):
		n.ReportError(r.Method+" overwrites whole records, so the source must be a record with just one field, a vector",
			"give it a source of its own, with type: record and fields: {vector: vector}")
	case r.VectorLength > 0 && fields[0].Length > 0 && fields[0].Length != r.VectorLength:
		n.ReportError(fmt.Sprintf("this makes vectors of %d numbers, and the field's length is %d", r.VectorLength, fields[0].Length), "remove the field's length")
	case r.VectorLength == 0 && s.Schema.Type != value.ListType:
		n.ReportError(fmt.Sprintf("%s makes lists, and %s is of type %s", r.Method, s.Name, s.Schema.Type), "write type: list")
	case r.Per == plan.PerSite && placeholders > 0:
		n.ReportError(fmt.Sprintf("this method makes one list for %s, but the key has a placeholder", r.Per),
			`remove the placeholder; or, for a hot list per group, add the option "by"`)
	case r.Per != plan.PerSite && placeholders != 1:
		n.ReportError(fmt.Sprintf("%s makes a value for %s, so the key needs one placeholder, and it has %d", r.Method, r.Per, placeholders),
			`write a key such as "prefix_{params.id}"`)
	}
	if r.AllRecords && r.Catalogue != nil {
		for _, tier := range r.Catalogue.Storage {
			refuseUnlisted(n, r.Catalogue, tier, r.Method)
		}
	}
	for _, other := range l.plan.Sources[:s.Index] {
		switch {
		case other.Recipe == nil:
		case s.SharesKeysWith(other):
			n.ReportError(fmt.Sprintf("%s is also built, and writes the same keys", other.Name), "build only one of them, or give them keys of their own")
		case other.Recipe.Per != r.Per && haveSameKeyPart(s, other):
			n.WarnAt(0, fmt.Sprintf("%s is built for %s and %s for %s, but the same expression fills both keys", s.Name, r.Per, other.Name, other.Recipe.Per),
				"for per-user lists, use a method such as personal_cosine")
		}
	}
}

// haveSameKeyPart reports whether each source's key has a single placeholder, with the same per-request expression in both.
func haveSameKeyPart(a, b *plan.Source) bool {
	if len(a.Key.Placeholders) != 1 || len(b.Key.Placeholders) != 1 {
		return false
	}
	first := a.Key.Placeholders[0]
	return !first.PerRow && first.Text == b.Key.Placeholders[0].Text
}

// recipeBuilder implements [plan.RecipeBuilder] for one source.
type recipeBuilder struct {
	*loader
	catalogue *plan.Source // the source of the fields that Field has returned, or nil
}

// Field implements [plan.RecipeBuilder].
func (b *recipeBuilder) Field(n *spec.Node, types ...value.Type) int {
	s, field := b.itemField(n, types...)
	if s == nil {
		return -1
	}
	if b.catalogue != nil && b.catalogue != s {
		n.ReportError(fmt.Sprintf("another field in this build comes from a different source, %s", b.catalogue.Name), "take all the fields from one source")
		return -1
	}
	b.catalogue = s
	return field
}

// Catalogue implements [plan.RecipeBuilder].
func (b *recipeBuilder) Catalogue() *plan.Source { return b.catalogue }
