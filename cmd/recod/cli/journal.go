package cli

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) journal() *cobra.Command {
	return &cobra.Command{
		Use:   "journal",
		Short: "Print the journal's lines",
		Long: `Print the lines of the journal that the rules name, from its Kafka topic or from the files in --data.
They are the lines that build and eval read: in the order in which they were logged, without repeats, and without erased users.`,
		Example: `  recod journal > journal.jsonl
  recod journal | recod diff rules/ new/ --requests -`,
		Args: argumentCount(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			p, _, err := a.loadRules(nil)
			if err != nil {
				return err
			}
			source, err := a.journalAt(p, nil)
			if err != nil {
				return err
			}
			out := bufio.NewWriter(a.stdout)
			for line, err := range source.Read(command.Context()) {
				if err == nil {
					_, err = out.WriteString(line.Text() + "\n")
				}
				if err != nil {
					return errors.Join(err, out.Flush())
				}
			}
			return out.Flush()
		},
	}
}
