package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// getter runs `recod get` for one source.
type getter struct {
	*app
	*keyFinder
	all    bool   // --all
	saveTo string // --save
	failed bool   // some tier could not be read
}

func (a *app) get() *cobra.Command {
	g := &getter{app: a}
	command := &cobra.Command{
		Use:   "get SOURCE|MODEL [name=value]...",
		Short: "Show a source's key, and what each tier holds; or show a model",
		Long: `Show the key that a request with these params would read for a source, and what each tier holds
under it. For a per-item source, item=ID names the item. key=KEY gives the value of the key's placeholder directly.

For a model, show its age, its validation score and the importance of each feature.`,
		Example:           "  recod get history uid=7\n  recod get video item=v42\n  recod get history key=u7\n  recod get ranker --save ranker.txt",
		Args:              argumentCount(1, -1),
		ValidArgsFunction: a.completion(sourceAndModelNames, "item=", "key="),
		RunE: func(command *cobra.Command, args []string) error {
			values, err := parsePairs(args[1:])
			if err != nil {
				return err
			}
			return g.get(command.Context(), args[0], values)
		},
	}
	command.Flags().BoolVar(&g.all, "all", false, "show all of a long list")
	command.Flags().StringVar(&g.saveTo, "save", "", "write a built model to this `FILE`, as a LightGBM text model")
	return command
}

func (g *getter) get(ctx context.Context, name string, values url.Values) error {
	p, _, err := g.loadRules(nil)
	if err != nil {
		return err
	}
	_, notModel := p.Model(name)
	switch {
	case notModel == nil && len(values) > 0:
		return usagef("%s is a model, and takes no name=value", name)
	case notModel == nil:
		return g.withModelRules(func(p *plan.Plan, lease *tier.Lease) error {
			m, err := p.Model(name)
			if err != nil {
				return err
			}
			return g.getModel(ctx, m, lease, g.saveTo)
		})
	case g.saveTo != "":
		return fmt.Errorf("--save is for a model: %w", notModel)
	}
	return g.withKeyFinder(name, func(finder *keyFinder) error {
		if err := finder.connect(); err != nil {
			return err
		}
		g.keyFinder = finder
		return g.run(ctx, values)
	})
}

func (g *getter) run(ctx context.Context, values url.Values) error {
	if !g.source.Stored() {
		return g.showComputed(ctx, values)
	}
	keyParts, err := g.keyParts(ctx, values)
	if err != nil {
		return err
	}
	return g.show(ctx, keyParts)
}

func (g *getter) showComputed(ctx context.Context, values url.Values) error {
	r, item, err := g.request(values)
	if err != nil {
		return err
	}
	defer r.Release()
	computed, err := r.Value(ctx, g.source, item)
	if err == nil {
		g.printf("%s = %s\n  %s from %s", g.source.Name, show(computed), g.source.Computation.Kind, g.source.Input().Text)
	}
	return err
}

func (g *getter) show(ctx context.Context, keyParts []string) error {
	s := g.source
	if len(keyParts) == 0 {
		g.printf("%s is absent: the params give no value to a placeholder in the key %q, so nothing is read", s.Name, s.Key.Text)
	}
	for _, keyPart := range keyParts {
		g.printf("key %s", show(s.Key.Key(keyPart)))
		if s.LocalCache != nil {
			g.printf("  %s: in each daemon's own memory, for up to %s", s.LocalCache.Store.Name, duration(s.LocalCache.TTL+s.Stale))
		}
		if s.Bloom != nil {
			g.printf("  bloom %s: %s", s.Bloom.Name, map[bloom.Answer]string{
				bloom.No: "no, so a request reads none of the tiers below", bloom.Maybe: "maybe", bloom.Unknown: "cannot tell",
			}[g.runner.Reader.Ask(s, keyPart)])
		}
		for _, holding := range g.runner.Reader.Inspect(ctx, s, keyPart) {
			g.showTier(g.heading(holding, keyPart), holding)
		}
	}
	if g.failed {
		return errors.New("a tier could not be read")
	}
	return nil
}

// heading names a tier, with the age of a cached value, or the key if the tier has its own.
func (g *getter) heading(h tier.Holding, keyPart string) string {
	switch {
	case h.Stale:
		return h.Store.Name + " (stale, read " + ago(h.ReadAt) + ")"
	case h.Cache && h.Cell != nil:
		return h.Store.Name + " (read " + ago(h.ReadAt) + ")"
	case h.Build != 0:
		return fmt.Sprintf("%s (build %d)", h.Store.Name, h.Build)
	case !h.Cache && h.Key.Name != g.source.Key.Key(keyPart):
		return h.Store.Name + " (key " + show(h.Key.Name) + ")"
	}
	return h.Store.Name
}

func (g *getter) showTier(name string, h tier.Holding) {
	schema := g.source.Schema
	cell := h.Cell
	if cell != nil && schema.HasCounters() {
		cell = counter.AsOf(value.Heap, schema, cell, time.Now())
	}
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
			text := show(cell.Field(i).Go(field.Type))
			if cell.IsBlank(i) {
				text = "(blank)"
			}
			if field.IsCounter() {
				text = formatCount(cell.Field(i).Num) + " (" + describeCounter(field.HalfLife) + ")"
			}
			rows = append(rows, []string{field.Name, text})
		}
	case schema.Type == value.ListType:
		rows = g.showList(name, cell.List())
	default:
		g.printf("  %s: %s", name, show(cell.Value().Go(schema.Type)))
	}
	g.table("    ", rows)
}

// showList prints the heading of a list, and returns the rows of its table.
func (g *getter) showList(name string, list *value.List) (rows [][]string) {
	const maxShown = 20
	format := func(score float64) string { return strconv.FormatFloat(score, 'f', -1, 64) }
	if halfLife := g.source.Schema.HalfLife; halfLife > 0 {
		format = formatCount
		g.printf("  %s: %s (%s)", name, plural(list.Len(), "id"), describeCounter(halfLife))
	} else {
		g.printf("  %s: a list of %s", name, plural(list.Len(), "id"))
	}
	for i, e := range list.Entries() {
		if i == maxShown && !g.all {
			return append(rows, []string{"...", "--all shows the rest"})
		}
		rows = append(rows, []string{show(e.ID), format(e.Score)})
	}
	return rows
}

func describeCounter(halfLife time.Duration) string {
	if halfLife == value.Forever {
		return "a counter that never fades"
	}
	return "a counter with a half-life of " + duration(halfLife) + ", as of now"
}
