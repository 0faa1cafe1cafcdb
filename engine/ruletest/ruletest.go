// Package ruletest runs the tests in rule files, through the real scheduler and steps, on data in memory.
package ruletest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
)

// Run runs one test, and returns lines that say how it failed. It returns nil if the test passed.
func Run(ctx context.Context, p *plan.Plan, t *plan.Test) []string {
	now := t.Now
	if now.IsZero() {
		now = time.Now()
	}
	site, err := newSite(ctx, p, t, now)
	if err != nil {
		return []string{err.Error()}
	}
	defer site.lease.Close()
	r, err := site.connect(t.Failing)
	if err != nil {
		return []string{err.Error()}
	}
	defer r.Wait()
	result, err := r.Run(ctx, runner.Input{Scene: sceneOf(t, t.Scene), Params: t.Params, Limit: t.Limit, Seed: t.Seed, Now: now, Arms: t.Arms, IgnoreTimeouts: true})
	switch {
	case !result.Started:
		return []string{"the request is invalid: " + err.Error()}
	case request.IsFailure(err) && t.Expect.Unavailable:
		return nil
	case err != nil:
		return []string{"the request was refused: " + err.Error()}
	}
	return append(compare(t, result.Items, result.Degraded), compareRows(t.Expect.Rows, result.Rows)...)
}

func compareRows(want []string, rows []request.Row) []string {
	var got []string
	for _, row := range rows {
		got = append(got, row.Title+": "+strings.Join(row.IDs, " "))
	}
	if want == nil || slices.Equal(want, got) {
		return nil
	}
	return []string{"the rows should be " + list(want), "and they are      " + list(got)}
}

// compare returns lines that say how a page differs from what a test expects, apart from its rows.
func compare(t *plan.Test, page []request.Item, degraded []request.Failure) []string {
	want := t.Expect
	report := append(failedUserSteps(t, degraded), compareFields(t.Expect.Fields, page)...)
	var ids, names []string
	for _, item := range page {
		ids = append(ids, item.ID)
	}
	for _, f := range degraded {
		names = append(names, f.Name)
	}
	if want.Unavailable {
		report = append(report, "the request should have been refused")
	}
	for _, id := range want.Contains {
		if !slices.Contains(ids, id) {
			report = append(report, fmt.Sprintf("%q should be on the page, and is not", id))
		}
	}
	for _, id := range want.Excludes {
		if at := slices.Index(ids, id); at >= 0 {
			report = append(report, fmt.Sprintf("%q should not be on the page, and is at position %d, from %s", id, at+1, page[at].Source))
		}
	}
	if wanted := slices.Sorted(slices.Values(want.Degraded)); want.Degraded != nil && !slices.Equal(wanted, names) {
		report = append(report, fmt.Sprintf("degraded should be %s, and is %s", list(wanted), list(names)))
	}
	if want.IDs != nil && !slices.Equal(want.IDs, ids) {
		report = append(report, difference(want.IDs, ids)...)
	} else if report != nil {
		report = append(report, "the page is "+list(ids))
	}
	if report != nil {
		for _, f := range degraded {
			report = append(report, "degraded: "+f.Error())
		}
	}
	return report
}

// difference returns lines that show two pages, and the ids that are missing, extra or out of order.
func difference(want, got []string) []string {
	lines := []string{"want " + list(want), "got  " + list(got)}
	missing := slices.DeleteFunc(slices.Clone(want), func(id string) bool { return slices.Contains(got, id) })
	extra := slices.DeleteFunc(slices.Clone(got), func(id string) bool { return slices.Contains(want, id) })
	if len(missing) > 0 {
		lines = append(lines, "missing: "+list(missing))
	}
	if len(extra) > 0 {
		lines = append(lines, "not expected: "+list(extra))
	}
	if len(missing)+len(extra) == 0 {
		first := 0
		for first < min(len(want), len(got)) && want[first] == got[first] {
			first++
		}
		lines = append(lines, fmt.Sprintf("the order differs from position %d", first+1))
	}
	return lines
}

func list(ids []string) string { return "[" + strings.Join(ids, ", ") + "]" }
