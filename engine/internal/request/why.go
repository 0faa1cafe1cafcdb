package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/explain"
)

// droppingStep is a step that dropped some items. A title is resolved to an id only after the page is made, so the tracer keeps
// enough to explain the drop of any item.
type droppingStep struct {
	explain.Step
	ruleState
	before    []int32 // the pass's rows before the step, in order
	undecided []int32 // the rows that the step dropped because it could not decide them
}

// explainItem finds the item that the caller asked about, and adds what became of it to the account.
func (t *tracer) explainItem() {
	t.storage = newStorageReads(t.ctx, t.reader)
	id, sentences := t.findItem()
	if id != "" {
		t.item = strings.Clone(id)
		if t.isPageOfRows() {
			sentences = append(sentences, t.whyInRows()...)
		} else {
			sentences = append(sentences, t.why())
			t.account.Models = append(t.account.Models, t.itemScores()...)
		}
	}
	t.account.WhyItem = t.item
	t.account.Why = strings.Join(sentences, "\n")
}

// recallers returns the tracers of the requests that recalled the page's items: those of its rows, or else t.
func (t *tracer) recallers() (all []*tracer) {
	if !t.isPageOfRows() {
		return []*tracer{t}
	}
	for _, w := range t.tracedRows {
		if w.tracer.err == nil {
			all = append(all, w.tracer)
		}
	}
	return all
}

func (t *tracer) passes() []*pass { return []*pass{&t.main, &t.fallback, &t.pins} }

// positionOnPage returns the position of the item, from 0, or -1.
func (t *tracer) positionOnPage() int {
	return slices.IndexFunc(t.page, func(s slot) bool { return s.IDs.Text(s.row) == t.item })
}

func (t *tracer) wasServedEarlier(id string) bool {
	return t.feed.cursor != nil && t.feed.cursor.Has(id)
}

// why says in a sentence what became of the item. Of several causes it gives the one that must change first, so it does not
// blame the recall for an item that `never` or `only` would remove.
func (t *tracer) why() string {
	if at := t.positionOnPage(); at >= 0 {
		return t.whyServed(at)
	}
	never := t.neverClauses(t.item)
	drop := t.firstDrop()
	pin := slices.IndexFunc(t.feed.pinned, func(pin pinned) bool { return t.pins.IDs.Text(pin.row) == t.item })
	switch {
	case t.wasServedEarlier(t.item) && never != "":
		return t.item + " was served on an earlier page, and would now be removed " + never + "."
	case t.wasServedEarlier(t.item):
		return t.item + " was served on an earlier page."
	case never != "" && drop != nil:
		return t.item + " was removed " + never + "."
	case never != "":
		return t.item + " was not recalled, and would be removed " + never + "."
	case pin >= 0:
		return fmt.Sprintf("%s is pinned to position %d of the feed, which is on a later page.", t.item, t.feed.pinned[pin].position)
	case drop != nil:
		return t.whyDropped(drop)
	}
	if only := t.onlyClause(); only != "" {
		return t.item + " was not recalled, and would be removed " + only + "."
	}
	return "The id " + t.item + " was never recalled" + after(": ", append(t.whyNotRecalled(), t.unreadNever()...)) + "."
}

// whyServed describes the item at a position of the page, from 0.
func (t *tracer) whyServed(at int) string {
	where := "on the page"
	switch {
	case t.row != nil:
		where = "in the row"
	case t.feed.served > 0:
		where = "in the feed"
	}
	s := t.page[at]
	how := [...]string{mainPass: "recalled by", fallbackPass: "from the fallback", pinsPass: "pinned by"}[s.number]
	position := humanize.Ordinal(t.feed.served + at + 1)
	return fmt.Sprintf("%s is %s %s, %s %s, with the score %.6g.", t.item, position, where, how, s.entries[s.broughtBy[s.row]].Name, s.Scores[s.row])
}

// firstDrop returns the step that dropped the item, or nil. If several passes dropped it, that is the step of the recall,
// which is the one that an author would change.
func (t *tracer) firstDrop() (first *droppingStep) {
	for i := range t.droppingSteps {
		step := &t.droppingSteps[i]
		if slices.Contains(step.Dropped, t.item) && (first == nil || step.pass == &t.main) {
			first = step
		}
	}
	return first
}

// whyDropped says how a rule, or the cut to a page, dropped the item. Like a position in a feed, a rank counts the items of
// earlier pages.
func (t *tracer) whyDropped(step *droppingStep) string {
	at := slices.IndexFunc(step.before, func(row int32) bool { return step.pass.IDs.Text(row) == t.item })
	earlier := t.feed.served
	rank := humanize.Ordinal(earlier + at + 1)
	counting := ""
	room := fmt.Sprintf("the %s had room for %d of those", t.whole(), step.Out)
	if earlier > 0 {
		counting = ", counting the " + english.Plural(earlier, "item", "") + " of earlier pages"
		room = fmt.Sprintf("this page had room for %d more", step.Out)
	}
	if step.Name == pageStep && step.Place == "" { // A step of the rules can have any name, but it has a place.
		return fmt.Sprintf("%s is ranked %s of %d in %s after the steps%s, and %s.", t.item, rank, earlier+step.In, step.Pass, counting, room)
	}
	if step.pass != &t.main {
		rank += " in " + step.Pass
	}
	sentence := fmt.Sprintf("%s, then %s%s, was removed by %s", t.item, rank, counting, step.Name)
	if step.Rule != "" {
		sentence += " (" + step.Rule + ")"
	}
	if step.Place != "" {
		sentence += " at " + step.Place
	}
	row := step.before[at]
	return sentence + t.describeValues(step.ruleState, row, slices.Contains(step.undecided, row)) + "."
}
