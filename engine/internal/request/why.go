package request

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// cause is what dropped an item.
type cause uint8

const (
	byRule cause = iota // a step, or a condition of only
	byNever
	byEarlierPage
	byCut // the cut to the length of the page
)

// followedItem is what a tracer knows about the item that it was asked to explain.
type followedItem struct {
	item  string // the item's id; "" if no item is followed
	drops []drop // at most one in each pass

	// The step that is running.
	values      []string // the values that the step sees for the item, in words
	unknowns    []string // which of the values are unknown and why, in words
	isUndecided bool     // the step dropped the item because it could not decide it
}

// drop is the removal of the followed item from a pass.
type drop struct {
	explain.Step
	cause  cause
	rank   int // the item's position before the step, from 1
	values []string
	// undecided is set if the rule could not decide the item. values then lists the unknown values, if there are any.
	undecided bool
}

// noteValues records what a rule's expressions see for the followed item, before the rule runs.
func (t *tracer) noteValues(p *pass, rule []*plan.Expr) {
	t.values = nil
	t.unknowns = nil
	at := slices.IndexFunc(t.before, func(row int32) bool { return p.IDs[row] == t.item })
	for i := 0; at >= 0 && i < len(rule); i++ {
		for _, x := range rule[i].Variables {
			if x.Address.Space != plan.ItemID {
				t.noteValue(&x, p, t.before[at])
			}
		}
	}
}

func (t *tracer) noteValue(x *expression.Variable, p *pass, row int32) {
	var v value.Value
	if x.PerRow {
		column := p.view.Column(x, []int32{row})
		v = column.At(row)
	} else {
		v = p.view.Scalar(x)
		row = 0
	}
	text := x.Name + " is " + formatValue(v, x.Type)
	if x.Address.Space == plan.SourceSpace && t.plan.Sources[x.Address.Index].Schema.HalfLife > 0 {
		if count, has := t.countIn(v.List(), t.item); has {
			text = fmt.Sprintf("its count in %s is %.4g", x.Name, count)
		}
	}
	if unknown := p.view.Unknown(x, []int32{row}, expression.NeedValues); unknown != nil && unknown[row] {
		cause := t.whyUnknown(x, p, row)
		text += " (" + cause + ")"
		t.unknowns = append(t.unknowns, x.Name+" is unknown ("+cause+")")
	}
	if !slices.Contains(t.values, text) {
		t.values = append(t.values, text)
	}
}

func (t *tracer) whyUnknown(x *expression.Variable, p *pass, row int32) string {
	if x.Address.Space == plan.ItemNamed {
		return "the step that sets it failed, or lacked a value"
	}
	s := t.plan.Sources[x.Address.Index]
	switch task := t.task(s, p); {
	case task.cells[row].State == value.Failed:
		return s.Name + " could not be read"
	case task.isGuessed(row):
		return s.Name + " depends on a field that is missing"
	case task.cells[row].State == value.Absent:
		return s.Name + " is absent"
	}
	return "it is blank in the record"
}

// formatValue formats a value briefly, for people.
func formatValue(v value.Value, t value.Type) string {
	const maxShown = 5
	switch x := v.Go(t).(type) {
	case nil:
		return "nil"
	case string:
		return fmt.Sprintf("%.80q", x)
	case float64:
		if x == math.Trunc(x) && math.Abs(x) < 1<<53 { // a whole number may be an id, so show every digit
			return string(value.AppendNumber(nil, x))
		}
		return strconv.FormatFloat(x, 'g', 6, 64)
	case time.Time:
		return x.Format(time.RFC3339)
	case []string:
		if len(x) > maxShown {
			return strconv.Itoa(len(x)) + " ids"
		}
		return fmt.Sprintf("%.40q", x)
	case []float64:
		return "a vector of " + strconv.Itoa(len(x))
	default:
		return fmt.Sprintf("%.80v", x)
	}
}

func (t *tracer) noteDrop(id string, d drop) {
	if id == t.item {
		d.values = t.values
		d.undecided = t.isUndecided
		if d.undecided && t.unknowns != nil {
			d.values = t.unknowns
		}
		t.drops = append(t.drops, d)
	}
}

// positionOnPage returns the position of the followed item, from 0, or -1.
func (t *tracer) positionOnPage() int {
	return slices.IndexFunc(t.page, func(s slot) bool { return s.IDs[s.row] == t.item })
}

// why says in a sentence what became of the followed item.
func (t *tracer) why() string {
	if t.isPageOfRows() {
		return t.whyInRows()
	}
	if at := t.positionOnPage(); at >= 0 {
		where := "on the page"
		if t.row != nil {
			where = "in the row"
		}
		s := t.page[at]
		how := [...]string{mainPass: "recalled by", fallbackPass: "from the fallback", pinsPass: "pinned by"}[s.number]
		return fmt.Sprintf("%s is %s %s, %s %s, with the score %.6g.", t.item, humanize.Ordinal(at+1), where, how, s.entries[s.broughtBy[s.row]].Name, s.Scores[s.row])
	}
	if at := slices.IndexFunc(t.feed.pinned, func(pin pinned) bool { return t.pins.IDs[pin.row] == t.item }); at >= 0 {
		return fmt.Sprintf("%s is pinned to position %d of the feed, which is on a later page.", t.item, t.feed.pinned[at].position)
	}
	if len(t.drops) == 0 {
		return "The id " + t.item + " was never recalled: " + strings.Join(t.whyNotRecalled(), "; ") + "."
	}
	// The item may have been dropped from several passes. The drop from the recall is the one that an author would change.
	d := t.drops[max(0, slices.IndexFunc(t.drops, func(d drop) bool { return d.Pass == t.main.name() }))]
	switch d.cause {
	case byEarlierPage:
		return t.item + " was served on an earlier page."
	case byCut:
		whole := "page"
		if t.row != nil {
			whole = "row"
		}
		return fmt.Sprintf("%s is ranked %s of %d in %s after the steps, and the %s had room for %d of those.", t.item, humanize.Ordinal(d.rank), d.In, d.Pass, whole, d.Out)
	case byNever:
		return fmt.Sprintf("%s was removed by never at %s, since it is in %s.", t.item, d.Place, d.Rule)
	}
	sentence := fmt.Sprintf("%s, then %s, was removed by %s", t.item, humanize.Ordinal(d.rank), d.Name)
	if d.Rule != "" {
		sentence += " (" + d.Rule + ")"
	}
	if d.Place != "" {
		sentence += " at " + d.Place
	}
	if d.undecided {
		sentence += " as undecided"
	}
	if d.values != nil {
		sentence += ", where " + english.WordSeries(d.values, "and")
	}
	return sentence + "."
}

// whyNotRecalled returns clauses that say why no entry brought the followed item.
func (t *tracer) whyNotRecalled() (clauses []string) {
	var lacking, unread []string
	for _, p := range [...]*pass{&t.main, &t.fallback, &t.pins} {
		for i, entry := range p.entries {
			if i >= len(p.lists) {
				unread = append(unread, entry.Name)
			} else if clause := t.whyNotFrom(entry); clause != "" {
				clauses = append(clauses, clause)
			} else if !slices.Contains(lacking, entry.Name) {
				lacking = append(lacking, entry.Name)
			}
		}
	}
	if lacking != nil {
		clauses = slices.Insert(clauses, 0, "it is not in "+english.WordSeries(lacking, "or"))
	}
	if unread != nil {
		clauses = append(clauses, "the page was full without "+english.WordSeries(unread, "or"))
	}
	return clauses
}

// whyNotFrom says why an entry did not bring the followed item. It returns "" if the entry's list simply lacks the item.
func (t *tracer) whyNotFrom(entry *plan.Entry) string {
	list := t.listOf(entry)
	if list == nil {
		return t.whyEmpty(entry)
	}
	notNear := t.whyNotNear(entry)
	switch at := slices.Index(list.IDs(), t.item); {
	case at >= entry.Take:
		return fmt.Sprintf("it is %s in %s, which takes only %d", humanize.Ordinal(at+1), entry.Name, entry.Take)
	case at >= 0 && slices.Contains(t.scene.PinEntries, entry):
		return fmt.Sprintf("it is %s in %s, which has no position for it in what is served", humanize.Ordinal(at+1), entry.Name)
	case at >= 0:
		return entry.Name + " has it, but failed"
	case notNear != "":
		return notNear
	case len(list.Entries) > 0:
		return ""
	}
	return t.whyEmpty(entry)
}

// listOf returns an entry's whole list, before `take`. It returns nil if the entry was skipped, or its list failed.
func (t *tracer) listOf(entry *plan.Entry) *value.List {
	if t.gates[entry.Index].closed {
		return nil
	}
	from, err := t.evalOnce(entry.From, expression.NeedReads)
	if err != nil {
		return nil
	}
	return from.List()
}

// whyEmpty says why an entry brought no items.
func (t *tracer) whyEmpty(entry *plan.Entry) string {
	if t.gates[entry.Index].closed {
		return entry.Name + " is skipped, since " + t.whyClosed(entry.Gate)
	}
	if list := t.listOf(entry); list == nil || len(list.Entries) > 0 { // A list that has items is lost if its weight fails.
		return entry.Name + " failed"
	}
	if len(entry.From.Sources) == 1 {
		if task := t.task(entry.From.Sources[0], nil); task.cells[0].State == value.Absent {
			if why := whyUnread(task, t.byTask[task].Read); why != "" {
				return entry.Name + " is not read, as " + why
			}
			return entry.Name + " is absent"
		}
	}
	return entry.Name + " is empty"
}
