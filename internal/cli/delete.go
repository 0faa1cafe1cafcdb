package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/sources"
)

func (a *app) delete() *cobra.Command {
	return &cobra.Command{
		Use:   "delete SOURCE [KEY]...",
		Short: "Remove keys of a source",
		Long: `Remove keys of a source from its storage. A KEY is what fills the placeholder in the source's
key, as in load's key column. A source whose key has no placeholder takes none.`,
		Example:           "  recod delete history u7 u8\n  recod delete takedown",
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(sourceNames),
		RunE: func(command *cobra.Command, args []string) error {
			return a.changeSource(args[0], func(s *plan.Source, stores []sources.Writer) error {
				keys, err := fullKeys(s, args[1:])
				if err != nil {
					return err
				}
				for i, store := range stores {
					deleted, err := store.Delete(command.Context(), keys)
					if err != nil {
						return fmt.Errorf("deleting from %s: %w", s.Storage[i].Name, err)
					}
					a.printf("deleted %d of %s from %s", deleted, plural(len(keys), "key"), s.Storage[i].Name)
					if deleted < len(keys) && len(s.Key.Placeholders) > 0 {
						a.notef("note: a KEY fills the placeholder in %q, so %q is the key %q", s.Key.Text, args[1], keys[0])
					}
				}
				a.noteCaching(s)
				return nil
			})
		},
	}
}

// fullKeys puts each KEY argument into a source's key.
func fullKeys(s *plan.Source, args []string) (keys []string, err error) {
	if len(s.Key.Placeholders) == 0 {
		if key := s.Key.Key(""); len(args) == 0 || len(args) == 1 && args[0] == key {
			return []string{key}, nil
		}
		return nil, usagef("the key %q of %s has no placeholder, so it takes no KEY", s.Key.Text, s.Name)
	}
	if len(args) == 0 {
		return nil, usagef("give a KEY to fill the placeholder in %q", s.Key.Text)
	}
	for _, arg := range args {
		keys = append(keys, s.Key.Key(arg))
	}
	return keys, nil
}
