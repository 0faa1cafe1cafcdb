package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/schema"
)

func (a *app) schema() *cobra.Command {
	var markdown bool
	command := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of rule files, for editors",
		Long: `Print the JSON Schema of rule files. Save it beside them, and most editors will complete and
check a file that starts with this line:

  # yaml-language-server: $schema=recod.schema.json`,
		Example: "  recod schema > recod.schema.json",
		Args:    takes(0, 0),
		Run: func(*cobra.Command, []string) {
			if form := rules.Form(a.catalog); markdown {
				a.printf("%s", strings.TrimSpace(schema.Markdown(form)))
			} else {
				a.printf("%s", schema.JSON(form))
			}
		},
	}
	command.Flags().BoolVar(&markdown, "markdown", false, "print a reference for people instead")
	return command
}
