package cli

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/scaffold"
)

func (a *app) plugin() *cobra.Command {
	command := &cobra.Command{
		Use:     "plugin",
		Short:   "Start a plugin project, or inspect a plugin",
		Example: "  recod plugin new fresh --lang rust\n  recod plugin inspect fresh/fresh.wasm",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("a subcommand is needed: new or inspect") },
	}
	command.AddCommand(a.pluginNew(), a.pluginInspect())
	return command
}

func (a *app) pluginNew() *cobra.Command {
	var lang string
	command := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a plugin project that builds and passes its test as it stands",
		Long: `Write a plugin project: the source of a scorer, a copy of the SDK, a Makefile, and a rule file with a
test. "python" is a script that gets NumPy arrays. "process" is Go built as a program, for code that
needs native libraries or a network. The other languages build as WASM.`,
		Example: "  recod plugin new fresh --lang rust && make -C fresh && recod test -r fresh",
		Args:    argumentCount(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if known := scaffold.Languages(); !slices.Contains(known, strings.ToLower(lang)) {
				return usagef("--lang: unknown language %q: %s", lang, suggest.Hint(lang, known))
			}
			built, err := scaffold.Write(args[0], strings.ToLower(lang))
			if err != nil {
				return err
			}
			dir := shellescape.Quote(args[0])
			a.printf("wrote %s. Next:\n  make -C %[1]s\n  recod test -r %[1]s\n  recod plugin inspect %s", dir, shellescape.Quote(built))
			return nil
		},
	}
	command.Flags().StringVar(&lang, "lang", "go", "the `LANGUAGE`: "+strings.Join(scaffold.Languages(), ", "))
	_ = command.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions(scaffold.Languages(), cobra.ShellCompDirectiveNoFileComp))
	return command
}
