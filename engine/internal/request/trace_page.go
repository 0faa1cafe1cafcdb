package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
)

// fallbackIDs returns the ids of the page's items that came from the fallback, in the page's order.
func (t *tracer) fallbackIDs() (ids []string) {
	for _, row := range t.fallback.page {
		ids = append(ids, strings.Clone(t.fallback.IDs.Text(row)))
	}
	return ids
}

// whyFallback says in a sentence why the recall left room for the fallback.
func (t *tracer) whyFallback() string {
	if t.main.Size() == 0 {
		return "Recall brought nothing" + after(": ", t.whyEntriesAreEmpty()) + "."
	}
	sentence := "Recall brought " + english.Plural(t.main.Size(), "item", "")
	if drops := t.dropsByStep(&t.main); drops != nil {
		sentence += fmt.Sprintf(", and %d reached the %s", len(t.main.page), t.whole()) + after(": ", drops)
	} else {
		sentence += ", too few to fill the " + t.whole()
	}
	return sentence + t.failures() + "."
}

// after joins some clauses, and puts a separator before them. It returns "" if there are no clauses.
func after(separator string, clauses []string) string {
	if len(clauses) == 0 {
		return ""
	}
	return separator + strings.Join(clauses, "; ")
}

// whole returns what sentences call the request's items: a page, or a row of a page.
func (t *tracer) whole() string {
	if t.row != nil {
		return "row"
	}
	return "page"
}

// whyEntriesAreEmpty says briefly why no entry of the recall brought an item. Entries that have the same cause share a clause.
func (t *tracer) whyEntriesAreEmpty() (clauses []string) {
	briefCause := func(entry *plan.Entry) string { return t.whyEmpty(entry).brief }
	for cause, names := range namesByCause(t.main.entries, briefCause) {
		subject := english.WordSeries(names, "and")
		switch {
		case len(names) <= 2:
		case len(names) == len(t.main.entries):
			subject = fmt.Sprintf("all %d entries", len(names))
		default:
			subject = fmt.Sprintf("%s and %d other entries", names[0], len(names)-1)
		}
		clauses = append(clauses, cause+" "+subject)
	}
	return clauses
}

// dropsByStep returns a clause for each step that dropped items of a pass.
func (t *tracer) dropsByStep(p *pass) (clauses []string) {
	for _, step := range t.account.Steps {
		dropped := len(step.Dropped)
		switch {
		case step.Pass != p.name() || dropped == 0:
		case step.Name == earlierPagesStep:
			clauses = append(clauses, fmt.Sprintf("earlier pages served %d", dropped))
		case step.Name == rowsAboveStep:
			clauses = append(clauses, fmt.Sprintf("the rows above took %d", dropped))
		case step.Name == pinsStep:
			clauses = append(clauses, fmt.Sprintf("pins took %d", dropped))
		case step.Rule == "":
			clauses = append(clauses, fmt.Sprintf("%s dropped %d", step.Name, dropped))
		default:
			clauses = append(clauses, fmt.Sprintf("%s (%s) dropped %d", step.Name, step.Rule, dropped))
		}
	}
	return clauses
}

// failures returns a clause that names what the page had to do without, with its separator. It returns "" if nothing failed.
func (t *tracer) failures() string {
	var names []string
	for _, f := range t.degraded {
		names = append(names, f.Name)
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return "; " + english.WordSeries(names, "and") + " failed"
}

// whyFeedEnds says in a sentence why a feed has no next page. It returns "" if there is a next page, or the scene does not page.
func (t *tracer) whyFeedEnds() string {
	if t.scene.FeedDepth == 0 || t.feed.next != "" {
		return ""
	}
	served := t.feed.served + len(t.page)
	total := english.Plural(served, "item", "")
	switch {
	case served >= t.scene.FeedDepth:
		return "The feed has reached its maximum depth of " + english.Plural(t.scene.FeedDepth, "item", "") + "."
	case len(t.page) > 0 && t.feedContinues():
		return fmt.Sprintf("The feed ends after %s, since its cursor would be past the limit of %d bytes.", total, limit.CursorBytes)
	case len(t.degraded) > 0:
		return "The feed ends after " + total + ", since this page is empty" + t.failures() + "."
	}
	return "The feed ends after " + total + ", since no candidates are left."
}
