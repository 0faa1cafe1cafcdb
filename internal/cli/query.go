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

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/server"
	"github.com/recod/recod/internal/spelling"
)

func (a *app) query() *cobra.Command {
	var asJSON bool
	var now string
	command := &cobra.Command{
		Use:               "query SCENE [name=value]...",
		Short:             "Ask for one page, without a daemon",
		Long:              "Ask for one page, without a daemon. Besides the declared params it takes limit and seed.",
		Example:           "  recod query home uid=7 limit=5\n  recod query home uid=7 seed=1 --now 2026-01-31 --json",
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(sceneNames, "limit=", "seed="),
		RunE: func(command *cobra.Command, args []string) error {
			values, err := pairs(args[1:])
			if err != nil {
				return err
			}
			request, err := server.NewRequest(args[0], server.Params(values))
			if err != nil {
				return usageError{err}
			}
			if now != "" {
				if request.Now, err = new(spelling.Times).Parse(now); err != nil {
					return usagef("--now: %w", err)
				}
			}
			return a.runQuery(command.Context(), request, asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print what the HTTP API would answer")
	command.Flags().StringVar(&now, "now", "", "the `TIME` that now() gives")
	return command
}

func (a *app) runQuery(ctx context.Context, request engine.Request, asJSON bool) (err error) {
	e, err := engine.Open(engine.Options{Rules: a.rules, DataDir: a.dataDir, Logger: a.logger()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	page, err := e.Recommend(ctx, request)
	if err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(a.stdout).Encode(page)
	}
	a.printPage(page)
	return nil
}

func (a *app) printPage(page *engine.Page) {
	if len(page.Items) == 0 {
		a.printf("the page is empty")
		a.notef("'recod get SOURCE' shows what a source holds; any embedded store is in %s", a.dataDir)
	} else {
		fields := slices.Sorted(maps.Keys(page.Items[0].Fields))
		rows := [][]string{append([]string{"#", "id", "score", "source"}, fields...)}
		for i, item := range page.Items {
			row := []string{strconv.Itoa(i + 1), show(item.ID), strconv.FormatFloat(item.Score, 'g', 6, 64), item.Source}
			for _, name := range fields {
				row = append(row, show(item.Fields[name]))
			}
			rows = append(rows, row)
		}
		a.table("", rows)
	}
	if len(page.Degraded) > 0 {
		a.printf("degraded: %s", strings.Join(page.Degraded, ", "))
	}
	a.printf("seed %d, rules %s", page.Seed, page.Rules)
}
