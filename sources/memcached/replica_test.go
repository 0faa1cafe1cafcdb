package memcached

import (
	"strings"
	"testing"

	"github.com/recod/recod/internal/breaker"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// appendTo changes a key as an event does, and reports whether that was acknowledged.
func appendTo(t *testing.T, s store.Store, name, text string) (done bool, err error) {
	key := store.Key{Name: name}
	held := store.ReadAll(t.Context(), s, key)[0]
	if held.Err != nil {
		return false, held.Err
	}
	w := store.SwapOf(key, held)
	w.Bytes = []byte(string(held.Bytes) + text)
	outcome := s.Write(t.Context(), []store.Write{w})[0]
	return outcome.Done, outcome.Err
}

func mustAppend(t *testing.T, s store.Store, name, text string) {
	t.Helper()
	testservers.Eventually(t, "the swap is made", func() bool { // which a repair can beat
		done, err := appendTo(t, s, name, text)
		if err != nil {
			t.Fatal(err)
		}
		return done
	})
}

var histories = strings.Fields("a b c d")

func TestASwapLosesNothingThatAFrozenReplicaHolds(t *testing.T) {
	for name, fallBehind := range map[string]func(*testing.T, *testservers.Proxied, func()){
		"the other has restarted": func(t *testing.T, other *testservers.Proxied, write func()) {
			write()
			if err := other.Server.Restart(); err != nil {
				t.Fatal(err)
			}
		},
		"the other has missed a write": func(_ *testing.T, other *testservers.Proxied, write func()) {
			other.Cut(true)
			write()
			other.Cut(false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			other := testservers.For(t, testservers.Behind(testservers.Memcached))
			frozen := testservers.For(t, testservers.Memcached)
			addresses := []string{other.Address, frozen.Address}
			putAll := func(text string) {
				s := openOn(t, addresses, "replicas: 2")
				for _, name := range histories {
					storetest.Write(t, s, storetest.Put(name, text))
				}
			}
			putAll("old")
			fallBehind(t, other, func() { putAll("history") })

			frozen.Freeze()
			hasty := storetest.Open(t, Kind(), "servers: %q, replicas: 2, timeout: 200ms", strings.Join(addresses, ","))
			for _, name := range histories {
				if done, err := appendTo(t, hasty, name, "+event"); done || err == nil {
					t.Errorf("a swap of %s that could not see its history gave %v, %v", name, done, err)
				}
			}
			frozen.Thaw()

			s := openOn(t, addresses, "replicas: 2")
			s.stragglerWait = s.Timeout
			for _, name := range histories {
				mustAppend(t, s, name, "+event")
				storetest.Expect(t, s, name, "history+event")
			}
		})
	}
}

func TestSwapsGoOnWhileAServerIsDead(t *testing.T) {
	dead := testservers.For(t, testservers.Memcached)
	addresses := []string{dead.Address, testservers.For(t, testservers.Memcached).Address}
	s := openOn(t, addresses, "replicas: 2")
	for _, name := range histories {
		mustAppend(t, s, name, "1")
	}
	dead.Kill()
	for _, name := range histories { // which is enough to open the breakers
		mustAppend(t, s, name, "2")
		mustAppend(t, s, name, "3")
		mustAppend(t, s, "new-"+name, "1")
	}
	if err := dead.Restart(); err != nil {
		t.Fatal(err)
	}
	s = openOn(t, addresses, "replicas: 2")
	for _, name := range histories {
		storetest.Expect(t, s, name, "123")
		storetest.Expect(t, s, "new-"+name, "1")
	}
}

func TestASwapThatItsFirstReplicaFailsGoesNoFurther(t *testing.T) {
	first := testservers.For(t, testservers.Behind(testservers.Memcached))
	s := openOn(t, []string{first.Address, testservers.For(t, testservers.Memcached).Address}, "replicas: 2, placement: modulo")
	const name = "b" // whose hash is even
	mustAppend(t, s, name, "1")
	first.Tap(func(sent []byte) {
		if strings.HasPrefix(string(sent), "cas ") {
			first.Cut(true)
		}
	})
	// Another node may be winning at the first replica, and both would be acknowledged.
	if done, err := appendTo(t, s, name, "2"); done || err == nil {
		t.Errorf("the swap gave %v, %v", done, err)
	}
}

func TestAMissIsNoAbsenceWhileAnotherReplicaMayHaveTheKey(t *testing.T) {
	restarted := testservers.For(t, testservers.Memcached)
	holder := testservers.For(t, testservers.Behind(testservers.Memcached))
	addresses := []string{restarted.Address, holder.Address}
	storetest.Write(t, openOn(t, addresses, "replicas: 2"), storetest.Put("blocked", "x"))
	if err := restarted.Restart(); err != nil {
		t.Fatal(err)
	}
	s := storetest.Open(t, Kind(), "servers: %q, replicas: 2, timeout: 200ms", strings.Join(addresses, ","))
	expectFailures := func(while string) {
		for range breaker.FailuresToOpen + 1 {
			if got := storetest.Get(t.Context(), s, "blocked"); !strings.HasPrefix(got, "error: ") {
				t.Errorf("while its holder is %s, the key is %q", while, got)
			}
		}
	}
	holder.Server.Freeze()
	entry := store.Key{Name: "entry", Place: store.Place{Cached: true}}
	if got := storetest.Format(store.ReadAll(t.Context(), s, entry)[0]); got != "absent" {
		t.Errorf("a cache's entry, which has to miss to be filled, is %q", got)
	}
	expectFailures("frozen")
	holder.Cut(true)
	holder.Server.Thaw()
	expectFailures("cut off")

	holder.Kill() // and the key is gone with its memory
	storetest.Expect(t, openOn(t, addresses, "replicas: 2"), "blocked", "absent")
}
