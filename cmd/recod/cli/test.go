package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/engine/ruletest"
)

func (a *app) test() *cobra.Command {
	return &cobra.Command{
		Use:   "test [NAME]...",
		Short: "Run the tests in the rule files",
		Long: `Run the tests in the rule files, or those whose names contain one of the NAMEs.
A test brings its own data, so no store is needed or touched. Plugins really run.`,
		Example: "  recod test -r rules/\n  recod test -r rules/ dirty",
		RunE: func(command *cobra.Command, args []string) error {
			plugins := a.pluginLease()
			defer plugins.Close()
			p, _, err := a.loadRules(plugins)
			if err != nil {
				return err
			}
			var passed, failed int
			for _, t := range p.Tests {
				if len(args) > 0 && !slices.ContainsFunc(args, func(part string) bool { return strings.Contains(t.Name, part) }) {
					continue
				}
				if report := ruletest.Run(command.Context(), p, t); report != nil {
					failed++
					a.printf("FAIL  %s (%s)\n      %s", t.Name, t.Place, strings.Join(report, "\n      "))
				} else {
					passed++
					a.printf("ok    %s", t.Name)
				}
			}
			switch {
			case len(p.Tests) == 0:
				return errors.New(`the rules have no "tests:"`)
			case passed+failed == 0:
				return fmt.Errorf("no test's name contains any of %q", args)
			}
			a.printf("%d passed, %d failed", passed, failed)
			if failed > 0 {
				return fmt.Errorf("%s failed", plural(failed, "test"))
			}
			return nil
		},
	}
}
