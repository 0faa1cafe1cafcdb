package cli

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/cmd/recod/internal/server"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
)

type queryFlags struct {
	engine.Inquiry
	now             timeFlag
	asJSON, explain bool
}

func (a *app) query() *cobra.Command {
	var f queryFlags
	command := &cobra.Command{
		Use:               "query SCENE [name=value]...",
		Short:             "Ask for one page, without a daemon",
		Long:              "Ask for one page, without a daemon. Besides the declared params it takes limit, seed and cursor.",
		Example:           "  recod query home uid=7 limit=5\n  recod query home uid=7 seed=1 --now 2026-01-31 --json\n  recod query home uid=7 --why v42",
		Args:              argumentCount(1, -1),
		ValidArgsFunction: a.completion(sceneNames, "limit=", "seed=", "cursor="),
		RunE: func(command *cobra.Command, args []string) error {
			values, err := parsePairs(args[1:])
			if err != nil {
				return err
			}
			f.Request, err = server.NewRequest(args[0], server.Params(values))
			if err != nil {
				return usageError{err}
			}
			f.Now = f.now.Time
			return a.runQuery(command.Context(), f)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print the page as the HTTP API would, without an id")
	flags.Var(&f.now, "now", "the `TIME` that now() gives")
	flags.BoolVar(&f.explain, "explain", false, "show each read, and what each step dropped and moved")
	flags.StringVar(&f.Why, "why", "", "say what became of the item with this `ID` or title")
	flags.StringToStringVar(&f.Arms, "arm", nil, "force the request into an arm, given as `EXPERIMENT=ARM`; can be repeated")
	return command
}

func (a *app) runQuery(ctx context.Context, f queryFlags) (err error) {
	e, err := engine.Open(engine.Options{
		Rules: a.rules, Kinds: a.kinds, DataDir: a.dataDir, Logger: a.logger(), Transient: true, DataMustExist: true, NoJournal: true,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	x := &engine.Explanation{Account: &explain.Account{}}
	// Only an explanation can force an arm, or say how many items came before a cursor.
	if f.explain || f.Why != "" || f.Arms != nil || f.Cursor != "" {
		x, err = e.Explain(ctx, f.Inquiry)
	} else {
		x.Page, err = e.Probe(ctx, f.Request)
	}
	if err == nil {
		err = a.printAnswer(x, f)
	}
	if err == nil && x.Page == nil {
		return errors.New("the request was refused: " + x.Refused)
	}
	return err
}

// printAnswer prints the page, the explanation or both, as the flags ask. A refused request has no page.
func (a *app) printAnswer(x *engine.Explanation, f queryFlags) error {
	switch {
	case f.asJSON && (f.explain || f.Why != ""):
		return json.NewEncoder(a.stdout).Encode(x)
	case f.explain:
		a.printAccount(x)
	}
	switch {
	case x.Page == nil:
	case f.asJSON:
		return json.NewEncoder(a.stdout).Encode(x.Page)
	case f.Why != "" && !f.explain:
		a.printWhy(x.Account)
	default:
		a.printPage(x.Page, x.Account.Earlier)
		if f.Why != "" {
			a.printf("")
			a.printWhy(x.Account)
		}
	}
	return nil
}

// printPage prints a page. Its items are numbered after the earlier items of its feed.
func (a *app) printPage(page *engine.Page, earlier int) {
	if len(page.Items) == 0 {
		a.printf("the page is empty")
		a.notef("--explain shows what each step dropped, and 'recod get SOURCE' what a source holds; any embedded store is in %s", a.dataDir)
	} else {
		all := map[string]any{} // The rows of a page can have different fields.
		for _, item := range page.Items {
			maps.Copy(all, item.Fields)
		}
		fields := slices.Sorted(maps.Keys(all))
		rows := [][]string{append([]string{"#", "id", "score", "source"}, fields...)}
		for i, item := range page.Items {
			row := []string{strconv.Itoa(earlier + i + 1), show(item.ID), strconv.FormatFloat(item.Score, 'g', 6, 64), item.Source}
			for _, name := range fields {
				row = append(row, show(item.Fields[name]))
			}
			rows = append(rows, row)
		}
		a.table("", rows)
	}
	for _, row := range page.Rows {
		a.printf("row %q: %s", row.Title, show(strings.Join(row.IDs, " ")))
	}
	for _, name := range slices.Sorted(maps.Keys(page.Experiments)) {
		a.printf("experiment %s: %s", name, show(page.Experiments[name]))
	}
	if page.Next != "" {
		a.printf("the next page: cursor=%s", page.Next)
	}
	if len(page.Degraded) > 0 {
		a.printf("degraded: %s", strings.Join(page.Degraded, ", "))
	}
	a.printf("seed %d, rules %s", page.Seed, page.Rules)
}
