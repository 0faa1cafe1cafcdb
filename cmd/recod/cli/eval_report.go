package cli

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/train/eval"
)

// evalReport is what `recod eval` prints. docs/evaluating.md specifies its JSON.
type evalReport struct {
	Split    string      `json:"split"`
	Method   eval.Method `json:"method"`
	Cut      time.Time   `json:"cut,omitzero"`
	Top      int         `json:"top"`
	Items    int         `json:"items"`
	Training int         `json:"training_watches"`
	evalSection
	NewItems *eval.NewItems[eval.Size] `json:"new_items,omitempty"`
	Shown    *evalSection              `json:"shown,omitempty"`
}

// evalSection has the figures for one set of pages: those of the held-out visits, or the logged pages.
type evalSection struct {
	eval.Size
	evalRows
	OverBaselines []eval.Comparison `json:"over_baselines"`
	Against       *evalRows         `json:"against,omitempty"`
	Differences   []eval.Comparison `json:"differences,omitempty"`
}

// evalRows are the rows of one rule set.
type evalRows struct {
	Digest string             `json:"rules"`
	Rows   []eval.Measurement `json:"rows"`
}

// measuredRules are the results of one rule set.
type measuredRules struct {
	digest string
	eval.Results
}

func newEvalReport(e *eval.Evaluator, measured []measuredRules) *evalReport {
	r := &evalReport{Split: "test", Method: e.By, Cut: e.Cut(), Top: e.Top, Items: e.Items(), Training: e.Train.Len()}
	if e.Validate {
		r.Split = "validation"
	}
	baselines := e.Baselines()
	section := func(size eval.Size, rowsOf func(eval.Results) []eval.Measurement) evalSection {
		rows := withBaselines(rowsOf(measured[0].Results), rowsOf(baselines))
		s := evalSection{Size: size, evalRows: evalRows{measured[0].digest, rows}, OverBaselines: eval.CompareWithBaselines(rows)}
		if len(measured) > 1 {
			s.Against = &evalRows{measured[1].digest, rowsOf(measured[1].Results)}
			s.Differences = eval.Compare(rows, s.Against.Rows)
		}
		return s
	}
	visits, logged := e.Sizes()
	r.evalSection = section(visits, func(r eval.Results) []eval.Measurement { return r.Visits })
	r.NewItems = e.NewSizes()
	if logged.Pages > 0 {
		r.Shown = new(section(logged, func(r eval.Results) []eval.Measurement { return r.Logged }))
	}
	return r
}

// withBaselines appends the baselines to some rows. A baseline leaves its name to a scene that has the same name.
func withBaselines(rows, baselines []eval.Measurement) []eval.Measurement {
	for _, baseline := range baselines {
		if slices.ContainsFunc(rows, func(row eval.Measurement) bool { return row.Name == baseline.Name }) {
			baseline.Name += " baseline"
		}
		rows = append(rows, baseline)
	}
	return rows
}

func (a *app) printEval(r *evalReport) {
	held := fmt.Sprintf("%s held out, of %s", plural(r.Held, "watch"), plural(r.Users, "user"))
	if r.Method == eval.ByTime {
		held = fmt.Sprintf("replayed from %s, with %s in %s by %s",
			r.Cut.Format(time.DateTime), plural(r.Held, "watch"), plural(r.Pages, "visit"), plural(r.Users, "user"))
	}
	a.printf("%s split: built from %s; %s. ± is the standard error.\n", r.Split, plural(r.Training, "watch"), held)
	a.printSection(r.evalSection, r.Top)
	if r.NewItems != nil {
		a.printNewItems(r)
	}
	if r.Shown != nil {
		a.printf("\nThe order of the items on %s, which led to %s by %s.\n",
			plural(r.Shown.Pages, "logged page"), plural(r.Shown.Held, "watch"), plural(r.Shown.Users, "user"))
		a.printSection(*r.Shown, r.Top)
	}
}

func (a *app) printSection(s evalSection, top int) {
	header := func(title string) []string {
		at := "@" + strconv.Itoa(top)
		return []string{title, "recall" + at, "NDCG" + at, "hit rate", "coverage", "diversity"}
	}
	a.printMeasurements(header("rules "+s.Digest), s.Rows)
	if s.Against == nil {
		a.printDifferences("Each scene minus each baseline", header("difference"), s.OverBaselines)
		return
	}
	a.printf("")
	a.printMeasurements(header("against "+s.Against.Digest), s.Against.Rows)
	if len(s.Differences) == 0 {
		a.notef("note: the two rule sets have no scene of the same name, so nothing is compared")
		return
	}
	a.printDifferences("The first minus the second", header("difference"), s.Differences)
}

func (a *app) printMeasurements(header []string, rows []eval.Measurement) {
	table := [][]string{append(header, "short pages")}
	for _, r := range rows {
		row := []string{r.Name}
		for _, e := range r.All() {
			row = append(row, formatEstimate(e))
		}
		table = append(table, append(row, strconv.Itoa(r.Short)))
	}
	a.table("", table)
	for _, r := range rows {
		if r.Entry == "" && r.Asked != "" {
			a.printf("%s was asked with %s", r.Name, show(r.Asked))
		}
		if r.HalfLife != "" {
			a.printf("%s has a half-life of %s, which did best on the training watches", r.Name, r.HalfLife)
		}
	}
}

func (a *app) printDifferences(title string, header []string, comparisons []eval.Comparison) {
	a.printf("\n%s, for the same users. ± is the 95%% interval, and * marks an interval that excludes 0.\n", title)
	table := [][]string{header}
	for _, c := range comparisons {
		row := []string{comparisonName(c)}
		for _, d := range c.All() {
			row = append(row, formatDifference(d))
		}
		table = append(table, row)
	}
	a.table("", table)
}

// printNewItems prints the rows and differences of the held-out visits again, with their recall of new items.
func (a *app) printNewItems(r *evalReport) {
	a.printf("\nRecall@%d of new items. Items with no event before the cut have %s in %s. Of those watches, %s had an item with no event before the visit.\n",
		r.Top, plural(r.NewItems.AtCut.Held, "watch"), plural(r.NewItems.AtCut.Pages, "visit"), humanize.Comma(int64(r.NewItems.AtVisit.Held)))
	var table [][]string
	addHeader := func(title string) { table = append(table, []string{title, "new at the cut", "new at the visit"}) }
	addRows := func(title string, rows []eval.Measurement) {
		addHeader(title)
		for _, m := range rows {
			table = append(table, []string{m.Name, formatEstimate(m.NewRecall.AtCut), formatEstimate(m.NewRecall.AtVisit)})
		}
	}
	addRows("rules "+r.Digest, r.Rows)
	differences := r.OverBaselines
	if r.Against != nil {
		addRows("against "+r.Against.Digest, r.Against.Rows)
		differences = r.Differences
	}
	if len(differences) > 0 {
		addHeader("difference")
	}
	for _, c := range differences {
		table = append(table, []string{comparisonName(c), formatDifference(c.NewRecall.AtCut), formatDifference(c.NewRecall.AtVisit)})
	}
	a.table("", table)
}

func comparisonName(c eval.Comparison) string {
	if c.Baseline == "" {
		return c.Name
	}
	return c.Name + " - " + c.Baseline
}

func formatEstimate(e eval.Estimate) string { return fmt.Sprintf("%.4f ±%.4f", e.Value, e.Error) }

func formatDifference(d eval.Difference) string {
	text := fmt.Sprintf("%+.4f ±%.4f", d.Value, d.High-d.Value)
	if d.Low > 0 || d.High < 0 {
		text += "*"
	}
	return text
}
