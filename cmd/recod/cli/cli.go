// Package cli is the recod command, with a file for each of its subcommands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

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

// app is what every command has: the common flags, and its streams.
type app struct {
	rules   []string
	dataDir string
	// kinds are those that the program adds, and catalog has them with the built-in kinds.
	kinds   []kind.Kind
	catalog plan.Catalog
	// ifMissing is store.Refuse unless the command writes.
	ifMissing store.IfMissing

	stdin          io.Reader
	stdout, stderr io.Writer

	unbuilt []*plan.Bloom // that have had their note
}

// usageError is a command line that makes no sense whatever the rules say.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command on the command line, and ends the process. Every command knows the given kinds
// as well as the built-in ones.
func Main(kinds ...kind.Kind) {
	embedded.SuspendBetweenTransactions()
	os.Exit(Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, kinds...))
}

// Run runs a command line, and returns its exit status.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer, kinds ...kind.Kind) int {
	a := &app{kinds: kinds, catalog: catalog.New(), stdin: stdin, stdout: stdout, stderr: stderr}
	if err := kind.AddTo(&a.catalog, kinds); err != nil {
		a.notef("recod: %v", err)
		return exitFailure
	}
	root := a.root()
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		a.notef("%v\nrecod: the rules have %s", problems, plural(len(problems), "mistake"))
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
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.rules, "rules", "r", []string{"."}, "a rule file, or a directory of them, at `PATH`; can be repeated")
	flags.StringVar(&a.dataDir, "data", "recod-data", "the `DIR` that holds the embedded store")
	// Until cobra knows these two, it takes the word after them for their value.
	root.InitDefaultVersionFlag()
	root.InitDefaultHelpFlag()
	root.AddCommand(a.demo(), a.serve(), a.check(), a.test(), a.query(), a.load(), a.build(), a.eval(), a.diff(), a.bench(), a.schema(),
		a.get(), a.delete(), a.bloom(), a.migrate(), a.plugin())
	return root
}

// release is the version that `make dist` links in.
var release string

func version() string {
	if release != "" {
		return release
	} else if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// interruptible returns a context that Ctrl-C and SIGTERM end. A second signal ends the process at once.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// takes checks the number of a command's arguments; most is -1 for any.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("got %s, but the form is: %s %s", plural(len(args), "argument"), command.Parent().CommandPath(), command.Use)
		}
		return nil
	}
}
