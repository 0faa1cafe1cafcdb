package request

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// whyNotRecalled returns clauses that say why no entry brought the item.
func (t *tracer) whyNotRecalled() (clauses []string) {
	var lacking, unread []string
	var empty []*plan.Entry
	for _, p := range t.passes() {
		for i, entry := range p.entries {
			if i >= len(p.lists) {
				unread = append(unread, entry.Name)
				continue
			}
			switch clause, isEmpty := t.whyNotFrom(entry); {
			case isEmpty:
				empty = append(empty, entry)
			case clause != "":
				clauses = append(clauses, clause)
			default:
				lacking = appendNew(lacking, entry.Name)
			}
		}
	}
	fullCause := func(entry *plan.Entry) string { return t.whyEmpty(entry).full }
	for cause, names := range namesByCause(empty, fullCause) {
		subject := english.WordSeries(names, "and")
		if len(names) > 1 {
			subject = "each of " + subject
		}
		clauses = append(clauses, subject+" "+cause)
	}
	if lacking != nil {
		clauses = slices.Insert(clauses, 0, "it is not in "+english.WordSeries(lacking, "or"))
	}
	if unread != nil {
		clauses = append(clauses, "the "+t.whole()+" was full without "+english.WordSeries(unread, "or"))
	}
	return clauses
}

// namesByCause yields each cause with the names of the entries that have it, in the order of the entries.
func namesByCause(entries []*plan.Entry, causeOf func(*plan.Entry) string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		var causes []string
		names := map[string][]string{}
		for _, entry := range entries {
			cause := causeOf(entry)
			causes = appendNew(causes, cause)
			names[cause] = appendNew(names[cause], entry.Name)
		}
		for _, cause := range causes {
			if !yield(cause, names[cause]) {
				return
			}
		}
	}
}

// whyNotFrom says why an entry did not bring the item. The clause is "" if the entry's list simply lacks the item. isEmpty is
// then set if the entry has no items at all, which whyEmpty explains.
func (t *tracer) whyNotFrom(entry *plan.Entry) (clause string, isEmpty bool) {
	list := t.listOf(entry)
	if list == nil {
		return "", true
	}
	switch at := slices.Index(list.IDs(), t.item); {
	case at >= entry.Take:
		clause = fmt.Sprintf("it is %s in %s, which takes only %d", humanize.Ordinal(at+1), entry.Name, entry.Take)
	case at >= 0 && slices.Contains(t.scene.PinEntries, entry):
		clause = fmt.Sprintf("it is %s in %s, which has no position for it in what is served", humanize.Ordinal(at+1), entry.Name)
	case at >= 0:
		clause = entry.Name + " has it, but failed"
	default:
		clause = t.whyNotNear(entry)
	}
	return clause, clause == "" && list.Len() == 0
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

// emptyCause says why an entry brought no items, in two wordings.
type emptyCause struct {
	full  string // follows the entry's name, such as "is absent"
	brief string // goes before the names of entries, such as "no items in"
}

func (t *tracer) whyEmpty(entry *plan.Entry) emptyCause {
	const failure, noItems = "a failure in", "no items in"
	if gate := t.gates[entry.Index]; gate.closed {
		cause := emptyCause{"is skipped, since " + t.whyClosed(entry.Gate), failure}
		if gate.err == nil {
			cause.brief = whenIsFalse(entry.Gate.When[gate.passed-1].Text)
		}
		return cause
	}
	if list := t.listOf(entry); list == nil || list.Len() > 0 { // A list that has items is lost if its weight fails.
		return emptyCause{"failed", failure}
	}
	if len(entry.From.Sources) != 1 {
		return emptyCause{"is empty", noItems}
	}
	s := entry.From.Sources[0]
	task := t.task(s, nil)
	if task.cells[0].State != value.Absent {
		return emptyCause{"is empty", noItems}
	}
	read := t.byTask[task]
	why := whyUnread(task, read)
	if why == "" {
		return emptyCause{"is absent", noItems}
	}
	cause := emptyCause{full: "is not read, as " + why}
	switch {
	case s.RequestWhen() != nil && !task.admitted:
		cause.brief = whenIsFalse(s.When.Text)
	case !read.hasRows:
		cause.brief = noItems
	case len(s.Key.Placeholders) == 1:
		cause.brief = "no " + strings.TrimSpace(s.Key.Placeholders[0].Text) + " for"
	default:
		cause.brief = "no key for"
	}
	return cause
}

func whenIsFalse(when string) string { return "when (" + when + ") is false for" }
