package scratch

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestConforms(t *testing.T) {
	s := New(time.Now)
	storetest.Run(t, store.Kind{Abilities: s.Declaration("test").Abilities}, s)
}

func TestKeysExpireByTheCallersClock(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	s := New(func() time.Time { return now })
	for i := range 1_000 {
		w := storetest.Put(strconv.Itoa(i), "x")
		w.TTL = 10 * time.Hour
		storetest.Write(t, s, w)
		now = now.Add(time.Hour)
	}
	storetest.Expect(t, s, "990", "absent")
	storetest.Expect(t, s, "991", "x")
	if len(s.entries) > 20 {
		t.Errorf("%d entries are in memory for 9 keys", len(s.entries))
	}
}

func TestPutAllIsAtomic(t *testing.T) {
	s := New(time.Now)
	broken := errors.New("broken")
	err := s.PutAll(t.Context(), func(yield func(store.Write, error) bool) {
		_ = yield(storetest.Put("a", "x"), nil) && yield(store.Write{}, broken)
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	storetest.Expect(t, s, "a", "absent")

	err = s.PutAll(t.Context(), func(yield func(store.Write, error) bool) {
		key := store.Key{Name: "a"}
		held := store.ReadAll(t.Context(), s, key)[0]
		if !held.Found {
			storetest.Write(t, s, storetest.Put("a", "raced"))
		}
		w := store.SwapOf(key, held)
		w.Bytes = []byte(string(held.Bytes) + "+")
		yield(w, nil)
	})
	if err != nil {
		t.Fatal(err)
	}
	storetest.Expect(t, s, "a", "raced+")
}
