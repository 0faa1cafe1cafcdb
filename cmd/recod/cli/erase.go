package cli

import (
	"github.com/spf13/cobra"

	"github.com/recod/recod/cmd/recod/internal/server"
	"github.com/recod/recod/engine/erase"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

func (a *app) erase() *cobra.Command {
	return &cobra.Command{
		Use:   "erase name=value...",
		Short: "Remove everything that recod holds about a user",
		Long: `Remove every key that has a user's id in it from the stores and caches, and the user's lines from the journal.
Keys that other users share are kept. Daemons that run on the same data directory forget the user too.
Repeat the param to erase several users at once, which is much quicker than one at a time.`,
		Example: "  recod erase uid=7\n  recod erase uid=7 uid=8",
		Args:    argumentCount(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			values, err := parsePairs(args)
			if err != nil {
				return err
			}
			return a.withRules(func(p *plan.Plan, lease *tier.Lease) error {
				report, err := erase.Run(command.Context(), p, lease, a.dataDir, server.ErasureParams(values))
				if report.Unreached != nil { // Otherwise the erasure did not begin.
					a.printErasure(report)
				}
				return err
			})
		},
	}
}

func (a *app) printErasure(report erase.Report) {
	for _, removed := range report.Removed {
		a.printf("removed %s of %s from %s", plural(removed.Keys, "key"), removed.Source, removed.Store)
	}
	if len(report.Removed) == 0 {
		a.printf("removed no stored key")
	}
	a.printf("removed %s from the journal", plural(report.JournalLines, "line"))
	if report.ServedLogLines > 0 {
		a.printf("removed %s from the served log", plural(report.ServedLogLines, "line"))
	}
	if report.SetAside > 0 {
		a.printf("removed %s that inputs had set aside", plural(report.SetAside, "message"))
	}
	a.printf("not reached:")
	for _, note := range report.Unreached {
		a.printf("  %s", note)
	}
}
