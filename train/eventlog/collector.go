package eventlog

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/internal/limit"
)

// Collector gathers events, in any order, and turns them into a Log. The zero Collector is ready to use.
type Collector struct {
	// now is the latest time that an event can have. Later events are moved back to now. The zero time sets no bound.
	now time.Time
	// weighted keeps the weights of the events. Otherwise every weight is 1.
	weighted bool

	table                              table
	names, users, items, pages, scenes numbering
}

// Add adds a copy of an event. An event with no name is a [Watch].
func (c *Collector) Add(e Event) error {
	t := &c.table
	first := t.time.len
	rows := max(len(e.Items), 1)
	if first+rows > limit.LogWatches {
		return fmt.Errorf("the log has more than the limit of %d rows", limit.LogWatches)
	}
	t.timed = t.timed || e.Time != 0
	t.named = t.named || e.Name != ""
	if e.Name == Watch {
		e.Name = ""
	}
	t.hasWatches = t.hasWatches || e.Name == ""
	name, user := c.names.of(e.Name), c.users.of(e.User)
	for i := range rows {
		row := first + i
		t.time.set(row, e.Time)
		t.name.set(row, name)
		t.user.set(row, user)
		t.continues.set(row, i > 0)
		if i < len(e.Items) {
			t.item.set(row, c.items.of(e.Items[i]))
		}
		if c.weighted {
			t.weight.set(row, float32(e.Weight))
		}
	}
	t.page.set(first, c.pages.of(e.PageID))
	t.scene.set(first, c.scenes.of(e.Scene))
	for name, v := range e.Params {
		t.param(name).set(first, v)
	}
	return nil
}

// param returns the column of a param, and adds the column if it is new.
func (t *table) param(name string) *paramColumn {
	if i := slices.IndexFunc(t.params, func(p *paramColumn) bool { return p.name == name }); i >= 0 {
		return t.params[i]
	}
	p := &paramColumn{name: name, numbers: map[any]int32{}}
	t.params = append(t.params, p)
	return p
}

// Finish returns the log, and empties the collector.
func (c *Collector) Finish() *Log {
	t := new(c.table)
	t.now = c.now
	t.weighted = c.weighted
	t.names = c.names.texts()
	t.names[none] = Watch
	t.users = c.users.texts()
	t.items = c.items.texts()
	t.pages = c.pages.texts()
	t.scenes = c.scenes.texts()
	for _, p := range t.params {
		p.numbers = nil
	}
	*c = Collector{}
	return &Log{table: t, order: sync.OnceValue(t.timeOrder), to: t.time.len}
}
