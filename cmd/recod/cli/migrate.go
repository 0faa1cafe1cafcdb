package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/store"
)

type migrateFlags struct {
	wait              time.Duration
	rate              int
	prune, skipHashed bool
	force             bool
}

var migrateActions = []string{"status", "advance", "rollback", "copy", "verify"}

func (a *app) migrate() *cobra.Command {
	var f migrateFlags
	command := &cobra.Command{
		Use:   "migrate STORE [" + strings.Join(migrateActions, "|") + "]",
		Short: "Move a site from one store to another while it serves",
		Long: `Run a store of type migration through its phases: old only; write both and read old; write both
and read new; new only.

  status     show the migration's phase, and each node's; this is the default
  advance    go to the next phase, once every live node is in the current one
  rollback   go back to the previous phase
  copy       copy the keys from the store that is read to the other store; run it again to resume
  verify     compare the two stores; reads switch only after a verify finds no difference`,
		Example: "  recod migrate moving advance\n  recod migrate moving copy --rate 20000\n  recod migrate moving verify",
		Args:    argumentCount(1, 2),
		PreRun:  a.createStore,
		ValidArgsFunction: func(command *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return migrateActions, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completion(migrationNames)(command, args, begun)
		},
		RunE: func(command *cobra.Command, args []string) error {
			action := append(args, "status")[1]
			switch {
			case !slices.Contains(migrateActions, action):
				return usagef("unknown action %q: %s", action, suggest.Hint(action, migrateActions))
			case f.rate < 1:
				return usagef("--rate must be at least 1 key a second")
			case f.prune && action != "copy":
				return usagef("--prune applies only to copy")
			case f.force && !f.prune && action != "advance" && action != "rollback":
				return usagef("--force applies only to advance, rollback and copy --prune")
			case f.skipHashed && action != "verify":
				return usagef("--skip-hashed applies only to verify")
			}
			ctx, stop := interruptible(command.Context()) // An interrupted copy must still record its progress.
			defer stop()
			return a.runMigrate(ctx, args[0], action, f)
		},
	}
	flags := command.Flags()
	flags.DurationVar(&f.wait, "wait", 30*time.Second, "how long nodes have to acknowledge a phase")
	flags.IntVar(&f.rate, "rate", 5000, "the most `KEYS` a second that copy and verify go through")
	flags.BoolVar(&f.prune, "prune", false, "make copy delete the sources' keys from the other store, if the store that is read lacks them")
	flags.BoolVar(&f.force, "force", false, "roll back, prune or go to the last phase, even if a store may have lost keys")
	flags.BoolVar(&f.skipHashed, "skip-hashed", false, "let verify pass even if memcached has keys that are known only by their hash")
	return command
}

func migrationNames(p *plan.Plan) (names []string) {
	for _, s := range p.Stores {
		if migration.Is(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (a *app) runMigrate(ctx context.Context, name, action string, f migrateFlags) (err error) {
	p, _, err := a.loadRules(nil)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(p.Stores, func(s *store.Declaration) bool { return s.Name == name && migration.Is(s) })
	names := migrationNames(p)
	if names == nil {
		return errors.New("the rules declare no store of type migration")
	}
	if at < 0 {
		return fmt.Errorf("%q is not a store of type migration: %s", name, suggest.Hint(name, names))
	}
	o, err := migration.Operate(p, p.Stores[at], a.environment())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, o.Close()) }()
	o.Wait = f.wait
	o.Force = f.force

	// Every action ends by printing the status, which advance and rollback return themselves.
	conclude := o.Status
	switch action {
	case "advance":
		conclude = o.Advance
	case "rollback":
		conclude = o.Rollback
	case "copy":
		err = a.copyKeys(ctx, o, f)
	case "verify":
		err = a.verifyKeys(ctx, o, f)
	}
	if err != nil {
		return err
	}
	status, err := conclude(ctx)
	if err == nil {
		a.printMigration(p.Stores[at], status)
	}
	return err
}

// pace returns the rate limit of a copy or verify, with callbacks that show its progress.
func (f migrateFlags) pace(bar *progress, task string) migration.Pace {
	return migration.Pace{
		Rate:       f.rate,
		Listing:    func(keys int) { bar.counting("listing keys", keys, -1) },
		OnProgress: func(parts int) { bar.counting(task, parts, migration.Parts) },
	}
}

func (a *app) copyKeys(ctx context.Context, o *migration.Operator, f migrateFlags) error {
	bar := newProgress(a.stderr)
	tally, err := o.Copy(ctx, f.pace(bar, "copying"), f.prune, func(part int) {
		a.notef("resuming a copy that was %d%% done", 100*part/migration.Parts)
	})
	bar.clear()
	extra := "left; --prune deletes them"
	if f.prune {
		extra = "deleted"
	}
	a.printTally(tally, "copied", "replaced", extra, "if the site needs them, load their sources again")
	if ctx.Err() != nil {
		return errors.New("the copy was interrupted; run it again to resume")
	}
	if err != nil && tally.Keys > 0 {
		return fmt.Errorf("%w; run the copy again to resume", err)
	}
	return err
}

func (a *app) verifyKeys(ctx context.Context, o *migration.Operator, f migrateFlags) error {
	bar := newProgress(a.stderr)
	tally, err := o.Verify(ctx, f.pace(bar, "verifying"), f.skipHashed)
	bar.clear()
	a.printTally(tally, "missing from "+tally.Other, "different", "copy --prune would delete them", "load their sources again, or give --skip-hashed")
	if errors.Is(err, migration.ErrDiffer) && tally.Missing.Count+tally.Unequal.Count > 0 {
		return fmt.Errorf("%w; run copy, and then verify again", err)
	}
	return err
}
