package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// findItem works out which item the caller means, by its id or else its title. The sentences say what the search found, unless
// the caller simply gave an id. id is "" if there is no such item.
func (t *tracer) findItem() (id string, sentences []string) {
	text := strings.TrimSpace(t.question)
	lists := t.itemLists()
	if id := findID(lists, t.question, text); id != "" {
		return id, nil
	}
	if t.wasServedEarlier(text) {
		return text, nil
	}
	records := t.lookUpRecords(text)
	if records.found {
		return text, nil
	}
	titles := t.searchTitles(text)
	if titles.ids != nil {
		return titles.ids[0], titles.sentences()
	}
	if titles.idInOtherCase != "" {
		return titles.idInOtherCase, nil
	}
	otherLists, failedLists := t.sourceLists()
	if id := findID(otherLists, t.question, text); id != "" {
		return id, nil
	}
	if records.lacking == nil && records.failed == nil { // The scene has no catalogue, so any id may be an item.
		return text, titles.sentences()
	}
	if failed := slices.Concat(records.failed, failedLists); len(failed) > 0 {
		return text, append([]string{existenceIsUnknown(text, records.lacking, failed)}, titles.sentences()...)
	}
	name := "id"
	if titles.isComplete {
		name = "id or whole title"
	}
	absence := fmt.Sprintf("No item has the %s %.100q: it is not in %s, or in any list that was read.", name, text, english.WordSeries(records.lacking, "or"))
	return "", append([]string{absence}, titles.sentences()...)
}

// existenceIsUnknown says that an id was not found, and which sources might have had it.
func existenceIsUnknown(id string, lacking, failed []string) string {
	cause := english.WordSeries(failed, "and") + " could not be read"
	if lacking != nil {
		cause = "it is not in " + english.WordSeries(lacking, "or") + ", but " + cause
	}
	return fmt.Sprintf("Whether %.100q exists is unknown: %s.", id, cause)
}

// findID returns the typed id if some list holds it, or else the trimmed id if some list holds that, or else "".
func findID(lists []*value.List, typed, trimmed string) string {
	for _, id := range []string{typed, trimmed} {
		if slices.ContainsFunc(lists, func(list *value.List) bool { return holds(list, id) }) {
			return id
		}
	}
	return ""
}

// itemLists returns the lists whose ids are known to be items: those of the entries, before `take`, and of `never`.
func (t *tracer) itemLists() (lists []*value.List) {
	for _, recaller := range t.recallers() {
		lists = append(lists, recaller.never...)
		for _, p := range recaller.passes() {
			for _, entry := range p.entries[:len(p.lists)] {
				if list := recaller.listOf(entry); list != nil {
					lists = append(lists, list)
				}
			}
		}
	}
	return lists
}

// sourceLists returns the value of each list source that the page read, and the names of those that failed. The ids in these
// lists can be other things than items, such as genres.
func (t *tracer) sourceLists() (lists []*value.List, failed []string) {
	tracers := []*tracer{t}
	for _, w := range t.tracedRows {
		tracers = append(tracers, w.tracer)
	}
	for _, reader := range tracers {
		for _, s := range t.plan.Sources {
			switch task := reader.task(s, nil); {
			case s.PerItem || s.Schema.Type != value.ListType || task.phase != settled:
			case task.err != nil:
				failed = appendNew(failed, s.Name)
			default:
				lists = append(lists, task.cells[0].List())
			}
		}
	}
	return lists, failed
}

// recordLookup is what the scene's records of items say of an id. lacking and failed have the names of sources.
type recordLookup struct {
	found           bool
	lacking, failed []string
}

// lookUpRecords reads an id from the scene's records of items, until one has it.
func (t *tracer) lookUpRecords(id string) (lookup recordLookup) {
	t.withStorage(t.storage, func() {
		p := t.askedPassOf(id)
		for _, s := range t.itemRecords() {
			t.poll(s, p)
			switch task := t.task(s, p); {
			case task.err != nil:
				lookup.failed = append(lookup.failed, s.Name)
			case task.cells[0].State == value.Found:
				lookup.found = true
				return
			case t.storage.asked[s]: // A source that has no key for this request says nothing of the id.
				lookup.lacking = append(lookup.lacking, s.Name)
			}
		}
	})
	return lookup
}

// itemRecords returns the scene's stored records whose keys have the id of an item.
func (t *tracer) itemRecords() []*plan.Source {
	namesID := func(placeholder *expression.Program) bool {
		return slices.ContainsFunc(placeholder.Variables, func(x expression.Variable) bool { return x.Address.Space == plan.ItemID })
	}
	return slices.DeleteFunc(t.plan.SourcesOf(t.scene), func(s *plan.Source) bool {
		isRecord := s.Stored() && s.Schema.Type == value.RecordType
		return !isRecord || !slices.ContainsFunc(s.Key.Placeholders, namesID) || needsRecall(t.plan, s.Programs()...)
	})
}
