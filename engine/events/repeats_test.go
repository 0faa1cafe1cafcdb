package events

import (
	"context"
	"testing"
	"time"

	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
)

// switching is a store whose first swap is not done, as in a migration that switches stores during the swap.
type switching struct {
	store.Store
	switched bool
}

func (s *switching) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	if !s.switched {
		s.switched = true
		return make([]store.Outcome, len(writes))
	}
	return s.Store.Write(ctx, writes)
}

func TestAnEventIsNoRepeatUnlessAnotherHoldsItsKey(t *testing.T) {
	home := &switching{Store: scratch.New(time.Now)}
	for node, want := range []bool{true, false} {
		c := &claim{prepared: &prepared{}, recent: &RecentIDs{}, home: home, key: store.Key{Name: "id"}}
		c.Now = time.Now()
		if got := c.take(t.Context()); got != want {
			t.Errorf("node %d took the claim: %v", node, got)
		}
	}
}
