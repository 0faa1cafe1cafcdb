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
		Long: `Print the JSON Schema of rule files. Save the schema next to your rules. Most editors will then
complete and check any rule file that starts with this line:

  # yaml-language-server: $schema=recod.schema.json`,
		Example: "  recod schema > recod.schema.json",
		Args:    argumentCount(0, 0),
		Run: func(*cobra.Command, []string) {
			form := rules.Form(a.catalog)
			if markdown {
				a.printf("%s", strings.TrimSpace(schema.Markdown(form)))
			} else {
				a.printf("%s", schema.JSON(form))
			}
		},
	}
	command.Flags().BoolVar(&markdown, "markdown", false, "print a reference of every key in Markdown, instead of the JSON Schema")
	return command
}
