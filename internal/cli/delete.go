package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/tier"
)

func (a *app) delete() *cobra.Command {
	return &cobra.Command{
		Use:   "delete SOURCE [KEY]...",
		Short: "Remove keys of a source",
		Long: `Remove keys of a source from its storage and shared caches. A KEY is what fills the placeholder in
the source's key, as in load's key column. A source whose key has no placeholder takes none.`,
		Example:           "  recod delete history u7 u8\n  recod delete takedown",
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(sourceNames),
		RunE: func(command *cobra.Command, args []string) error {
			return a.changeSource(args[0], func(s *plan.Source, w *tier.Writer) error {
				fillings, err := fillingsIn(s, args[1:])
				if err != nil {
					return err
				}
				fillings = slices.Compact(slices.Sorted(slices.Values(fillings)))
				byTier, err := w.Delete(command.Context(), fillings)
				for i, deleted := range byTier {
					from := s.Storage[i]
					a.printf("deleted %d of %s from %s", deleted, plural(len(fillings), "key"), from.Store.Name)
					if deleted < len(fillings) && len(s.Key.Placeholders) > 0 {
						a.notef("note: a KEY fills the placeholder in %q, so %q is the key %q", from.Key.Text, args[1], from.Key.Key(args[1]))
					}
				}
				if err == nil {
					a.noteCaching(s)
				}
				return err
			})
		},
	}
}

// fillingsIn returns what the KEY arguments fill a source's key with.
func fillingsIn(s *plan.Source, args []string) ([]string, error) {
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
