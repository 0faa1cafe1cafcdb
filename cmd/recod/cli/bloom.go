package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/tier"
)

func (a *app) bloom() *cobra.Command {
	command := &cobra.Command{
		Use:     "bloom",
		Short:   "Rebuild or inspect Bloom filters",
		Example: "  recod bloom rebuild personalised\n  recod bloom status",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("a subcommand is needed: rebuild or status") },
	}
	command.AddCommand(&cobra.Command{
		Use:   "rebuild NAME",
		Short: "Build a filter from a scan of its sources' storage",
		Long: `Build a filter from a scan of its sources' storage, while serving and loading go on. A filter is
not used until it has been built once. After that, load keeps it up to date.`,
		Example:           "  recod bloom rebuild personalised",
		Args:              argumentCount(1, 1),
		PreRun:            a.createStore,
		ValidArgsFunction: a.completion(bloomNames),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := interruptible(command.Context()) // An interrupted rebuild must still delete its shards.
			defer stop()
			return a.eachFilter(args, func(f *bloom.Filter, lease *tier.Lease) error {
				if err := a.rebuild(ctx, f, lease); err != nil {
					return err
				}
				return a.printStatus(ctx, f)
			})
		},
	}, &cobra.Command{
		Use:               "status [NAME]...",
		Short:             "Show each filter's fill, age and estimated error rate",
		Long:              "Show each filter's fill, age and estimated error rate. The command fails if a filter needs a rebuild.",
		Example:           "  recod bloom status",
		ValidArgsFunction: a.completion(bloomNames),
		RunE: func(command *cobra.Command, args []string) error {
			return a.eachFilter(args, func(f *bloom.Filter, _ *tier.Lease) error { return a.printStatus(command.Context(), f) })
		},
	})
	return command
}

// eachFilter calls do with each of the named filters, or with all if none is named.
func (a *app) eachFilter(names []string, do func(*bloom.Filter, *tier.Lease) error) error {
	return a.withRules(func(p *plan.Plan, lease *tier.Lease) (failures error) {
		if len(p.Blooms) == 0 {
			return errors.New("the rules declare no Bloom filter")
		}
		if len(names) == 0 {
			names = bloomNames(p)
		}
		for _, name := range names {
			b, err := p.Bloom(name)
			if err != nil {
				return err
			}
			filter, err := lease.Filter(b)
			if err == nil {
				err = do(filter, lease)
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
}

func (a *app) rebuild(ctx context.Context, f *bloom.Filter, lease *tier.Lease) error {
	if len(f.Sources) == 0 {
		return fmt.Errorf("no source has the option bloom: %s, so there is nothing to scan", f.Name)
	}
	scanned := 0
	bar := newProgress(a.stderr)
	err := f.Rebuild(ctx, lease.Store, func(keys int) {
		scanned = keys
		bar.counting("scanning", keys, -1)
	})
	bar.clear()
	if err != nil {
		return fmt.Errorf("the filter %s was not rebuilt: %w", f.Name, err)
	}
	a.notef("rebuilt %s from %s; a running daemon loads it within %s", f.Name, plural(scanned, "key"), duration(f.Refresh))
	return nil
}

// printStatus prints a filter's status. It returns an error if the filter needs a rebuild.
func (a *app) printStatus(ctx context.Context, f *bloom.Filter) error {
	status, err := f.Status(ctx)
	if err != nil {
		return err
	}
	a.printf("%s, in %s", f.Name, f.Store.Name)
	rows := [][]string{{"state", "in use"}}
	reason := status.Unused
	if reason != "" {
		rows[0][1] = "not in use: " + reason
	}
	if !status.Built.IsZero() {
		age := ago(status.Built)
		if f.MaxAge > 0 {
			age += "; max_age " + duration(f.MaxAge)
		}
		rows = append(rows,
			[]string{"built", status.Built.Format(time.RFC3339) + ", " + age},
			[]string{"size", humanize.IBytes(uint64(status.Bytes)) + " in " + plural(status.Shards, "shard")},
			[]string{"fill", percent(status.Fill) + " of its bits"},
			[]string{"keys", fmt.Sprintf("about %s; capacity is %s", humanize.Comma(int64(status.Members)), humanize.Comma(int64(f.Capacity)))},
			[]string{"error rate", fmt.Sprintf("about %s; error_rate is %s", percent(status.ErrorRate), percent(f.ErrorRate))})
	}
	if status.Resized {
		reason = "it was built for another capacity or error_rate"
	} else if status.ErrorRate > 2*f.ErrorRate && status.Members > f.Capacity {
		reason = "it holds more keys than its capacity, so raise capacity first"
	}
	if status.Lost > 0 {
		reason = "its store has lost part of it"
		rows = append(rows, []string{"lost", plural(status.Lost, "shard") + ", whose keys are all let through"})
	}
	for _, s := range status.Uncovered {
		reason = "it does not cover every source"
		rows = append(rows, []string{"not covered", s.Name + ", whose storage was not part of the last rebuild"})
	}
	if !status.Building.IsZero() {
		rows = append(rows, []string{"rebuild", "began " + ago(status.Building) + ", and has not finished"})
	}
	a.table("  ", rows)
	if reason != "" {
		return fmt.Errorf("%s needs `recod bloom rebuild %[1]s`: %s", f.Name, reason)
	}
	return nil
}

func bloomNames(p *plan.Plan) (names []string) {
	for _, b := range p.Blooms {
		names = append(names, b.Name)
	}
	return names
}
