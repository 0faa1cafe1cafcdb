package local

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recod/recod/value"
)

func textCell(text string) *value.Cell { return value.Heap.NewCell(value.Value{Text: text}) }

func TestTheTableStaysInItsBudgetAndKeepsWhatIsRead(t *testing.T) {
	table, space := newTable(256<<10), spaceIn(newCache(t, ""), 1, true)
	table.put(space.newEntry("popular", textCell("kept"), 0))
	for i := range 50_000 {
		table.put(space.newEntry(fmt.Sprint(i%20_000), textCell("some text"), 0))
		if table.get(space, "popular") == nil {
			t.Fatalf("an entry that is read all the time was evicted by entry %d", i)
		}
	}
	held := 0
	for e := range table.all {
		held += int(e.size)
	}
	if held != table.size || held > table.budget || held < table.budget/2 {
		t.Errorf("the table holds %d bytes, and counts %d of %d", held, table.size, table.budget)
	}
}

func TestTheSlotsShrinkWhenLargeValuesReplaceSmallOnes(t *testing.T) {
	table, space := newTable(256<<10), spaceIn(newCache(t, ""), 1, true)
	for _, size := range []int{1, 4 << 10} {
		for i := range 5_000 {
			table.put(space.newEntry(fmt.Sprint(size, "-", i), textCell(strings.Repeat("x", size)), 0))
		}
		if slots := len(*table.slots.Load()); slots > 5*table.entries {
			t.Errorf("%d values of %d bytes have %d slots", table.entries, size, slots)
		}
		for e := range table.all {
			if table.get(space, e.key) != e {
				t.Fatalf("%s is held, but cannot be found", e.key)
			}
		}
	}
}

func TestReadersSeeTheRightValueWhileWritersChurn(t *testing.T) {
	table, cache := newTable(64<<10), newCache(t, "")
	spaces := []*Space{spaceIn(cache, 0, true), spaceIn(cache, 1, true), spaceIn(cache, 2, true)}
	var workers sync.WaitGroup
	for worker := range uint64(4) {
		workers.Go(func() {
			rng := rand.New(rand.NewPCG(worker, 0))
			for range 20_000 {
				space, key := rng.Uint64N(3), strings.Repeat("k", rng.IntN(40))+fmt.Sprint(rng.IntN(20))
				want := fmt.Sprint(space, key)
				if e := table.get(spaces[space], key); e == nil || rng.IntN(10) == 0 {
					table.put(spaces[space].newEntry(key, textCell(want), 0))
				} else if e.cell.Value().Text != want {
					t.Errorf("got %q, want %q", e.cell.Value().Text, want)
				}
			}
		})
	}
	workers.Wait()
}

// A value moves between the two parts as its size changes, and must leave nothing behind in the other.
func TestAnOlderValueIsNeverReadAfterAPut(t *testing.T) {
	cache := newCache(t, "")
	space := spaceIn(cache, 1, false)
	for _, size := range []int{10, 5000, 20, 6000, 2 << 20, 30, 2 << 20} {
		text := strings.Repeat("x", size)
		cached := cache.Put(space, "key", textCell(text), 7)
		cell, since := cache.Get(new(value.Arena), space, "key")
		if cached != (size < 1<<20) || cached != (cell != nil) || cached && (cell.Value().Text != text || since != 7) {
			t.Errorf("after a Put of %d bytes, which returned %v, Get finds a value: %v", size, cached, cell != nil)
		}
	}
}

func TestTheTableHoldsWhatAMapDoes(t *testing.T) {
	table, space, rng := newTable(1<<30), spaceIn(newCache(t, ""), 1, true), rand.New(rand.NewPCG(1, 2))
	keys, rows, want := make([]string, 500), make([]int32, 500), map[string]int64{}
	for i := range keys {
		keys[i], rows[i] = strings.Repeat("k", i%100)+fmt.Sprint(i), int32(i)
	}
	for now := range int64(20_000) {
		if key := keys[rng.IntN(len(keys))]; rng.IntN(2) == 0 {
			table.put(space.newEntry(key, textCell(key), now))
			want[key] = now
		} else {
			table.remove(space, key)
			delete(want, key)
		}
		if now%100 != 0 {
			continue
		}
		cells, after := make([]*value.Cell, len(keys)), now-300
		others := table.getFresh(space, value.Heap.KeysOf(keys, rows), rows, &Freshness{value.Found: after}, cells, nil)
		for i, key := range keys {
			at, held := want[key]
			fresh, e := held && at > after, table.get(space, key)
			if held != (e != nil) || held && e.since != at || fresh == slices.Contains(others, int32(i)) || fresh && cells[i].Value().Text != key {
				t.Fatalf("%s gives %v and %v, want %v of %d", key, e, cells[i], held, at)
			}
		}
	}
}

// An entry keeps its space from the collector, and is not charged for it.
func TestASourceThatAReloadReplacedLeavesLittleBehind(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	const reloads, maxBytes = 1000, 2048
	c, schema := newCache(t, ""), value.NewSchema(value.TextType, nil)
	before := heap()
	for id := range uint64(reloads) {
		s := c.Open(Layout{ID: id, Source: "hot", Schema: schema, Decoded: true})
		c.Put(s, "hot", textCell("text"), 0)
		_ = s.Close()
	}
	if each := (heap() - before) / reloads; each > maxBytes || c.decoded.entries != reloads {
		t.Errorf("%d entries hold %d bytes each", c.decoded.entries, each)
	}
}
