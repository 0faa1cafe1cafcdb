package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/sources/tier"
)

func (a *app) delete() *cobra.Command {
	return &cobra.Command{
		Use:   "delete SOURCE [KEY | name=value]...",
		Short: "Remove keys of a source",
		Long: `Remove keys of a source from its storage and shared caches. A KEY is the value of the placeholder
in the source's key, as in load's key column. With name=value arguments, delete removes the key that get
shows for the same arguments. A source whose key has no placeholder takes neither kind of argument.`,
		Example:           "  recod delete history u7 u8\n  recod delete history uid=7\n  recod delete video item=v42",
		Args:              argumentCount(1, -1),
		ValidArgsFunction: a.completion(sourceNames, "item=", "key="),
		RunE: func(command *cobra.Command, args []string) error {
			return a.withKeyFinder(args[0], func(finder *keyFinder) error {
				return a.runDelete(command.Context(), finder, args[1:])
			})
		},
	}
}

func (a *app) runDelete(ctx context.Context, finder *keyFinder, args []string) error {
	s := finder.source
	w, err := tier.NewWriter(finder.plan, s, finder.lease)
	if err != nil {
		return err
	}
	if err := refuseMistypedParams(ctx, finder, args); err != nil {
		return err
	}
	keyParts, err := keysToDelete(ctx, finder, args)
	if err != nil {
		return err
	}
	keyParts = slices.Compact(slices.Sorted(slices.Values(keyParts)))
	byTier, err := w.Delete(ctx, keyParts)
	for i, deleted := range byTier {
		from := s.Storage[i]
		a.printf("deleted %d of %s from %s", deleted, plural(len(keyParts), "key"), from.Store.Name)
		if deleted < len(keyParts) && len(s.Key.Placeholders) > 0 {
			a.notef("note: a KEY fills the placeholder in %q, so %q is the key %q", from.Key.Text, keyParts[0], from.Key.Key(keyParts[0]))
		}
	}
	if err != nil {
		return err
	}
	a.noteCaching(finder.plan, s)
	return nil
}

// refuseMistypedParams returns an error for an argument that looks like name=value, but is neither a param nor a stored KEY.
func refuseMistypedParams(ctx context.Context, finder *keyFinder, args []string) error {
	for _, arg := range args {
		isPair := strings.Contains(strings.TrimRight(arg, "="), "=") // An id in base64 has = only at its end.
		if !isPair || finder.takes(arg) {
			continue
		}
		if stored, err := tier.ReadStored(ctx, finder.lease, finder.source, []string{arg}); err == nil && len(stored) == 0 {
			name, _, _ := strings.Cut(arg, "=")
			_, unknown := finder.plan.Param(name)
			return fmt.Errorf("nothing was deleted: %w", unknown)
		}
	}
	return nil
}

// keysToDelete returns the key parts that delete's arguments stand for. The arguments are all KEYs, or all name=value.
func keysToDelete(ctx context.Context, finder *keyFinder, args []string) ([]string, error) {
	s := finder.source
	if !slices.ContainsFunc(args, finder.takes) || len(s.Key.Placeholders) == 0 {
		return keyPartsIn(s, args)
	}
	values, err := parsePairs(args)
	if err != nil {
		return nil, err
	}
	switch hasKey := finder.hasOwn(values, "key"); {
	case !s.PerItem && (finder.hasOwn(values, "item") || finder.hasOwn(values, "item.id")):
		return nil, usagef("%s is not per item: delete removes whole keys, and not the entries of a list", s.Name)
	case hasKey && len(values) > 1:
		return nil, usagef("give either key= or the params that fill the key, and not both")
	case s.Each != nil && !hasKey:
		return nil, usagef("%s reads one key per list element, and other requests share those keys: give the KEYs to delete, not params", s.Name)
	}
	if err := finder.connect(); err != nil {
		return nil, err
	}
	keyParts, err := finder.keyParts(ctx, values)
	if err == nil && len(keyParts) == 0 {
		return nil, fmt.Errorf("nothing was deleted: the params give no value to a placeholder in the key %q", s.Key.Text)
	}
	return keyParts, err
}
