package cli

import (
	"fmt"
	"strings"
	"testing"
)

const judgedRules = `
params: {uid: text}
sources: {hot: {type: list, key: hot}}
events: {watch: []}
journal: {keep: 1d}
experiments:
  bold:
    by: params.uid
    arms: {control: 50, new: 50}
    goals: {watched: {any: watch}}
scenes:
  home: {timeout: 1m, recall: [hot], steps: [{limit: 1, when: experiments.bold == "new"}]}
`

func TestTheConsoleJudgesAnExperiment(t *testing.T) {
	t.Parallel()
	s := siteWith(t, judgedRules)
	s.load("hot", "item\na\nb\n")
	d := s.serve()
	for user := range 1000 {
		// A third of the users watch, or two thirds of those who get the short page.
		if isShort := d.page(fmt.Sprint("home?uid=", user)) == "a"; user%3 == 0 || isShort && user%3 == 1 {
			d.fetch("POST", fmt.Sprint(d.public, "/v1/events/watch?item=a&uid=", user), "")
		}
	}
	b := openTab(t, d.admin+"/console/#experiments")
	b.await(".goal h2", "watcheddecides")
	b.awaitExactly(".goal td b.good", "better")
	b.await(".goal td", "% to +")
	// The band has an end for each look, and ends above the line at 0.
	b.awaitScript(`(points => points.length > 10 && points[points.length / 2].split(",")[1] < document.querySelector(".goal .zero").y1.baseVal.value)(
		document.querySelector(".goal .band").getAttribute("d").split("M").at(-1).split("L"))`, "true")
	b.expectToFit()

	s.save("site.yaml", strings.Replace(judgedRules, "new: 50", "new: 150", 1))
	b.awaitThat("the new shares are served and judged", func() string {
		d.page("home?uid=1")
		b.click("#judge button")
		b.awaitScript(`document.getElementById("report").inert`, "false")
		return b.text("#phase")
	}, func(phases string) bool { return strings.Contains(phases, "2: control 25%, new 75%") })
	b.awaitExactly(".goal td b", "withheld")
	b.choose("#phase", "1")
	b.awaitExactly(".goal td b.good", "better")

	b.goTo("experiments?_experiment=blod")
	b.await("#error", `unknown experiment "blod"`)
	b.await("#old", "This is the old answer, for the report on bold, phase 1.")
	s.save("site.yaml", siteRules)
	b.goTo("experiments")
	b.await("#no-experiments", "The rules have no experiments")
}
