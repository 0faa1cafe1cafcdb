package drill

import (
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/value"
)

// countLedger is what the users' counter lists must hold. Each event adds 1 to an id of its own.
type countLedger struct {
	mu sync.Mutex
	// acknowledged has the events of the current round, in the order in which each sender sent them.
	acknowledged map[countStream][]countedEvent
	killedAt     time.Time
	// seen has the ids that an audit has found, which must stay.
	seen [users][]string
}

// countStream is the events of one sender for one user.
type countStream struct {
	sender string
	user   int
}

type countedEvent struct {
	item string
	at   time.Time
}

func (c *countLedger) note(sender string, user int, item string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.acknowledged == nil {
		c.acknowledged = map[countStream][]countedEvent{}
	}
	stream := countStream{sender, user}
	c.acknowledged[stream] = append(c.acknowledged[stream], countedEvent{item, time.Now()})
}

// auditCounts allows a kill to lose only the last of each sender's counts, and allows no event to count twice.
func (l *ledger) auditCounts(t testing.TB, db *embedded.Store) error {
	lists, err := cellsIn(t, db, value.NewCounterList(value.Forever, math.MaxInt32), "counts_", users)
	if err != nil {
		return err
	}
	c := &l.counted
	var stored [users]map[string]bool
	for user, list := range lists {
		stored[user] = map[string]bool{}
		for _, e := range list.List().Entries() {
			if _, sent := l.events[user][e.ID]; !sent || e.Score != 1 {
				return fmt.Errorf("the event %s has the count %v for user %d", e.ID, e.Score, user)
			}
			stored[user][e.ID] = true
		}
		for _, item := range c.seen[user] {
			if !stored[user][item] {
				return fmt.Errorf("the count of %s was stored, and is lost", item)
			}
		}
		c.seen[user] = list.List().IDs()
	}
	for stream, events := range c.acknowledged {
		for i, event := range events {
			if !stored[stream.user][event.item] {
				l.counts.CountsLost++
				l.counts.OldestLostCount = max(l.counts.OldestLostCount, c.killedAt.Sub(event.at))
				continue
			}
			l.counts.CountsStored++
			if i > 0 && !stored[stream.user][events[i-1].item] {
				return fmt.Errorf("the count of %s is lost, although a later count is stored", events[i-1].item)
			}
		}
	}
	clear(c.acknowledged)
	return nil
}
