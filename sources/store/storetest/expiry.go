package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
)

const (
	// brief is the TTL of the keys that a test waits for. It leaves a slow machine the time to write a key twice.
	brief = 2 * time.Second
	day   = 24 * time.Hour
)

// expiryCase is a key that is put with the TTL first, and is then written by op with the TTL second.
type expiryCase struct {
	store.Key
	op            store.Op
	first, second time.Duration
}

func expiryCases(abilities store.Abilities) (all []expiryCase) {
	shapes := []store.Shape{store.Plain}
	if abilities.Shapes {
		shapes = append(shapes, store.SortedSet, store.List, store.Set, store.Hash)
	}
	for _, shape := range shapes {
		ops := []store.Op{store.Put, store.Swap}
		if shape != store.Plain && shape != store.Set {
			ops = append(ops, store.Prepend)
		}
		for _, op := range ops {
			// memcached would take 30 days or more for a time in 1970, and cannot express a time a century away.
			for _, ttls := range [][2]time.Duration{{brief, 0}, {brief, 30 * day}, {brief, 36_500 * day}, {0, brief}, {day, brief}} {
				name := fmt.Sprintf("expiry:shape%d:op%d:%v:%v", shape, op, ttls[0], ttls[1])
				all = append(all, expiryCase{store.Key{Name: name, Place: store.Place{Shape: shape}}, op, ttls[0], ttls[1]})
			}
		}
	}
	return all
}

// write makes both writes of a case. They store the same value, so that only the expiry differs.
func (c expiryCase) write(t *testing.T, s store.Store) {
	value := store.Value{Bytes: []byte("x")}
	if c.Shape != store.Plain {
		value = store.Value{Members: []store.Member{{Name: "x", Value: "1"}}}
	}
	Write(t, s, store.Write{Key: c.Key, Value: value, TTL: c.first})
	w := store.SwapOf(c.Key, store.ReadAll(t.Context(), s, c.Key)[0])
	w.Op = c.op
	w.Value = value
	w.TTL = c.second
	w.Keep = 10
	if !Write(t, s, w) {
		t.Errorf("the second write of %s was not done", c.Name)
	}
}

// expiry checks that the last write of a key, and no other, decides when the key expires.
func expiry(t *testing.T, s store.Store, abilities store.Abilities) {
	cases := expiryCases(abilities)
	for _, c := range cases {
		c.write(t, s)
	}
	failedSwap := swap("expiry:kept", []byte("other"), "y")
	failedSwap.TTL = brief
	Write(t, s, Put("expiry:kept", "x"))
	Write(t, s, failedSwap)
	// These keys are written last, so the others are due once these are gone.
	last := []store.Write{swap("expiry:added", nil, "x"), Put("expiry:deleted", "x"), Put("expiry:swapped", "x")}
	for i := range last {
		last[i].TTL = brief
	}
	Write(t, s, last...)
	Expect(t, s, "expiry:added", "x")
	awaitAbsence := func(key store.Key) {
		testservers.Eventually(t, key.Name+" expires", func() bool {
			result := store.ReadAll(t.Context(), s, key)[0]
			return result.Err == nil && !result.Found
		})
	}
	for _, w := range last {
		awaitAbsence(w.Key)
	}

	for _, c := range cases {
		if c.second == brief {
			awaitAbsence(c.Key)
		} else if result := store.ReadAll(t.Context(), s, c.Key)[0]; !result.Found {
			t.Errorf("%s is gone: %v", c.Name, result.Err)
		}
	}
	Expect(t, s, "expiry:kept", "x")
	if Write(t, s, Delete("expiry:deleted")) || Write(t, s, swap("expiry:swapped", []byte("x"), "y")) {
		t.Error("a write found a key that has expired")
	}
	if !Write(t, s, swap("expiry:added", nil, "y")) {
		t.Error("a key that has expired could not be added")
	}
	Expect(t, s, "expiry:added", "y")
}
