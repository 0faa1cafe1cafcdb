package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
)

func (a *app) builds() *cobra.Command {
	keep := keepFlag(build.DefaultKeep)
	withKeeper := func(do func(context.Context, *build.Keeper, []string) error) func(*cobra.Command, []string) error {
		return func(command *cobra.Command, args []string) error {
			return a.withRules(func(p *plan.Plan, lease *tier.Lease) error {
				note := func(text string) { a.notef("note: %s", text) }
				return do(command.Context(), &build.Keeper{Plan: p, Lease: lease, Keep: int(keep), Note: note}, args)
			})
		}
	}
	var asJSON bool
	command := &cobra.Command{
		Use:   "builds",
		Short: "List, promote and roll back builds",
		Long: `List the builds that are kept, the latest first. A build is the lists, ALS vectors and models that one run of
recod build made. They take effect together. Histories, counters and content vectors belong to no build.`,
		Example: "  recod builds\n  recod builds promote\n  recod builds rollback",
		Args:    cobra.NoArgs,
		RunE:    withKeeper(func(ctx context.Context, k *build.Keeper, _ []string) error { return a.listBuilds(ctx, k, asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	promote := &cobra.Command{
		Use:   "promote [NUMBER]",
		Short: "Serve a staged build, or an earlier one",
		Long: `Put in force what a build made. With no NUMBER, that is the latest staged build.
Whatever the build did not make stays as it is.`,
		Example: "  recod builds promote\n  recod builds promote 12",
		Args:    argumentCount(0, 1),
		RunE:    withKeeper(a.promoteBuild),
	}
	keep.register(promote.Flags())
	var force bool
	remove := &cobra.Command{
		Use:     "remove NUMBER",
		Short:   "Remove a build that is not served",
		Long:    "Remove a build of which nothing is served, to free its room now. Later builds remove old ones by themselves.",
		Example: "  recod builds remove 12",
		Args:    argumentCount(1, 1),
		RunE: withKeeper(func(ctx context.Context, k *build.Keeper, args []string) error {
			return a.removeBuild(ctx, k, args[0], force)
		}),
	}
	remove.Flags().BoolVar(&force, "force", false, "also remove the last build of sources and models that these rules no longer build")
	command.AddCommand(promote, &cobra.Command{
		Use:     "rollback",
		Short:   "Return to the build before the one in force",
		Long:    "Return to the lists and models that the build in force replaced. No history or counter changes.",
		Example: "  recod builds rollback",
		Args:    argumentCount(0, 0),
		RunE:    withKeeper(a.rollBack),
	}, remove)
	return command
}

// keepFlag is the value of --keep.
type keepFlag int

func (k *keepFlag) register(flags *pflag.FlagSet) {
	flags.Var(k, "keep", "keep this `NUMBER` of builds of each source and model, with the new one")
}

func (k *keepFlag) String() string { return strconv.Itoa(int(*k)) }
func (k *keepFlag) Type() string   { return "int" }

func (k *keepFlag) Set(text string) error {
	const most = 100
	count, err := strconv.Atoi(text)
	if err != nil || count < 2 || count > most {
		return fmt.Errorf("give a number from 2 to %d; daemons still read the last build while they switch to the new one", most)
	}
	*k = keepFlag(count)
	return nil
}

// buildNumber returns the number of the build that an argument names: by its number, or as "staged".
func buildNumber(k *build.Keeper, arg string) (int, error) {
	if arg == string(builds.Staged) {
		m, err := k.Manifest()
		if err != nil {
			return 0, err
		}
		return m.LatestStaged()
	}
	number, err := strconv.Atoi(arg)
	if err != nil {
		return 0, usagef("%.100q is not a build: give its number, as recod builds lists it, or the word staged", arg)
	}
	return number, nil
}

func (a *app) promoteBuild(ctx context.Context, k *build.Keeper, args []string) error {
	number, err := buildNumber(k, append(args, string(builds.Staged))[0])
	if err != nil {
		return err
	}
	if err := k.Promote(ctx, number); err != nil {
		return err
	}
	a.printf("build %d is in force", number)
	a.noteLag(buildLag(k.Plan))
	return settle(ctx, k, number)
}

func (a *app) rollBack(ctx context.Context, k *build.Keeper, _ []string) error {
	from, to, err := k.Rollback(ctx)
	if err != nil {
		return err
	}
	if to == 0 {
		a.printf("build %d is rolled back, and the data from before it is served", from)
	} else {
		a.printf("build %d is rolled back, and build %d is in force", from, to)
	}
	a.noteLag(buildLag(k.Plan))
	if to == 0 {
		return nil
	}
	return settle(ctx, k, to)
}

func (a *app) removeBuild(ctx context.Context, k *build.Keeper, arg string, force bool) error {
	number, err := buildNumber(k, arg)
	if err == nil {
		err = k.Remove(ctx, number, force)
	}
	if err == nil {
		a.printf("removed build %d", number)
	}
	return err
}

// settle does the work that is left once a build is in force.
func settle(ctx context.Context, k *build.Keeper, number int) error {
	if err := k.Settle(ctx); err != nil {
		return fmt.Errorf("build %d is in force, but some work is left, which `recod builds promote %[1]d` finishes: %w", number, err)
	}
	return nil
}

// buildLag returns how long a running daemon can take to see that another build is in force.
func buildLag(p *plan.Plan) time.Duration {
	lag := builds.Refresh
	for _, s := range p.Sources {
		if o := s.BuildOutput(); o != nil && !o.Served {
			lag = max(lag, p.Lag(s))
		}
	}
	return lag
}

// listedBuild is a line of `recod builds`.
type listedBuild struct {
	Number int       `json:"number"`
	State  string    `json:"state"`
	Began  time.Time `json:"began"`
	Rules  string    `json:"rules"`
	// Has names the sources and models that the build still has, and Served those that are served from it.
	Has    []string `json:"has"`
	Served []string `json:"served"`
}

func (a *app) listBuilds(ctx context.Context, k *build.Keeper, asJSON bool) error {
	m, err := k.Manifest()
	if err != nil {
		return err
	}
	uncopied, err := k.Uncopied(ctx, m.Served())
	if err != nil {
		return err
	}
	for _, s := range uncopied {
		k.Note(fmt.Sprintf("%s has not been copied to its own keys; unless a command is doing that, run `recod builds promote %d`", s.Name, m.InForce()))
	}
	listed := listedBuilds(m)
	if asJSON {
		return json.NewEncoder(a.stdout).Encode(listed)
	}
	if len(listed) == 0 {
		a.printf("there are no builds yet")
		return nil
	}
	rows := [][]string{{"build", "state", "began", "rules", "has"}}
	for _, b := range listed {
		has := strings.Join(b.Has, ", ")
		if len(b.Served) > 0 && len(b.Served) < len(b.Has) {
			has += "; still serves " + strings.Join(b.Served, ", ")
		}
		rows = append(rows, []string{strconv.Itoa(b.Number), b.State, b.Began.Format(time.RFC3339), b.Rules, has})
	}
	a.table("", rows)
	return nil
}

func listedBuilds(m *builds.Manifest) []listedBuild {
	served := m.Served()
	listed := []listedBuild{}
	for _, b := range slices.Concat(m.Promoted, m.Others) {
		line := listedBuild{Number: b.Number, State: string(b.State), Began: b.Began, Rules: b.Rules, Served: []string{}}
		for _, o := range b.Outputs {
			line.Has = append(line.Has, o.Name)
			if served[o.ID] == b.Number {
				line.Served = append(line.Served, o.Name)
			}
		}
		line.Has = slices.Compact(line.Has) // A source has an output for each key that its tiers have.
		line.Served = slices.Compact(line.Served)
		switch {
		case b.Number == m.InForce():
			line.State = "in force"
		case len(line.Served) > 0:
			line.State = "still served"
		case b.State == "":
			line.State = "replaced"
		}
		listed = append(listed, line)
	}
	slices.SortFunc(listed, func(a, b listedBuild) int { return b.Number - a.Number })
	return slices.CompactFunc(listed, func(a, b listedBuild) bool { return a.Number == b.Number })
}

// noteUnreadBuilds points out each source that builds have made, and that these rules read only from its own keys.
func (a *app) noteUnreadBuilds(p *plan.Plan, lease *tier.Lease) {
	for _, s := range p.Sources {
		o := s.AssumingBuilt().BuildOutput()
		if o == nil || s.BuildOutput() != nil {
			continue
		}
		m := lease.ReadBuilds(o.Homes).Manifest
		if m != nil && m.Served()[o.ID] != 0 {
			a.notef("note: builds have made %s, but it has no build option in these rules, so their values are not read", s.Name)
		}
	}
}
