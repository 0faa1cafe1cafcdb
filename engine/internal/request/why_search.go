package request

import (
	"fmt"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// whyNotNear says why a search would not list the followed item. It returns "" unless the entry is a search that has run.
func (t *tracer) whyNotNear(entry *plan.Entry) string {
	if len(entry.From.Sources) != 1 {
		return ""
	}
	s := entry.From.Sources[0]
	if s.Search() == nil || s.Name != strings.TrimSpace(entry.From.Text) {
		return ""
	}
	task := t.task(s, nil)
	if s.RequestWhen() != nil && !task.admitted {
		return ""
	}
	snapshot := t.reader.Index(s.Search().Index).Current()
	if task.cells[0].State == value.Absent || snapshot == nil {
		return fmt.Sprintf("%s has nothing to search near, as %s gives no vector", s.Name, s.Input().Text)
	}
	item, hasVector := snapshot.Item(t.item)
	if !hasVector {
		return "it has no vector for " + s.Name + " to search"
	}
	if s.Where() != nil {
		condition := t.newSearchFilter(s, snapshot, time.Now().Add(t.timeout))
		defer condition.release()
		var allowed [1]bool
		if err := condition.decide([]vectors.Item{item}, allowed[:]); err == nil && !allowed[0] {
			return "the where of " + s.Name + " leaves it out"
		}
	}
	return fmt.Sprintf("it is not among the %d nearest, which %s takes", s.Search().Take, s.Name)
}
