package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
)

// storage is a storage tier as written, before it is fitted to a source.
type storage struct {
	plan.Tier
	item    *spec.Node
	options spec.Options
}

// storageOptions returns the options that a storage tier takes and a cache does not.
func storageOptions(catalog plan.Catalog) []spec.Option {
	options := []spec.Option{{Name: "key", Doc: "the key in this storage, if it differs from the source's key"}}
	return append(append(options, kindTierOptions(catalog)...),
		spec.Option{Name: "format", Is: spec.OneOf(format.Names...), Doc: "the format of the values in this storage"},
		spec.Option{Name: "separator", Doc: "the text between the entries of a list, when the format is text"},
		spec.Option{Name: "score_separator", Doc: "the text between an id and its score, when the format is text"},
	)
}

// kindTierOptions returns the tier options that the kinds of store supply, with each name once.
func kindTierOptions(catalog plan.Catalog) (options []spec.Option) {
	for _, kind := range catalog.Stores {
		for _, option := range kind.TierOptions {
			if !hasOptionNamed(options, option.Name) {
				options = append(options, option)
			}
		}
	}
	return options
}

func hasOptionNamed(options []spec.Option, name string) bool {
	return slices.ContainsFunc(options, func(o spec.Option) bool { return o.Name == name })
}

func (l *loader) storageTier(s *store.Declaration, item *spec.Node, o spec.Options) storage {
	o["timeout"].ReportError("a storage tier takes no timeout; only a shared cache tier does", "set timeout on the source instead")
	tier := plan.Tier{Store: s, Format: l.tierFormat(s, o), Column: l.tierColumn(s, o)}
	setQuery(&tier, o)
	return storage{tier, item, o}
}

// tierColumn has the store's kind read its own tier options, and refuses the options of other kinds.
// It returns the tier's column, or "" if the store has no columns.
func (l *loader) tierColumn(s *store.Declaration, o spec.Options) (column string) {
	origin := s.Origin()
	if origin.Config != nil && origin.Config.Column != nil {
		column = origin.Config.Column(o)
	}
	for _, option := range kindTierOptions(l.catalog) {
		n := o[option.Name]
		takesOption := func(kind store.Kind) bool { return hasOptionNamed(kind.TierOptions, option.Name) }
		if !takesOption(l.storeKind(origin.Kind)) {
			n.ReportError(fmt.Sprintf("the store %s does not take %q", s.Name, option.Name),
				fmt.Sprintf("remove it; only %s stores take it", l.storeKindsThat(takesOption)))
			continue
		}
		for _, part := range s.Parts {
			if !takesOption(l.storeKind(part.Kind)) && column != origin.DefaultColumn() {
				n.ReportError(fmt.Sprintf("the store %s, which is part of this migration, does not take %q", part.Name, option.Name),
					fmt.Sprintf("only the old store's default %s can be migrated to it", option.Name))
			}
		}
	}
	return column
}

// tierFormat reads a storage tier's format and separators.
func (l *loader) tierFormat(s *store.Declaration, o spec.Options) format.Format {
	f := format.Format{Kind: format.Kind(max(0, o["format"].Choice("format", format.Names...)))}
	if f.Kind.IsCollection() && !s.Shapes {
		able := l.storeKindsThat(func(kind store.Kind) bool { return kind.Shapes })
		o["format"].ReportError(fmt.Sprintf("the format %s needs a %s store, and %s is not one", f.Kind, able, s.Name), "use native, json or text")
	}
	if s.Config != nil && s.Config.Replicated && f.Kind != format.Native {
		o["format"].ReportError(s.Name+" has replicas, so its format must be native",
			"to share keys with other programs, declare a second store with the same servers and no replicas")
	}
	separator := func(name, usual string) string {
		if f.Kind != format.Text {
			o[name].ReportError("only the format text has separators", "add format: text")
			return ""
		}
		if o[name] == nil {
			return usual
		}
		text := o[name].String()
		if strings.ContainsAny(text, "0123456789.-") {
			o[name].ReportError(fmt.Sprintf("%q could be part of a score", text), "use a separator with no digit, point or minus")
		}
		return text
	}
	f.Separator = separator("separator", ",")
	f.ScoreSeparator = separator("score_separator", ":")
	if f.Kind == format.Text && strings.Contains(f.ScoreSeparator, f.Separator) {
		cmp.Or(o["separator"], o["score_separator"]).ReportError(
			fmt.Sprintf("the separator %q is also in the score_separator %q, so entries cannot be split", f.Separator, f.ScoreSeparator),
			`give two different separators, in quotes; score_separator: "" is for ids with no scores`)
	}
	return f
}

// addStorage adds a storage tier to a source. It gives the tier its key, and checks that the tier's format can hold the
// source's type.
func (d *declaration) addStorage(s storage) {
	if !d.Stored() || d.Schema == nil {
		return
	}
	tier := s.Tier
	tier.Key = d.Key
	if text, ok := s.options["key"].Text(); ok {
		key, problems := d.Key.ForTier(text)
		if text == "" {
			s.options["key"].ReportError("the key is empty", "remove it to use the source's key")
		}
		tier.Key = key
		if key == nil {
			reportExpressionErrors(s.options["key"], problems)
			return
		}
	}
	if tier.Query.IsSet() {
		d.fitQuery(&tier, s.options)
	}
	if kind := tier.Format.Kind; !kind.CanStore(d.Schema.Type) {
		usable := slices.DeleteFunc(slices.Clone(format.Names), func(name string) bool {
			return !format.Kind(slices.Index(format.Names, name)).CanStore(d.Schema.Type)
		})
		s.options["format"].ReportError(fmt.Sprintf("%s is a %s, which the format %s cannot hold", d.Name, d.Schema.Type, kind),
			"use one of: "+strings.Join(usable, ", "))
	}
	if slices.ContainsFunc(d.Storage, func(t *plan.Tier) bool { return t.Location() == tier.Location() }) {
		s.item.ReportError(tier.Store.Name+" is listed twice", "remove one")
	}
	d.Storage = append(d.Storage, &tier)
}

// warnIfEvictable warns if a source that `never` names is kept only in stores that evict keys, since an evicted list
// blocks nothing. A source that is required to exist needs no warning, because its eviction fails the request.
func (l *loader) warnIfEvictable(s *plan.Source) {
	keeps := func(t *plan.Tier) bool { return !t.Store.Evicts }
	if len(s.Storage) > 0 && s.OnError != plan.Degrade && !canBeRequired(s) && !slices.ContainsFunc(s.Storage, keeps) {
		l.sources[s.Name].name.WarnAt(0,
			fmt.Sprintf(`%s is a block list under "never", but %s can evict keys, and an evicted list blocks nothing`, s.Name, s.Storage[0].Store.Name),
			"add storage that does not evict, or accept the risk with on_error: degrade")
	}
}
