package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/bloom"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/request"
	"github.com/recod/recod/internal/server"
	"github.com/recod/recod/internal/tier"
	"github.com/recod/recod/internal/value"
)

// getter shows one source.
type getter struct {
	*app
	plan   *plan.Plan
	source *plan.Source
	reader *tier.Reader
	all    bool
	failed bool
}

func (a *app) get() *cobra.Command {
	g := &getter{app: a}
	command := &cobra.Command{
		Use:   "get SOURCE [name=value]...",
		Short: "Show a source's key, and what each tier holds",
		Long: `Show the key that a request with these params would read for a source, and what each tier holds
under it. For a per-item source, item=ID names the item. key=KEY fills the key's placeholder directly.`,
		Example:           "  recod get history uid=7\n  recod get video item=v42\n  recod get history key=u7",
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(sourceNames, "item=", "key="),
		RunE: func(command *cobra.Command, args []string) error {
			values, err := pairs(args[1:])
			if err != nil {
				return err
			}
			return a.withRules(func(p *plan.Plan, lease *tier.Lease) (err error) {
				g.plan = p
				if g.source, err = p.Source(args[0]); err != nil {
					return err
				}
				if g.reader, err = tier.NewReader(p, lease); err != nil {
					return err
				}
				defer g.reader.Wait()
				_ = lease.Warm() // a store that is down shows at its tier, if it is one of this source's
				return g.run(command.Context(), values)
			})
		},
	}
	command.Flags().BoolVar(&g.all, "all", false, "show all of a long list")
	return command
}

// own takes one of get's own names out of values, unless the rules have a param of that name.
func (g *getter) own(values url.Values, name string) []string {
	if _, err := g.plan.Param(name); err == nil {
		return nil
	}
	defer values.Del(name)
	return values[name]
}

func (g *getter) run(ctx context.Context, values url.Values) error {
	s := g.source
	if given := g.own(values, "key"); given != nil && s.Key != nil {
		fillings, err := fillingsIn(s, given)
		if err != nil {
			return err
		}
		return g.show(ctx, fillings)
	}
	items := append(g.own(values, "item"), g.own(values, "item.id")...)
	if s.PerItem && len(items) != 1 {
		return usagef("%s is per item: name one with item=ID", s.Name)
	}
	items = append(items, "")

	asked, err := server.NewRequest("", server.Params(values))
	if err != nil {
		return usageError{err}
	}
	in := request.Input{Params: asked.Params, Patient: true}
	if asked.Seed != nil {
		in.Seed = *asked.Seed
	}
	r, err := request.New(g.plan, g.reader, in)
	if err != nil {
		return err
	}
	defer r.Release()
	if s.Key == nil {
		computed, err := r.Value(ctx, s, items[0])
		if err == nil {
			g.printf("%s = %s\n  computed as %s", s.Name, show(computed), s.Value.Text)
		}
		return err
	}
	fillings, err := r.Fillings(ctx, s, items[0])
	if err != nil {
		return fmt.Errorf("the key of %s cannot be worked out: %w", s.Name, err)
	}
	return g.show(ctx, fillings)
}

func (g *getter) show(ctx context.Context, fillings []string) error {
	s := g.source
	if len(fillings) == 0 {
		g.printf("%s is absent: with these params there is nothing to fill %q with, so nothing is read", s.Name, s.Key.Text)
	}
	for _, filling := range fillings {
		g.printf("key %s", show(s.Key.Key(filling)))
		if s.Cache != nil {
			g.printf("  %s: in each daemon's own memory, for up to %s", s.Cache.Store.Name, duration(s.Cache.TTL+s.Stale))
		}
		if s.Bloom != nil {
			g.printf("  bloom %s: %s", s.Bloom.Name, map[bloom.Answer]string{
				bloom.No: "no, so a request reads none of the tiers below", bloom.Maybe: "maybe", bloom.Unknown: "cannot tell",
			}[g.reader.Ask(s, filling)])
		}
		for _, holding := range g.reader.Inspect(ctx, s, filling) {
			g.showTier(g.heading(holding, filling), holding)
		}
	}
	if g.failed {
		return errors.New("a tier could not be read")
	}
	return nil
}

func (g *getter) heading(h tier.Holding, filling string) string {
	switch {
	case h.Stale:
		return h.Store.Name + " (stale, read " + ago(h.ReadAt) + ")"
	case h.Cache && h.Cell != nil:
		return h.Store.Name + " (read " + ago(h.ReadAt) + ")"
	case !h.Cache && h.Key.Name != g.source.Key.Key(filling):
		return h.Store.Name + " (key " + show(h.Key.Name) + ")"
	}
	return h.Store.Name
}

func (g *getter) showTier(name string, h tier.Holding) {
	const mostShown = 20
	schema, cell := g.source.Schema, h.Cell
	var rows [][]string
	switch {
	case h.Err != nil:
		g.failed = true
		g.printf("  %s: failed: %v", name, h.Err)
	case cell == nil:
		g.printf("  %s: not cached", name)
	case cell.State == value.Absent:
		g.printf("  %s: absent", name)
	case schema.Type == value.RecordType:
		g.printf("  %s: a record", name)
		for i, field := range schema.Fields {
			rows = append(rows, []string{field.Name, show(cell.Field(i).Go(field.Type))})
		}
	case schema.Type == value.ListType:
		g.printf("  %s: a list of %s", name, plural(len(cell.List().Entries), "id"))
		for i, e := range cell.List().Entries {
			if i == mostShown && !g.all {
				rows = append(rows, []string{"...", "--all shows the rest"})
				break
			}
			rows = append(rows, []string{show(e.ID), strconv.FormatFloat(e.Score, 'f', -1, 64)})
		}
	default:
		g.printf("  %s: %s", name, show(cell.Value().Go(schema.Type)))
	}
	g.table("    ", rows)
}
