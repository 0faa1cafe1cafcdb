package tier

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/actions"
	"github.com/recod/recod/sources/store/storetest"
)

// eventsFilteredIn returns a site with a built filter of one shard, which all writers have to share.
func eventsFilteredIn(t *testing.T, home string) *site {
	s := newSite(t, fmt.Sprintf(`
blooms: {has: {store: %s, capacity: 20000, refresh: 1h}}
sources: {s: {type: list, key: "k_{params.id}", bloom: has, tiers: [warehouse]}}`, home))
	must(t, s.node().rebuild(nil))
	return s
}

func firstEvent(ctx context.Context, p *Editor, user string) error {
	return p.Apply(ctx, actions.Prepend(4), user, changeOf("v", time.Now()))
}

// firstEvents stores one for each user, all at once.
func firstEvents(t *testing.T, p *Editor, users []string) {
	var all sync.WaitGroup
	for _, user := range users {
		all.Go(func() {
			if err := firstEvent(t.Context(), p, user); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func TestFirstEventsOnOneNodeShareTheirWritesToTheFilter(t *testing.T) {
	s := eventsFilteredIn(t, "cloud")
	p := s.node().editor()
	var swaps atomic.Int64
	s.cloud.Tap(func(sent []byte) { swaps.Add(int64(bytes.Count(sent, []byte("cas recod:1:bloom.has:")))) })
	s.cloud.Delay(20 * time.Millisecond) // so that the events overlap
	ids := users("u", 48)
	firstEvents(t, p, ids)
	if got := swaps.Load(); got == 0 || got > int64(len(ids)) {
		t.Errorf("%d events made %d swaps", len(ids), got)
	}
	s.node().expectAnswers(ids, 0.99, 1)
}

func TestFirstEventsOnSeveralNodesAllReachTheFilter(t *testing.T) {
	for _, home := range []string{"cloud", "warehouse", "embedded"} {
		t.Run(home, func(t *testing.T) {
			s := eventsFilteredIn(t, home)
			for _, rebuild := range []bool{false, true} {
				ids := users(fmt.Sprint(rebuild), 600)
				var nodes sync.WaitGroup
				for share := range slices.Chunk(ids, 150) {
					p := s.node().editor()
					nodes.Go(func() {
						for burst := range slices.Chunk(share, 30) {
							firstEvents(t, p, burst)
						}
					})
				}
				if rebuild {
					must(t, s.node().rebuild(nil))
				}
				nodes.Wait()
				s.node().expectAnswers(ids, 0.99, 1)
			}
		})
	}
}

func TestADistantNodeGetsItsTurnAtTheFilter(t *testing.T) {
	s := eventsFilteredIn(t, "cloud")
	distant := s.node().editor()
	// The near node reaches the same server with no proxy.
	nearSite := &site{t: t, rules: s.rules, dataDir: s.dataDir, warehouse: s.warehouse, cloud: &testservers.Proxied{Address: s.cloud.Server.Address}}
	near := nearSite.node().editor()
	s.cloud.Delay(30 * time.Millisecond)

	var finished atomic.Bool
	var busy sync.WaitGroup
	busy.Go(func() {
		for i := 0; !finished.Load(); i++ {
			firstEvents(t, near, []string{fmt.Sprint("near", i)})
		}
	})
	ids := users("far", 3)
	for _, id := range ids {
		firstEvents(t, distant, []string{id})
	}
	finished.Store(true)
	busy.Wait()
	s.node().expectAnswers(ids, 0, 1)
}

func TestATurnThatADeadWriterLeftIsTakenOver(t *testing.T) {
	const turn = "recod:1:bloom.has:turn"
	s := eventsFilteredIn(t, "warehouse")
	n := s.node()
	storetest.Write(t, n.store("s"), storetest.Put(turn, "1 dead"))
	firstEvents(t, n.editor(), []string{"u"})
	storetest.Expect(t, n.store("s"), turn, "absent")
	s.node().expectAnswers([]string{"u"}, 0.99, 1)
}

func TestAnEventThatIsGivenUpFailsNoOtherAtTheFilter(t *testing.T) {
	s := eventsFilteredIn(t, "cloud")
	p := s.node().editor()
	held, release := stall(s.cloud, "cas recod:1:bloom.has:")
	var events sync.WaitGroup
	events.Go(func() { firstEvents(t, p, []string{"first"}) })
	<-held

	// These two wait in one batch, which the hasty one begins.
	hasty, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	events.Go(func() {
		time.Sleep(100 * time.Millisecond)
		firstEvents(t, p, []string{"patient"})
	})
	if err := firstEvent(hasty, p, "hasty"); err == nil {
		t.Error("an event was stored while the filter could not be changed")
	}
	release()
	events.Wait()
	n := s.node()
	n.expectAnswers([]string{"first", "patient"}, 0.99, 1)
	storetest.Expect(t, n.store("s"), "k_hasty", "absent")
}
