package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// noteRealLists warns about the lists that are read from the real stores, because they may leak the held-out watches.
func (s *site) noteRealLists() {
	if names := s.realLists(s.read); names != "" {
		s.Note(fmt.Sprintf("these lists are not built, and are read from the real stores: %s. If one was made from the whole log, "+
			"it leaks the held-out watches and inflates the results", names))
	}
}

// realLists names those of some sources that are lists, and are read from the real stores.
func (s *site) realLists(among []*plan.Source) string {
	inScratch := map[string]bool{}
	for _, source := range s.plan.Sources {
		for _, t := range source.Storage {
			if source.Recipe != nil || s.plan.ActionsOn(source) != nil {
				inScratch[t.Location()] = true
			}
		}
	}
	isReal := func(t *plan.Tier) bool { return !inScratch[t.Location()] }
	return s.namesOf(func(source *plan.Source) bool {
		return slices.Contains(among, source) && source.Schema.Type == value.ListType && slices.ContainsFunc(source.Storage, isReal)
	})
}

// noteUnwritten warns about the sources that stay empty, because the log has none of the events that write them.
func (s *site) noteUnwritten() {
	var sent []*plan.Action
	for _, e := range s.plan.Events {
		if s.rows[e.Name] > 0 {
			sent = append(sent, e.Actions...)
		}
	}
	names := s.namesOf(func(source *plan.Source) bool {
		actions := s.plan.ActionsOn(source)
		isSent := func(a *plan.Action) bool { return slices.Contains(sent, a) }
		return actions != nil && s.plan.RecipeOf(source) == nil && !slices.ContainsFunc(actions, isSent)
	})
	if names != "" {
		s.Note("these sources stay empty, because the log has none of the events that write them: " + names)
	}
}

// namesOf lists the sources that the scenes read and that pass a test.
func (s *site) namesOf(test func(*plan.Source) bool) string {
	var names []string
	for _, source := range s.read {
		if test(source) {
			names = append(names, source.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (s *site) noteRefusals() {
	for _, name := range slices.Sorted(maps.Keys(s.Refused)) {
		refused := s.Refused[name]
		s.Note(fmt.Sprintf("%d %s events were refused, as a server would refuse them; the first was %v", refused.Events, name, refused.First))
	}
}

// degradedPages counts the pages that had a failure. It is safe for concurrent use.
type degradedPages struct {
	mu    sync.Mutex
	count int
	first error
}

// add counts a page if it was degraded. A model that has not been built does not count, since that has a note of its own.
func (d *degradedPages) add(result runner.Result) {
	for _, failure := range result.Degraded {
		if errors.Is(failure.Err, registry.ErrNotBuilt) {
			continue
		}
		d.mu.Lock()
		d.count++
		d.first = cmp.Or(d.first, error(&failure))
		d.mu.Unlock()
		return
	}
}

func (d *degradedPages) note(note func(string), name string) {
	if d.count > 0 {
		note(fmt.Sprintf("%d pages of %s were degraded; the first failure was: %v", d.count, name, d.first))
	}
}
