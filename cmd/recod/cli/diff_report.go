package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/recod/recod/engine/diff"
)

// diffReport is what `recod diff` prints. Old and New are the digests of the two rule sets.
type diffReport struct {
	Old string `json:"old"`
	New string `json:"new"`
	// Builds has the numbers of the two sides' builds. It is nil without --build.
	Builds *diff.Pair[int]         `json:"builds,omitempty"`
	Scenes map[string]diff.Summary `json:"scenes"`
}

func (r diffReport) names() []string { return slices.Sorted(maps.Keys(r.Scenes)) }

// rough formats a share as a percentage with one decimal.
func rough(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func (a *app) printDiff(r diffReport) {
	a.printf("old rules %s, new rules %s", r.Old, r.New)
	if r.Builds != nil {
		a.printf("old build %d, new build %d", r.Builds.Old, r.Builds.New)
	}
	for _, name := range r.names() {
		s := r.Scenes[name]
		if s.Changed == 0 {
			a.printf("\n%s: none of %s changes", name, plural(s.Requests, "page"))
		} else {
			a.printf("\n%s: %d of %s change (%s): %d only in order or rows, and %d get shorter. They overlap by %s.",
				name, s.Changed, plural(s.Requests, "page"), rough(float64(s.Changed)/float64(s.Requests)), s.Reordered, s.Shorter, rough(s.Overlap))
		}
		a.printDiffTable(s)
	}
}

func (a *app) printDiffTable(s diff.Summary) {
	rows := [][]string{{"", "old", "new", "change"}}
	counts := func(label string, n diff.Pair[int], more ...string) {
		rows = append(rows, append([]string{label, strconv.Itoa(n.Old), strconv.Itoa(n.New), fmt.Sprintf("%+d", n.New-n.Old)}, more...))
	}
	for i, n := range []diff.Pair[int]{s.Short, s.Degraded, s.Refused} {
		if n != (diff.Pair[int]{}) || i == 0 && s.Changed > 0 {
			counts([...]string{"short pages", "degraded pages", "refused requests"}[i], n)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Rows)) {
		if s.Changed > 0 {
			counts("pages with a row of "+name, s.Rows[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sources)) {
		if share := s.Sources[name]; s.Changed > 0 || share.Old != share.New {
			rows = append(rows, []string{"items from " + name, rough(share.Old), rough(share.New), fmt.Sprintf("%+.1f", 100*(share.New-share.Old))})
		}
	}
	for _, m := range slices.Concat(s.Gainers, s.Losers) {
		counts("pages with "+show(m.ID), m.Pair, show(m.Title))
	}
	if len(rows) > 1 {
		a.table("  ", rows)
	}
}
