package events

import (
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
)

// An event can fail after it has changed a list that its own expressions read. Its retry would then see that change. For example,
// `when: item.id not in history` would be false, and the watch would never be counted. Two things prevent that. Such a list is
// changed last, so that the failure of any other store leaves it as it was. And a node remembers the changes of an event that
// failed, for when the write of the list itself timed out but was applied.

// mostUnfinished bounds the memory of unfinished, in ids and fields.
const mostUnfinished = 200_000

// readsOwnChanges returns the actions that change a list which their own event's expressions read.
func readsOwnChanges(p *plan.Plan) map[*plan.Action]bool {
	isRead := map[*plan.Action]bool{}
	for _, event := range p.Events {
		needs := p.SourcesReadBy(event.Actions)
		for _, action := range event.Actions {
			if !action.Adds() && slices.ContainsFunc(needs, action.Source.MayShareKeysWith) {
				isRead[action] = true
			}
		}
	}
	return isRead
}

// unfinished has the changes of the events that failed while changing a list that they read. The zero value is ready to use.
type unfinished struct {
	mu     sync.Mutex
	events map[identity]unfinishedEvent
	size   int // the ids and fields that have been put in events since it was made
}

type unfinishedEvent struct {
	changes []request.Change
	failed  time.Time
}

func (u *unfinished) put(id identity, changes []request.Change, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.events == nil || u.size > mostUnfinished {
		u.events = map[identity]unfinishedEvent{}
		u.size = 0
	}
	u.events[id] = unfinishedEvent{changes, now}
	for _, change := range changes {
		u.size += len(change.Names)
	}
}

// resume gives an event the changes of its earlier attempt, if that attempt failed lately.
func (u *unfinished) resume(p *prepared, identify func(*prepared) identity) (isResumed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.events) == 0 {
		return false
	}
	id := identify(p)
	earlier, ok := u.events[id]
	delete(u.events, id)
	if !ok || p.Now.Sub(earlier.failed) > limit.RepeatWindow {
		return false
	}
	p.changes = earlier.changes
	return true
}
