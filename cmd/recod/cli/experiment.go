package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/recod/recod/cmd/recod/internal/gcpace"
	"github.com/recod/recod/engine/experiment"
	"github.com/recod/recod/rules/plan"
)

func (a *app) experiment() *cobra.Command {
	var phase int
	var asJSON bool
	command := &cobra.Command{
		Use:   "experiment [NAME] [JOURNAL]...",
		Short: "Say which arm of an experiment is better",
		Long: `Compare each arm of an experiment with the first, on the experiment's goals. With no NAME, judge every experiment.
The pages and events come from the journal in --data or in the rules' topic, or from the journals in the folders given.

The intervals stay valid however often you look, so you can stop as soon as there is a verdict.
A change of shares starts a new phase. The latest phase that has several arms is judged, unless you give --phase.`,
		Example: `  recod experiment freshness
  recod experiment freshness --phase 1
  recod experiment freshness journals/ --json`,
		ValidArgsFunction: a.completion(experimentNames),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("phase") && phase < 1 {
				return usagef("--phase must be 1 or more")
			}
			p, _, err := a.loadRules(nil)
			if err != nil {
				return err
			}
			sources, paths, err := experimentsToJudge(p, args)
			if err != nil {
				return err
			}
			lines, err := a.journalAt(p, paths)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(command.Context())
			defer stop()
			go gcpace.Run(ctx)
			for i, s := range sources {
				bar := newProgress(a.stderr)
				progress := func(lines int) { bar.counting("reading", lines, -1) }
				report, err := experiment.Judge(ctx, p, s, experiment.Options{Journal: lines, Phase: phase, ReadAhead: true, Progress: progress})
				bar.clear()
				if err != nil {
					return err
				}
				if asJSON {
					if err := json.NewEncoder(a.stdout).Encode(report); err != nil {
						return err
					}
					continue
				}
				if i > 0 {
					a.printf("")
				}
				a.printExperiment(report)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.IntVar(&phase, "phase", 0, "judge the phase with this `NUMBER`, and not the latest")
	flags.Bool("journal", true, "read the journal, as this command always does")
	_ = flags.MarkHidden("journal") // build and eval need this flag, so users will type it here too.
	flags.BoolVar(&asJSON, "json", false, "print JSON, a line for each experiment")
	return command
}

// experimentsToJudge returns the experiments and the journals that a command line names.
func experimentsToJudge(p *plan.Plan, args []string) (sources []*plan.Source, journals []string, _ error) {
	if len(p.Experiments) == 0 {
		return nil, nil, errors.New("the rules have no experiments")
	}
	for _, arg := range args {
		s, err := p.Experiment(arg)
		switch {
		case err == nil:
			sources = append(sources, s)
		case namesJournal(arg):
			journals = append(journals, arg)
		default:
			return nil, nil, err
		}
	}
	if sources == nil {
		sources = p.Experiments
	}
	return sources, journals, nil
}

func experimentNames(p *plan.Plan) (names []string) {
	for _, s := range p.Experiments {
		names = append(names, s.Experiment.Name)
	}
	return names
}
