// Package cli implements the recod command. Each subcommand has a file of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/recod/recod/cmd/recod/internal/version"
	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/store"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// app is the state that all the subcommands share: the global flags, the kinds, and the standard streams.
type app struct {
	rules   []string // the paths from --rules
	dataDir string
	// kinds are the kinds that a user's own build adds.
	kinds []kind.Kind
	// catalog has both the built-in kinds and the added kinds.
	catalog plan.Catalog
	// ifMissing says what to do if the embedded store does not exist. It is store.Refuse unless the command writes.
	ifMissing store.IfMissing

	stdin          io.Reader
	stdout, stderr io.Writer

	// notedUnbuilt are the Bloom filters that noteUnbuilt has already mentioned.
	notedUnbuilt []*plan.Bloom
}

// usageError is an error in the command line itself, whatever the rules say. It makes the exit status exitUsage.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs recod with the process's arguments, and then exits the process. Rules can use the given kinds as well as the
// built-in kinds.
func Main(kinds ...kind.Kind) {
	embedded.SuspendBetweenTransactions()
	os.Exit(Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, kinds...))
}

// Run runs recod with the given arguments, which do not include the program's name, and returns the exit status.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer, kinds ...kind.Kind) int {
	a := &app{kinds: kinds, catalog: catalog.New(), stdin: stdin, stdout: stdout, stderr: stderr}
	if err := kind.AddTo(&a.catalog, kinds); err != nil {
		a.notef("recod: %v", err)
		return exitFailure
	}
	root := a.root()
	// Cobra runs PersistentPreRun only once it has accepted the command line, so any earlier error is a usage error.
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		a.notef("%v\nrecod: the rules have %s", problems, plural(len(problems), "error"))
		return exitFailure
	}
	a.notef("recod: %v", err)
	if _, isUsage := errors.AsType[usageError](err); isUsage || !parsed {
		a.notef("Run '%s --help' for usage.", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "recod",
		Short:         "recod serves recommendations from YAML rules",
		Example:       "  recod demo\n  recod serve -r rules/",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.rules, "rules", "r", []string{"."}, "the `PATH` of a rule file, or of a directory of rule files; can be repeated")
	flags.StringVar(&a.dataDir, "data", "recod-data", "the `DIR` that holds the embedded store")
	// Register --version and --help early. Otherwise cobra takes the word after either flag for that flag's value.
	root.InitDefaultVersionFlag()
	root.InitDefaultHelpFlag()
	root.AddCommand(a.demo(), a.serve(), a.check(), a.test(), a.query(), a.load(), a.build(), a.builds(), a.eval(), a.diff(), a.experiment(), a.journal(),
		a.bench(), a.schema(), a.get(), a.delete(), a.erase(), a.bloom(), a.migrate(), a.plugin())
	return root
}

// interruptible returns a context that is canceled by Ctrl-C or SIGTERM. A second signal ends the process at once.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// argumentCount returns a check that a command has from least to most arguments. If most is -1, there is no upper limit.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("got %s, but the usage is: %s %s", plural(len(args), "argument"), command.Parent().CommandPath(), command.Use)
		}
		return nil
	}
}
