package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/engine/experiment"
)

func (a *app) printExperiment(r *experiment.Report) {
	if r.Phase == 0 {
		a.printf("%s", r.Experiment)
	} else {
		a.printPhases(r)
		a.printf("")
		a.printArms(r)
	}
	if r.Phase > 0 && len(r.Goals) > 0 {
		a.printf("")
		a.printGoals(r)
	}
	a.printf("")
	a.printf("%s", show(r.Conclusion))
	for _, note := range r.Notes {
		a.printf("Note: %s", show(note))
	}
}

func (a *app) printPhases(r *experiment.Report) {
	span := func(p experiment.Phase) string {
		return p.From.Format(time.DateTime) + " to " + p.To.Format(time.DateTime) + " UTC"
	}
	if len(r.Phases) == 1 {
		a.printf("%s, from %s", r.Experiment, span(r.Phases[0]))
		return
	}
	a.printf("%s, phase %d of %d (choose another with --phase)", r.Experiment, r.Phase, len(r.Phases))
	var rows [][]string
	for _, p := range r.Phases {
		var shares []string
		for _, arm := range p.ArmNames {
			shares = append(shares, show(arm)+" "+percent(p.Shares[arm]))
		}
		rows = append(rows, []string{fmt.Sprint(p.Number), span(p), strings.Join(shares, ", "), "by " + show(p.By)})
	}
	a.table("  ", rows)
}

func (a *app) printArms(r *experiment.Report) {
	rows := [][]string{{"arm", "share", "users"}}
	for _, name := range r.ArmNames {
		rows = append(rows, []string{show(name), percent(r.Phases[r.Phase-1].Shares[name]), humanize.Comma(int64(r.Arms[name].Users))})
	}
	a.table("", rows)
}

func (a *app) printGoals(r *experiment.Report) {
	rows := [][]string{{"goal", "arm", "mean", "lift", "95% interval", "verdict", "more users needed"}}
	for _, g := range r.Goals {
		label := g.Name
		if g.LessIsBetter {
			label += " (less is better)"
		}
		for i, name := range r.ArmNames {
			result := r.Arms[name].Goals[g.Name]
			row := []string{label, show(name), g.Format(result.Mean)}
			label = ""
			if i > 0 && r.Withheld == "" {
				change, interval := result.Change(g)
				row = append(row, change, cmp.Or(interval, "none yet"), string(result.Verdict))
			}
			if result.MoreUsers > 0 {
				row = append(row, "about "+humanize.Comma(int64(result.MoreUsers)))
			} else if result.Low.IsKnown() && result.Verdict == "undecided" {
				row = append(row, "too many to tell")
			}
			rows = append(rows, row)
		}
	}
	if r.Withheld != "" {
		rows[0] = rows[0][:3]
	}
	a.table("", rows)
}
