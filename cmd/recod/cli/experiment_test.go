package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/recod/recod/engine/journal"
)

const experimentRules = `
journal: {}
events: {watch: []}
sources:
  member: {value: ukey, personal: true}
experiments:
  bold: {by: member, arms: {control: 1, new: 1}, goals: {watched: {any: watch}}}
scenes:
  tried: {timeout: 1m, recall: [hot], steps: [{limit: 1, when: experiments.bold == "new"}]}
`

func (d *daemon) watchAs(params string) {
	d.t.Helper()
	if status, _, text := d.fetch("POST", d.public+"/v1/events/watch?item=a&"+params, ""); status != http.StatusNoContent {
		d.t.Fatal(text)
	}
}

func TestAnExperimentIsJudgedByTheCommandAndTheConsole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expectFailure("experiment", 1, "the rules have no experiments")
	s.save("more.yaml", experimentRules)
	s.expectFailure("experiment bold", 1, "has no journal")
	d := s.serve()
	s.expect("experiment", "No page in the journal has come to the experiment")
	for user := range 300 {
		isNew := d.page(fmt.Sprint("tried?uid=", user)) == "a"
		if isNew == (user%5 > 0) {
			d.watchAs(fmt.Sprint("uid=", user))
		}
	}
	d.watchAs("uid=nobody") // An event's answer waits for the lines before it.

	_, table, _ := s.run("", "experiment", "bold")
	if !regexp.MustCompile(`new +\d\d\.\d% +\+\d+% +\+\d+% to \+\d+% +better\n\nOn watched, new is better than control`).MatchString(table) {
		t.Errorf("the report is:\n%s", table)
	}
	_, asJSON, _ := s.run("", "experiment", "--journal", journal.Folder(s.data), "bold", "--json", "--phase", "1")
	for query, want := range map[string]string{
		"name=bold":         "200 " + asJSON,
		"name=bold&phase=1": "200 " + asJSON,
		"name=bold&phase=2": `400 .*bold has no phase 2`,
		"name=bold&phase=x": `400 .*whole number`,
		"name=blod":         `404 .*did you mean`,
	} {
		status, _, text := d.fetch("GET", d.admin+"/console/api/experiment?"+query, "")
		got := fmt.Sprint(status, " ", text)
		if got != want && (status == http.StatusOK || !regexp.MustCompile(want).MatchString(got)) {
			t.Errorf("%s gives %.300s", query, got)
		}
	}
	s.expectFailure("experiment blod", 1, `did you mean "bold"`)
	s.expectFailure("experiment bold --phase 0", 2, "1 or more")
}

func TestErasureRemovesAUsersHashFromLinesWithOtherParams(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", experimentRules)
	d := s.serve()
	for _, params := range []string{"uid=7", "passport=ann", "uid=8"} {
		d.page("tried?" + params)
		d.watchAs(params)
	}
	if status, stdout, stderr := s.run("", "erase", "uid=7"); status != 0 {
		t.Fatal(stdout, stderr)
	}
	files, _ := filepath.Glob(filepath.Join(journal.Folder(s.data), "*"))
	left := ""
	for _, file := range files {
		text, _ := os.ReadFile(file) // An empty file may have gone since.
		left += string(text)
	}
	if strings.Count(left, "\n") != 2 || strings.Count(left, `"uid":"8"`) != 2 {
		t.Errorf("the journal has:\n%s", left)
	}
}
