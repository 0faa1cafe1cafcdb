package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
)

// maxListed is how many keys or items a line of an explanation names. --json shows them all.
const maxListed = 5

// printAccount prints an explanation as tables: the reads, the steps, and any counts of the page's items.
func (a *app) printAccount(x *engine.Explanation) {
	account := x.Account
	reads := [][]string{{"source", "key", "answered by", "from", "to", "outcome"}}
	for _, read := range account.Reads {
		name := read.Source
		if read.Pass != "" {
			name += " (" + read.Pass + ")"
		}
		row := []string{name, "", "", milliseconds(read.Start), milliseconds(read.End), show(read.Outcome)}
		switch n := len(read.Keys); {
		case n == 1:
			row[1] = show(read.Keys[0].Key)
			row[2] = tierOf(read.Keys[0])
		case n > 1:
			row[1] = plural(n, "key")
			row[2] = countByTier(read.Keys)
		}
		reads = append(reads, row)
		if 1 < len(read.Keys) && len(read.Keys) <= maxListed {
			for _, key := range read.Keys {
				reads = append(reads, []string{"", show(key.Key), tierOf(key), "", milliseconds(key.At), key.State})
			}
		}
	}
	a.table("", reads)
	a.printf("")

	steps := [][]string{{"pass", "step", "in", "out", "took", "at", "what it did"}}
	for _, step := range account.Steps {
		steps = append(steps, []string{
			step.Pass, show(fmt.Sprintf("%s %.30s", step.Name, step.Rule)), strconv.Itoa(step.In), strconv.Itoa(step.Out), milliseconds(step.Took),
			strings.TrimPrefix(step.Place, filepath.Dir(step.Place)+string(filepath.Separator)), describeStep(step, account.Entries),
		})
	}
	a.table("", steps)
	if account.Fallback != nil {
		a.printf("%d of %s came from the fallback.", len(account.Fallback), plural(len(x.Items), "item"))
	}
	a.printLines(account.FallbackReason)
	a.printLines(account.End)
	a.printf("took %s\n", milliseconds(account.Took))
	if account.Counters != nil {
		a.printCounters(account.Counters, x.Items)
	}
	if account.Models != nil {
		a.printModelScores(account.Models)
	}
}

// printModelScores prints a row for each score that a model gave, with the features that contributed most.
func (a *app) printModelScores(scores []explain.ModelScore) {
	const mostFeatures = 4
	rows := [][]string{{"model", "item", "score", "largest contributions"}}
	for _, s := range scores {
		var parts []string
		for _, f := range s.Features[:min(len(s.Features), mostFeatures)] {
			parts = append(parts, fmt.Sprintf("%s=%s %+.3f", show(f.Name), formatFeature(f), f.Contribution))
		}
		rows = append(rows, []string{s.Model, show(s.Item), fmt.Sprintf("%.4g", s.Score), strings.Join(parts, ", ")})
	}
	a.table("", rows)
	a.printf("")
}

// printLines prints some sentences of an explanation. A page of rows has a line for each row.
func (a *app) printLines(sentences string) {
	for line := range strings.Lines(sentences) {
		a.printf("%s", show(strings.TrimSuffix(line, "\n")))
	}
}

// printWhy says what became of an item, and prints every feature of each model that scored it.
func (a *app) printWhy(account *explain.Account) {
	a.printLines(account.Why)
	for _, s := range account.Models {
		if s.Item != account.WhyItem {
			continue
		}
		a.printf("\n%s gave it %.6g in %s:", s.Model, s.Score, s.Pass)
		rows := [][]string{{"feature", "value", "contribution"}}
		for _, f := range s.Features {
			rows = append(rows, []string{show(f.Name), formatFeature(f), fmt.Sprintf("%+.4f", f.Contribution)})
		}
		a.table("  ", append(rows, []string{"(an average item)", "", fmt.Sprintf("%+.4f", s.Expected)}))
	}
}

func formatFeature(f explain.Feature) string {
	switch v := f.Value.(type) {
	case nil:
		return "missing"
	case float64:
		return formatCount(v)
	}
	return show(f.Value)
}

// printCounters prints a table with a row for each item of the page, and a column for each counter.
func (a *app) printCounters(counters []explain.Counter, page []engine.Item) {
	rows := [][]string{{"counts of"}}
	for _, item := range page {
		rows = append(rows, []string{show(item.ID)})
	}
	for _, counter := range counters {
		rows[0] = append(rows[0], counter.Name)
		for i, item := range page {
			text := "not read"
			if count, wasRead := counter.Counts[item.ID]; wasRead {
				text = formatCount(count)
			}
			rows[i+1] = append(rows[i+1], text)
		}
	}
	a.table("", rows)
	a.printf("")
}

// formatCount formats a count, whose last digits are only the effect of a few moments' fading.
func formatCount(count float64) string {
	if math.Abs(count) >= 1e5 {
		return strconv.FormatFloat(count, 'f', 0, 64)
	}
	return strconv.FormatFloat(count, 'g', 5, 64)
}

func milliseconds(ms explain.Milliseconds) string { return fmt.Sprintf("%.2fms", ms) }

func tierOf(key explain.Key) string { return cmp.Or(key.Tier, "nothing") }

// countByTier says how many keys each tier answered.
func countByTier(keys []explain.Key) string {
	counts := map[string]int{}
	for _, key := range keys {
		counts[tierOf(key)]++
	}
	var parts []string
	for _, tier := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", tier, counts[tier]))
	}
	return strings.Join(parts, ", ")
}

// describeStep says what a step merged, dropped and moved, or why it was skipped.
func describeStep(step explain.Step, entries []explain.Entry) string {
	var parts, brought, dropped, moved []string
	for _, e := range entries {
		if e.Pass == step.Pass && step.Merges {
			count := strconv.Itoa(e.Items)
			if e.Skipped {
				count = "skipped"
			}
			brought = append(brought, e.Name+" "+count)
		}
	}
	for _, id := range step.Dropped {
		dropped = append(dropped, show(id))
	}
	for _, m := range slices.SortedFunc(slices.Values(step.Moved), func(a, b explain.Move) int { return a.To - b.To }) {
		moved = append(moved, fmt.Sprintf("%s %d>%d", show(m.ID), m.From, m.To))
	}
	if step.Skipped != "" {
		parts = append(parts, "skipped: "+show(step.Skipped))
	}
	if brought != nil {
		parts = append(parts, strings.Join(brought, ", "))
	}
	if step.Duplicates > 0 {
		parts = append(parts, "merged "+plural(step.Duplicates, "duplicate"))
	}
	if dropped != nil {
		parts = append(parts, "dropped "+abbreviate(dropped))
	}
	if moved != nil {
		parts = append(parts, "moved "+abbreviate(moved))
	}
	return strings.Join(parts, "; ")
}

// abbreviate joins the first few words of a list, and counts the rest.
func abbreviate(all []string) string {
	if len(all) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:maxListed], ", "), len(all)-maxListed)
	}
	return strings.Join(all, ", ")
}
