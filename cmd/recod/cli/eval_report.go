package cli

import (
	"fmt"
	"strconv"

	"github.com/recod/recod/train/eval"
)

// evalReport is what `recod eval` prints. docs/evaluating.md specifies its JSON.
type evalReport struct {
	Split    string `json:"split"`
	Top      int    `json:"top"`
	Users    int    `json:"users"`
	Items    int    `json:"items"`
	Training int    `json:"training_watches"`
	Held     int    `json:"held_out_watches"`
	measuredRules
	Against     *measuredRules    `json:"against,omitempty"`
	Differences []eval.Comparison `json:"differences,omitempty"`
}

// measuredRules are the measurements of one rule set.
type measuredRules struct {
	Digest string             `json:"rules"`
	Rows   []eval.Measurement `json:"rows"`
}

func newEvalReport(e *eval.Evaluator, measured []measuredRules) *evalReport {
	r := &evalReport{
		Split: "test", Top: e.Top, Users: e.Users(), Items: len(e.Train.Known), Training: e.Train.Len(), Held: e.Held(),
		measuredRules: measured[0],
	}
	r.Rows = append(r.Rows, e.MostWatched())
	if e.Validate {
		r.Split = "validation"
	}
	if len(measured) > 1 {
		r.Against = &measured[1]
		r.Differences = eval.Compare(r.Rows, measured[1].Rows)
	}
	return r
}

func (a *app) printEval(r *evalReport) {
	a.printf("%s split: built from %s; %s held out, of %s. ± is the standard error.\n",
		r.Split, plural(r.Training, "watch"), plural(r.Held, "watch"), plural(r.Users, "user"))
	header := func(title string) []string {
		at := "@" + strconv.Itoa(r.Top)
		return []string{title, "recall" + at, "NDCG" + at, "hit rate", "coverage", "diversity"}
	}
	a.printMeasurements(header("rules "+r.Digest), r.Rows)
	if r.Against == nil {
		return
	}
	a.printf("")
	a.printMeasurements(header("against "+r.Against.Digest), r.Against.Rows)
	if len(r.Differences) == 0 {
		a.notef("note: the two rule sets have no scene of the same name, so nothing is compared")
		return
	}
	a.printf("\nThe first minus the second, for the same users. ± is the 95%% interval, and * marks an interval that excludes 0.\n")
	table := [][]string{header("difference")}
	for _, c := range r.Differences {
		row := []string{c.Name}
		for _, d := range c.All() {
			text := fmt.Sprintf("%+.4f ±%.4f", d.Value, d.High-d.Value)
			if d.Low > 0 || d.High < 0 {
				text += "*"
			}
			row = append(row, text)
		}
		table = append(table, row)
	}
	a.table("", table)
}

func (a *app) printMeasurements(header []string, rows []eval.Measurement) {
	table := [][]string{append(header, "short pages")}
	for _, r := range rows {
		row := []string{r.Name}
		for _, e := range r.All() {
			row = append(row, fmt.Sprintf("%.4f ±%.4f", e.Value, e.Error))
		}
		table = append(table, append(row, strconv.Itoa(r.Short)))
	}
	a.table("", table)
	for _, r := range rows {
		if r.Entry == "" && r.Asked != "" {
			a.printf("%s was asked with %s", r.Name, show(r.Asked))
		}
	}
}
